/** One poll, from when it is first asked for until it is applied. Its readers share one promise for each time limit. */
export class PendingPoll {
  /** Polls are numbered as they begin. */
  number = Infinity;
  startedAt = Infinity;
  /** Whether it also looks for DDL, which is most of a poll's cost. */
  checksSchema = false;
  private readonly waits = new Map<number, { outcome: Promise<boolean>; end(isApplied: boolean): void }>();

  constructor(private readonly setDeadline: (limit: number, onMissed: () => void) => () => void) {}

  /** True once it, or a later poll, has been applied. False if the feed fails, or `limit` passes, first. */
  wait(limit = Infinity): Promise<boolean> {
    const shared = this.waits.get(limit);
    if (shared) return shared.outcome;
    let resolve!: (isApplied: boolean) => void;
    const outcome = new Promise<boolean>((given) => (resolve = given));
    const cancel = limit < Infinity ? this.setDeadline(limit, () => resolve(false)) : undefined;
    this.waits.set(limit, { outcome, end: (isApplied) => (cancel?.(), resolve(isApplied)) });
    return outcome;
  }

  settle(isApplied: boolean): void {
    for (const wait of this.waits.values()) wait.end(isApplied);
  }
}
