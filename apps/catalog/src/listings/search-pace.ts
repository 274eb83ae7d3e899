import type { Clock } from 'nestjs-preheat';

/** More searches than this at once are a flood. */
const CROWD = 8;
/** In a flood, each search is followed by a rest this many times as long. */
const REST = 2;
/** A rest counts towards the next load's deadline. */
const LONGEST_REST_MS = 250;

/**
 * A search is nearly all work for Postgres's processor. Back to back, each instance's would take a whole core
 * from the loads of products and the polls of the feed. So in a flood they get about a third of the time.
 */
export class SearchPace {
  private waiting = 0;
  private restsUntil = 0;

  constructor(private readonly clock: Clock) {}

  /** Counts a read as waiting until it has its answer. */
  count<T>(read: Promise<T>): Promise<T> {
    this.waiting++;
    return read.finally(() => this.waiting--);
  }

  async run<T>(search: () => Promise<T>): Promise<T> {
    const { clock } = this;
    const rest = this.restsUntil - clock.elapsed();
    if (rest > 0 && this.waiting > CROWD) await clock.sleep(rest);
    const start = clock.elapsed();
    try {
      return await search();
    } finally {
      const end = clock.elapsed();
      this.restsUntil = end + Math.min(REST * (end - start), LONGEST_REST_MS);
    }
  }
}
