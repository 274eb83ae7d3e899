import { Logger } from '@nestjs/common';
import type { Clock } from '../time/clock.js';
import { setDeadline } from '../time/deadline.js';

/** How long a read that accepts a stale answer waits for the feed. */
export const STALE_AFTER = 250;
/** How long other reads wait for one poll before they take Postgres to be out of reach. */
const POLL_TIMEOUT = 1_000;
/** Polls that are late for less long than this, as in a burst of work, are worth waiting out. */
const HICCUP = 1_000;
/** Health stays degraded this long after a run of slow polls, so that it does not flap. */
const DEGRADED_FOR = 5_000;

/** Times one poll. Call `stop` however it ends. */
export interface Stopwatch {
  isLate: boolean;
  stop(): void;
}

/**
 * Whether polls succeed, and how long they take.
 *
 * Only a missed deadline shows that Postgres is slow, since a deadline allows for pauses of this process.
 * Only a poll that was quick by the clock shows that it is well again.
 */
export class FeedHealth {
  /** Why the last poll failed, if it did. */
  failure: string | undefined;
  /** By the clock, so with any pause of this process. */
  lastPollTook = 0;

  private readonly logger = new Logger('Preheat');
  /** A poll is late when it cannot vouch for a read that comes as it ends, and slow when readers give up on it. */
  private readonly lateAfter: number;
  private readonly slowAfter: number;
  private longestMissed = 0;
  private lateRun: { readonly since: number; readonly polls: number } | undefined;
  private isAlwaysLate = false;
  private degradedUntil = -Infinity;

  constructor(
    maxStaleness: number,
    private readonly clock: Clock,
  ) {
    this.slowAfter = Math.max(STALE_AFTER, maxStaleness);
    this.lateAfter = maxStaleness;
  }

  get isSlow(): boolean {
    return this.isAlwaysLate || this.longestMissed >= this.slowAfter;
  }

  get isDegraded(): boolean {
    return this.isSlow || this.clock.elapsed() < this.degradedUntil;
  }

  /** False if the feed is down, or if a wait that long has been in vain since the last quicker poll. */
  mayAnswerWithin(limit: number): boolean {
    return this.failure === undefined && this.longestMissed < limit;
  }

  noteMissed(limit: number): void {
    this.longestMissed = Math.max(this.longestMissed, limit);
  }

  /** Runs one timer at a time, so a poll that is not late costs one. */
  time(onTimeout: (reason: string) => void): Stopwatch {
    const { clock, lateAfter, slowAfter } = this;
    // After a slow poll the next gets twice as long, or a slow Postgres would be reported as down each time.
    const timeout = Math.max(POLL_TIMEOUT, slowAfter, this.isSlow ? Math.round(this.lastPollTook * 2) : 0);
    const onSlow = () => {
      this.noteMissed(slowAfter);
      watch.stop = setDeadline(clock, timeout - slowAfter, () => onTimeout(`no answer within ${timeout} ms`));
    };
    const onLate = () => {
      watch.isLate = true;
      this.noteMissed(lateAfter);
      watch.stop = setDeadline(clock, slowAfter - lateAfter, onSlow);
    };
    const watch = { isLate: false, stop: setDeadline(clock, lateAfter, onLate) };
    return watch;
  }

  noteSuccess(took: number, isLate: boolean): void {
    this.lastPollTook = took;
    this.longestMissed = Math.min(this.longestMissed, took);
    const now = this.clock.elapsed();
    if (took < this.lateAfter) this.lateRun = undefined;
    else if (isLate)
      this.lateRun = { since: this.lateRun?.since ?? now - took, polls: (this.lateRun?.polls ?? 0) + 1 };
    this.isAlwaysLate =
      this.lateRun !== undefined && this.lateRun.polls > 1 && now - this.lateRun.since >= HICCUP;
    if (this.failure !== undefined) this.logger.log('The change feed is back.');
    this.failure = undefined;
    if (!this.isAlwaysLate) return;

    if (now >= this.degradedUntil)
      this.logger.warn(
        `Postgres takes ${Math.round(took)} ms over a poll. What is held is served marked stale.`,
      );
    this.degradedUntil = now + DEGRADED_FOR;
  }

  noteFailure(reason: string): void {
    if (this.failure === undefined)
      this.logger.warn(`The change feed is down (${reason}). What is held is served marked stale.`);
    this.failure = reason;
  }
}
