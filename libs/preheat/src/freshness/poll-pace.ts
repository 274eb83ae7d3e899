import type { Clock } from '../time/clock.js';
import { MOST_POLLS_AT_ONCE } from './feed-connection.js';
import type { FeedHealth } from './feed-health.js';

/** The time from one poll's start to the next, as a share of `maxStaleness`: under traffic, and with a read now and then. */
export const BUSY_SHARE = 0.4;
const QUIET_SHARE = 0.7;
/** A poll should end by this share of `maxStaleness` after the one before it began. The rest allows for jitter. */
const DUE_SHARE = 0.9;
const QUIET_AFTER = 10_000;
const IDLE_AFTER = 300_000;
const IDLE_PERIOD = 1_000;
/** Well within the hour after which the triggers stop logging, and long enough for a database to suspend. */
const CHECK_IN_PERIOD = 1_800_000;
/** Time for each chore to have its turn. */
const CHECK_IN_LASTS = 10_000;

/**
 * How often to poll, by how long ago the last read was: busy → quiet → idle → asleep.
 *
 * An instance that is asleep leaves Postgres alone, so that a database which suspends when idle can do so.
 * On one that does not, the triggers would stop logging, and all that is held would be lost. So it checks in
 * twice an hour, until it finds that Postgres has been restarted meanwhile.
 */
export class PollPace {
  lastReadAt = -Infinity;
  private awakeUntil = -Infinity;
  private restartedAt = -Infinity;

  constructor(
    private readonly maxStaleness: number,
    private readonly health: FeedHealth,
    private readonly clock: Clock,
  ) {}

  get isQuiet(): boolean {
    return this.clock.elapsed() - this.lastReadAt > QUIET_AFTER;
  }

  get isIdle(): boolean {
    return this.clock.elapsed() - this.lastReadAt > IDLE_AFTER;
  }

  get isAsleep(): boolean {
    return this.isIdle && this.clock.elapsed() > this.awakeUntil && this.health.failure === undefined;
  }

  /** `Infinity` if only a read should bring the next poll. */
  get period(): number {
    const { maxStaleness, health } = this;
    if (this.isAsleep) return this.restartedAt > this.lastReadAt + IDLE_AFTER ? Infinity : CHECK_IN_PERIOD;
    if (this.isIdle) return Math.max(IDLE_PERIOD, maxStaleness * QUIET_SHARE);
    if (this.isQuiet) return maxStaleness * QUIET_SHARE;
    if (health.isSlow) return maxStaleness * BUSY_SHARE;
    const inTime = Math.max(
      maxStaleness * DUE_SHARE - health.lastPollTook,
      health.lastPollTook / MOST_POLLS_AT_ONCE,
    );
    return Math.min(maxStaleness * BUSY_SHARE, inTime);
  }

  /** Only where it keeps readers from waiting. Past the bound it would only add to Postgres's load. */
  get mayOverlap(): boolean {
    return !this.isQuiet && !this.health.isSlow && this.health.failure === undefined;
  }

  stayAwake(from: number): void {
    this.awakeUntil = from + IDLE_AFTER;
  }

  /** A planned poll is about to begin, `pause` after the one before it. */
  notePlannedPoll(pause: number): void {
    if (pause >= CHECK_IN_PERIOD / 2 && this.isAsleep)
      this.awakeUntil = this.clock.elapsed() + CHECK_IN_LASTS;
  }

  noteRestart(): void {
    this.restartedAt = this.clock.elapsed();
  }
}
