import { Logger } from '@nestjs/common';
import { messageOf } from '../errors.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';

/** How long a read that accepts a stale answer waits for the feed. */
const STALE_AFTER = 250;
/** How long other reads wait for one poll before they take Postgres to be out of reach. */
const POLL_TIMEOUT = 1_000;
/** Health stays degraded this long after a run of slow polls, so that it does not flap. */
const DEGRADED_FOR = 5_000;
const RETRY_PERIOD = 100;

/** The pause between polls, as a share of `maxStaleness`: under traffic, and with a read now and then. */
const BUSY_SHARE = 0.4;
const QUIET_SHARE = 0.7;
/** Readers who arrive within this share of `maxStaleness` wait together. */
const WAIT_SHARE = 0.02;
const QUIET_AFTER = 10_000;
const IDLE_AFTER = 300_000;
const IDLE_PERIOD = 1_000;

const LATE = new Error('The feed is late.');

interface Wait {
  /** It is for readers who arrive by then, and must see this many of the process's own commits. */
  readonly lastArrival: number;
  readonly commits: number;
  readonly untilCurrent: Promise<boolean>;
  untilStale?: Promise<boolean>;
}

/**
 * Decides when to poll, and whether a read may rely on the last poll.
 *
 * A poll sees every commit made before it began. So once it has completed, and until `maxStaleness`
 * after it began, what the topics know is enough to keep the promise. Under traffic the next poll
 * completes well within that time and no reader waits. Otherwise readers share one poll.
 */
export abstract class Poller {
  /** Why the last poll failed, if it did. */
  failure: string | undefined;

  protected readonly logger = new Logger('Preheat');
  protected readonly stopping = new AbortController();
  /** Before the start it polls only when asked, and sets no timer. */
  private isStarted = false;
  private polledAt = -Infinity;
  private currentUntil = -Infinity;
  private lastReadAt = -Infinity;
  private lastPollTook = 0;
  /** Commits made by this process: how many were noted, and how many of those a poll has seen. */
  private readonly commits = { noted: 0, seen: 0 };
  /** The next poll was planned while there was no traffic, so a read must bring it forward. */
  private isQuiet = false;
  /** Set when `waitBriefly` times out, and cleared by a poll that takes less than `maxStaleness`. */
  private isSlowerThanBound = false;
  /** Set once a poll has taken too long, and cleared by a poll that does not. */
  private isSlow = false;
  private degradedUntil = -Infinity;
  private polling: { readonly done: Promise<void>; readonly doneOrLate: Promise<void> } | undefined;
  private wait: Wait | undefined;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly maxStaleness: number,
    protected readonly clock: Clock,
  ) {}

  /** Polls once, and brings the topics up to date. */
  protected abstract advance(startedAt: number): Promise<void>;

  /** Milliseconds since the last successful poll began. */
  get lag(): number {
    return this.clock.elapsed() - this.polledAt;
  }

  /** With no readers the feed polls seldom, so its lag grows and harms nobody. */
  get isIdle(): boolean {
    return this.clock.elapsed() - this.lastReadAt > IDLE_AFTER;
  }

  /** Whether polls are, or were a moment ago, so slow that answers are marked stale. */
  get isDegraded(): boolean {
    return this.isSlow || this.clock.elapsed() < this.degradedUntil;
  }

  /** Whether the topics are up to date for a read that arrives at `arrival`, on the elapsed clock. */
  isCurrent(arrival: number, commits = this.commits.noted): boolean {
    this.lastReadAt = arrival;
    if (this.isQuiet) this.planNextPoll();
    return arrival <= this.currentUntil && commits <= this.commits.seen;
  }

  /** This process has committed a write. Reads from now on wait for a poll that has seen it. */
  noteCommit(): void {
    this.commits.noted++;
  }

  /** Waits until the topics are up to date for a read that arrives now. False if Postgres is too slow or out of reach. */
  async becomeCurrent(acceptsStale = false): Promise<boolean> {
    if (!acceptsStale) return this.joinWait().untilCurrent;
    if (this.isSlow || this.failure !== undefined) return this.isCurrent(this.clock.elapsed());
    const wait = this.joinWait();
    return (wait.untilStale ??= withDeadline(this.clock, STALE_AFTER, wait.untilCurrent, () => LATE).catch(
      () => false,
    ));
  }

  /** Afterwards, every commit made before this call is known, or else answers are marked stale. */
  async catchUp(): Promise<void> {
    await this.polling?.doneOrLate;
    await this.poll();
  }

  /** Whether a ttl or version cache should wait for a poll, to hear of invalidations. Not if the feed is down or slow. */
  isWorthWaitingFor(arrival: number): boolean {
    return !this.isCurrent(arrival) && this.failure === undefined && !this.isSlowerThanBound;
  }

  /** The wait of a ttl or version cache. It gives up after `maxStaleness`. */
  async waitBriefly(): Promise<void> {
    await withDeadline(this.clock, this.maxStaleness, this.joinWait().untilCurrent, () => LATE).catch(
      () => (this.isSlowerThanBound = true),
    );
  }

  /** Rejects if the first poll fails. Later failures only set `failure`. */
  protected async startPolling(): Promise<void> {
    await this.pollOnce();
    this.isStarted = true;
    this.isSlow = false;
    this.lastReadAt = this.clock.elapsed();
    this.planNextPoll();
  }

  protected async stopPolling(): Promise<void> {
    this.stopping.abort();
    this.cancelTimer?.();
    await this.polling?.done;
  }

  /**
   * The feed is late when the process is busiest, and a wait of its own for each reader would make it later still.
   * So those of a few milliseconds share one, which is good for the last of them.
   */
  private joinWait(): Wait {
    const [now, commits] = [this.clock.elapsed(), this.commits.noted];
    if (this.wait && now <= this.wait.lastArrival && commits === this.wait.commits) return this.wait;
    const lastArrival = now + this.maxStaleness * WAIT_SHARE;
    const untilCurrent = this.pollUntilCurrent(lastArrival, commits).finally(() => {
      if (this.wait?.untilCurrent === untilCurrent) this.wait = undefined;
    });
    return (this.wait = { lastArrival, commits, untilCurrent });
  }

  private async pollUntilCurrent(arrival: number, commits: number): Promise<boolean> {
    while (!this.isCurrent(arrival, commits)) {
      if (this.failure !== undefined || this.stopping.signal.aborted) return false;
      await this.poll();
    }
    return true;
  }

  private async poll(): Promise<void> {
    if (!this.stopping.signal.aborted) this.polling ??= outsideLoads(() => this.beginPoll());
    await this.polling?.doneOrLate;
  }

  private beginPoll() {
    this.cancelTimer?.();
    const done = this.pollOnce()
      .catch((error: unknown) => this.fail(messageOf(error)))
      .finally(() => {
        this.polling = undefined;
        this.planNextPoll();
      });
    // After a slow poll the next gets twice as long, or a slow Postgres would be reported as down each time.
    const timeout = Math.max(POLL_TIMEOUT, Math.round(this.lastPollTook * 2));
    const doneOrLate = withDeadline(this.clock, timeout, done, () => LATE).catch(() =>
      this.fail(`no answer within ${timeout} ms`),
    );
    return { done, doneOrLate };
  }

  private async pollOnce(): Promise<void> {
    const { clock, maxStaleness } = this;
    const startedAt = clock.elapsed();
    const { noted } = this.commits;
    const wasSlow = this.isSlow;
    let isSlow = false;
    const advancing = this.advance(startedAt);
    withDeadline(clock, Math.max(STALE_AFTER, maxStaleness / 2), advancing, () => LATE).catch((error) => {
      if (error === LATE) this.isSlow = isSlow = true;
    });
    await advancing;

    this.polledAt = startedAt;
    this.currentUntil = startedAt + maxStaleness;
    this.commits.seen = noted;
    this.lastPollTook = isSlow ? this.lag : 0;
    this.isSlow = isSlow;
    if (this.lag < maxStaleness) this.isSlowerThanBound = false;
    if (this.failure !== undefined) this.logger.log('The change feed is back.');
    this.failure = undefined;
    if (isSlow && wasSlow) this.noteSlowPolls();
  }

  private noteSlowPolls(): void {
    const now = this.clock.elapsed();
    if (now >= this.degradedUntil) {
      this.logger.warn(
        `Postgres takes ${Math.round(this.lag)} ms over a poll. What is held is served marked stale.`,
      );
    }
    this.degradedUntil = now + DEGRADED_FOR;
  }

  private planNextPoll(): void {
    if (!this.isStarted || this.stopping.signal.aborted) return;
    this.cancelTimer?.();
    this.isQuiet = this.clock.elapsed() - this.lastReadAt > QUIET_AFTER;
    const share = this.isQuiet ? QUIET_SHARE : BUSY_SHARE;
    const period = Math.max(this.maxStaleness * share, this.isIdle ? IDLE_PERIOD : 0);
    const pause = this.failure === undefined ? Math.max(period - this.lag, 1) : RETRY_PERIOD;
    this.cancelTimer = outsideLoads(() => this.clock.after(pause, () => void this.poll()));
  }

  private fail(reason: string): void {
    if (this.failure === undefined && !this.stopping.signal.aborted) {
      this.logger.warn(`The change feed is down (${reason}). What is held is served marked stale.`);
    }
    this.failure = reason;
    this.currentUntil = -Infinity;
  }
}
