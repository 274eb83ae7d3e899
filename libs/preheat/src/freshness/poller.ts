import { Logger } from '@nestjs/common';
import type { Settings } from '../settings.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { Clock } from '../time/clock.js';
import { MOST_POLLS_AT_ONCE } from './feed-connection.js';
import { FeedHealth, STALE_AFTER } from './feed-health.js';
import type { PendingPoll } from './pending-poll.js';
import { BUSY_SHARE, PollPace } from './poll-pace.js';
import { PollQueue } from './poll-queue.js';

/** How long an exact read waits for a poll before it asks Postgres itself. */
const EXACT_WAIT = 100;
const RETRY_PERIOD = 100;

const YES = Promise.resolve(true);
const NO = Promise.resolve(false);

/**
 * Decides when to poll, and whether a read may rely on the last poll.
 *
 * A poll sees every commit made before it began. So once it has been applied, and until `maxStaleness`
 * after it began, what the topics know is enough to keep the promise. Under traffic the next poll
 * ends within that time, even if it must overlap this one, and no reader waits. Otherwise readers share a poll.
 */
export abstract class Poller {
  protected readonly logger = new Logger('Preheat');
  protected readonly stopping = new AbortController();
  protected readonly pace: PollPace;
  private readonly health: FeedHealth;
  private readonly queue: PollQueue;
  private readonly maxStaleness: number;
  private readonly isEnabled: boolean;
  /** An exact read holds one of the application's connections, so it must not wait for another. */
  private readonly hasOwnConnection: boolean;
  /** Before the start it polls only when asked, and sets no timer. */
  private isStarted = false;
  /** The number of the latest poll that has been applied. */
  private applied = 0;
  /** What `now()` was when this process last committed a write, and when it last committed DDL. */
  private readonly own = { commit: 0, ddl: 0 };
  /** When the latest poll that checks the schema began, and the latest such poll that has been applied. */
  private askedAt = -Infinity;
  private polledAt = -Infinity;
  private currentUntil = -Infinity;
  /** The next poll was planned while there was no traffic, so a read must bring it forward. */
  private isQuiet = false;
  private timer: { readonly dueAt: number; cancel(): void } | undefined;

  constructor(
    { maxStaleness, feed, enabled }: Settings,
    protected readonly clock: Clock,
  ) {
    this.maxStaleness = maxStaleness;
    this.isEnabled = enabled;
    this.hasOwnConnection = !feed.shareConnection;
    this.health = new FeedHealth(maxStaleness, clock);
    this.pace = new PollPace(maxStaleness, this.health, clock);
    const steps = {
      run: (poll: PendingPoll) => this.run(poll),
      onApplied: (poll: PendingPoll) => this.onApplied(poll),
      onEnded: () => this.planNextPoll(),
    };
    this.queue = new PollQueue(this.hasOwnConnection ? MOST_POLLS_AT_ONCE : 1, steps, this.health, clock);
  }

  /** Polls once, and brings the topics up to date. */
  protected abstract advance(poll: PendingPoll): Promise<void>;

  /** Why the last poll failed, if it did. */
  get failure(): string | undefined {
    return this.health.failure;
  }

  /** Milliseconds since the last successful poll began. */
  get lag(): number {
    return this.clock.elapsed() - this.polledAt;
  }

  /** With no readers the feed polls seldom, so its lag grows and harms nobody. */
  get isIdle(): boolean {
    return this.pace.isIdle;
  }

  /** Idle, and nothing else has happened for as long. Polls and chores have stopped, until the next read. */
  get isAsleep(): boolean {
    return this.isStarted && this.pace.isAsleep;
  }

  /** Whether polls are, or were a moment ago, so slow that answers are marked stale. */
  get isDegraded(): boolean {
    return this.health.isDegraded;
  }

  /** Whether a read that accepts a stale answer should take one at once, if the feed is not current. */
  get isSlowOrDown(): boolean {
    return this.health.isSlow || this.failure !== undefined;
  }

  /** Whether the topics are up to date for a read that arrives at `arrival`, on the elapsed clock. */
  isCurrent(arrival: number): boolean {
    this.noteRead(arrival);
    return arrival <= this.currentUntil && this.applied > this.own.commit && this.failure === undefined;
  }

  /** This moment, as a mark for `hasPolledSince` and `pollSince`. */
  now(): number {
    return this.queue.begun;
  }

  /** Whether every write that was committed before the mark is known. */
  hasPolledSince(mark: number): boolean {
    return this.applied > mark;
  }

  /**
   * True once the feed is current, and knows every write that was committed before the mark. Never rejects.
   * False, at once or soon, if it is down or slow. The caller should then ask Postgres.
   */
  pollSince(mark: number): Promise<boolean> {
    const arrival = this.clock.elapsed();
    if (this.isCurrent(arrival) && this.hasPolledSince(mark)) return YES;
    if (!this.isStarted || !this.hasOwnConnection || !this.health.mayAnswerWithin(EXACT_WAIT)) return NO;
    return this.pollFor(arrival, mark).wait(EXACT_WAIT);
  }

  /** The wait of an exact read. */
  pollFromNow(): Promise<boolean> {
    return this.pollSince(this.now());
  }

  /** This process has committed a write. Reads from now on wait for a poll that has seen it. */
  noteCommit(): void {
    this.own.commit = this.now();
  }

  /** As `noteCommit`, for a transaction that may have changed the schema. */
  noteSchemaChange(): void {
    this.noteCommit();
    this.own.ddl = this.now();
    this.currentUntil = -Infinity;
  }

  /** For work that is no read, and needs polls and chores to go on. */
  keepAwake(): void {
    this.pace.stayAwake(this.clock.elapsed());
    if (this.isQuiet) this.planNextPoll();
  }

  /** Waits until the topics are up to date for a read that arrives now. False if Postgres is too slow or out of reach. */
  becomeCurrent(acceptsStale = false): Promise<boolean> {
    const arrival = this.clock.elapsed();
    if (this.isCurrent(arrival)) return YES;
    if (acceptsStale ? this.isSlowOrDown : this.failure !== undefined) return NO;
    return this.pollFor(arrival).wait(acceptsStale ? STALE_AFTER : Infinity);
  }

  /** Afterwards, every commit made before this call is known, or else answers are marked stale. */
  async catchUp(): Promise<void> {
    if (!this.isEnabled) return;
    this.keepAwake();
    if (this.failure !== undefined && !this.queue.hasRoom) return;
    const poll = this.queue.next();
    poll.checksSchema = true;
    await poll.wait();
  }

  /** Whether a ttl or version cache should wait for a poll, to hear of invalidations. Not if the feed is down or slow. */
  isWorthWaitingFor(arrival: number): boolean {
    return !this.isCurrent(arrival) && this.health.mayAnswerWithin(this.maxStaleness);
  }

  /** The wait of a ttl or version cache. It gives up after `maxStaleness`. */
  async waitBriefly(): Promise<void> {
    await this.pollFor(this.clock.elapsed()).wait(this.maxStaleness);
  }

  /** Rejects if the first poll fails. Later failures only set `failure`. */
  protected async startPolling(): Promise<void> {
    await this.queue.runFirst();
    this.isStarted = true;
    this.pace.lastReadAt = this.clock.elapsed();
    this.planNextPoll();
  }

  protected async stopPolling(): Promise<void> {
    this.stopping.abort();
    this.isStarted = false;
    this.timer?.cancel();
    await this.queue.stop();
  }

  private noteRead(arrival: number): void {
    this.pace.lastReadAt = arrival;
    if (this.isQuiet) this.planNextPoll();
  }

  /** The first poll that will make the feed current for this arrival, and that begins after the mark. */
  private pollFor(arrival: number, mark = 0): PendingPoll {
    const after = Math.max(mark, this.own.commit);
    const willDo = ({ number, startedAt, checksSchema }: PendingPoll) =>
      number > after && arrival <= (checksSchema ? startedAt + this.maxStaleness : this.currentUntil);
    return this.queue.find(willDo) ?? this.queue.next();
  }

  private run(poll: PendingPoll): Promise<void> {
    // Between the planned polls, those that readers ask for need only look at the log.
    const isDue = poll.startedAt >= this.currentUntil - this.maxStaleness * (1 - BUSY_SHARE);
    poll.checksSchema ||= isDue || poll.startedAt >= this.askedAt + this.pace.period;
    if (poll.checksSchema) this.askedAt = poll.startedAt;
    this.planNextPoll();
    return this.advance(poll);
  }

  private onApplied({ number, startedAt, checksSchema }: PendingPoll): void {
    this.applied = Math.max(this.applied, number);
    if (!checksSchema || number <= this.own.ddl) return;
    this.polledAt = Math.max(this.polledAt, startedAt);
    this.currentUntil = this.polledAt + this.maxStaleness;
  }

  private planNextPoll(): void {
    if (!this.isStarted) return;
    const now = this.clock.elapsed();
    this.isQuiet = this.pace.isQuiet;
    const dueAt = this.failure === undefined ? this.askedAt + this.pace.period : now + RETRY_PERIOD;
    if (dueAt === this.timer?.dueAt) return;
    this.timer?.cancel();
    this.timer = undefined;
    if (dueAt === Infinity) return;
    const cancel = outsideLoads(() => this.clock.after(Math.max(dueAt - now, 1), this.onTimer));
    this.timer = { dueAt, cancel };
  }

  /** The start and the end of each poll plan the next. */
  private readonly onTimer = (): void => {
    this.timer = undefined;
    if (!this.pace.mayOverlap && !this.queue.isEmpty) return;
    this.pace.notePlannedPoll(this.clock.elapsed() - this.askedAt);
    this.queue.nextInFull();
  };
}
