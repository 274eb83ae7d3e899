/** What a reader can see of a row. Every write gives it a serial number of its own. */
export type State = { serial: number; categoryId?: string } | undefined;

/** By row, as in `product 7`. `undefined` is a product that is deleted or hidden. */
export type States = Map<string, State>;

interface Write {
  readonly state: State;
  readonly commit: { acknowledgedAt: number };
}

/**
 * Every state that each row was ever committed in, in order.
 *
 * A commit is entered before it is sent, and its time is taken after it is acknowledged. A read's time
 * is taken before it is sent. So a slow checker can overlook a late answer, but never invent one.
 */
export class Ledger {
  private readonly rows = new Map<string, Write[]>();

  constructor(private readonly now = () => performance.now()) {}

  /** If `send` rejects, the outcome is in doubt: the new states may be seen, and so may the old. */
  async commit(states: States, send: () => Promise<unknown>): Promise<void> {
    const commit = { acknowledgedAt: Infinity };
    for (const [row, state] of states) {
      if (!this.rows.has(row)) this.rows.set(row, []);
      this.rows.get(row)!.push({ state, commit });
    }
    await send();
    commit.acknowledgedAt = this.now();
  }

  /** Whether the row was in a matching state that no commit acknowledged before `time` had replaced. */
  allows(row: string, time: number, matches: (state: State) => boolean): boolean {
    const writes = this.rows.get(row) ?? [];
    for (let at = writes.length - 1; at >= 0; at--) {
      const { state, commit } = writes[at]!;
      if (matches(state)) return true;
      if (commit.acknowledgedAt < time) return false;
    }
    return matches(undefined);
  }
}
