/** Lets work go on for as long as it pays. When it has not for a while, it allows only a try now and then. */
export class Credit {
  private left: number;
  private refusals = 0;

  constructor(
    private readonly most: number,
    /** How many tries one success pays for, and how many refusals lie between two tries when none is left. */
    private readonly worth: number,
  ) {
    this.left = most;
  }

  get isSpent(): boolean {
    return this.left <= 0;
  }

  spend(): boolean {
    if (this.left <= 0) return ++this.refusals % (this.worth * 4) === 0;
    this.left--;
    return true;
  }

  earn(): void {
    this.left = Math.min(this.left + this.worth, this.most);
  }
}

/** What has paid for one shape of statement, so that traffic which never hits costs next to nothing. */
export class Odds {
  /** To keep a result takes a fraction of what a hit saves. */
  readonly keeping = new Credit(1_000, 8);
  /** A look in Redis costs a round trip, as the statement does. */
  readonly redis = new Credit(50, 4);
  /** Look-ups of joined rows cost Postgres a statement each, so after the first few each must follow a hit. */
  lookUps = 20;
  /** In milliseconds, as of the last load. */
  usualTime = 0;
  private leastTime = Infinity;

  noteLoad(milliseconds: number): void {
    this.usualTime = milliseconds;
    this.leastTime = Math.min(this.leastTime, milliseconds);
  }

  /** What a hit saves. A load's time includes whatever else kept this process busy, so the quickest one counts. */
  saving(loadTime: number): number {
    return Math.min(loadTime, this.leastTime);
  }

  noteHit(): void {
    this.keeping.earn();
    this.lookUps++;
  }
}
