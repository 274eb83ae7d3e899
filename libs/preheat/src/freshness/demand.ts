/** Each held entry is checked in every round. So after this many, changes that nobody has asked about concern none. */
const MOST_ROUNDS_UNASKED = 4;

/** Whether any entry depends on a topic's keys. That is declared for a watch, and learned for a table's column. */
export class Demand {
  isNeeded: boolean;
  private hasNews = false;
  private roundsUnasked = 0;

  constructor(private readonly isDeclared: boolean) {
    this.isNeeded = isDeclared;
  }

  noteAsked(): void {
    this.isNeeded = true;
    this.hasNews = false;
    this.roundsUnasked = 0;
  }

  noteNews(): void {
    this.hasNews = true;
  }

  endRound(): void {
    if (this.hasNews && ++this.roundsUnasked >= MOST_ROUNDS_UNASKED) this.isNeeded = this.isDeclared;
  }
}
