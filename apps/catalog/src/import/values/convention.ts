import type { Question } from '../questions.js';

/**
 * One of two ways of writing, which a whole file keeps to. Most values show which: `12,50`, `31/12/2030`.
 * One such as `1,234` or `01/02/2030` does not, and the value that settles it may come a million rows later.
 * So it is read in the first way, and `verdict` says at the end whether the file bore that out.
 */
export class Convention<Way extends string> {
  private readonly seen = new Set<Way>();
  private doubt?: Question;

  constructor(
    private readonly ways: readonly [Way, Way],
    private readonly given?: Way,
  ) {}

  /** Takes what a value means in each way, if anything. `ask` says what to tell the user if nothing settles it. */
  choose<Value>(read: (way: Way) => Value | undefined, ask: () => Question | undefined): Value | undefined {
    const [first, second] = this.ways;
    const [one, other] = [read(first), read(second)];
    if (one === other) return one;
    if (one === undefined || other === undefined) {
      this.seen.add(one === undefined ? second : first);
      return one ?? other;
    }
    this.doubt ??= ask();
    return this.given === second ? other : one;
  }

  /** The way in which the file must be read again, if it was read in the wrong one. */
  verdict(): Way | undefined {
    const [, second] = this.ways;
    return this.doubt && !this.given && !this.question() && this.seen.has(second) ? second : undefined;
  }

  /** What to ask, if a value was in doubt and the others do not settle it. */
  question(): Question | undefined {
    return this.given || this.seen.size === 1 ? undefined : this.doubt;
  }
}
