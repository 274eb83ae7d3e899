import { Injectable, Logger } from '@nestjs/common';
import { messageOf } from '../errors.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { ChangeLog, type LoggedChange, type Mark, type Poll } from './change-log.js';
import type { Stamp } from './stamp.js';
import { Topic } from './topic.js';
import { tableSql, type Watch } from './watch.js';

/** How long readers wait for one poll before they take Postgres to be out of reach. */
const PATIENCE = 1_000;
const POLLS_PER_BOUND = 4;
const IDLE_AFTER = 10_000;
const IDLE_PERIOD = 1_000;
const RETRY_PERIOD = 100;

/**
 * Follows the change log, and keeps the heartbeat.
 *
 * A poll sees every commit made before it began. So once it has completed, and until `maxStaleness`
 * after it began, what the topics know is enough to keep the promise. Under traffic the next poll
 * completes well within that time and no reader waits. Otherwise readers share one poll.
 */
@Injectable()
export class Feed {
  /** As of the last poll. The object stays the same until a transaction finishes. */
  stamp: Stamp = { epoch: 0, position: 0, xmin: 0 };
  /** Why the last poll failed, if it did. */
  failure: string | undefined;
  readonly counts = { polls: 0, changes: 0, restarts: 0 };

  private readonly logger = new Logger('Preheat');
  private readonly topics = new Map<string, Topic>();
  private readonly restartListeners: (() => void)[] = [];
  private readonly stopping = new AbortController();
  private watches: readonly Watch[] = [];
  private cursor: Poll | undefined;
  private polledAt = -Infinity;
  private currentUntil = -Infinity;
  private lastReadAt = -Infinity;
  /** The next poll was planned while idle, and is too far off for readers. */
  private isDozing = false;
  /** From a brief wait that was in vain, until a poll is quick again. */
  private isSlow = false;
  private polling: { readonly done: Promise<void>; readonly doneOrLate: Promise<void> } | undefined;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly log: ChangeLog,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** Milliseconds since the last successful poll began. */
  get lag(): number {
    return this.clock.elapsed() - this.polledAt;
  }

  /** With no readers the feed polls seldom, so its lag grows and harms nobody. */
  get isIdle(): boolean {
    return this.clock.elapsed() - this.lastReadAt > IDLE_AFTER;
  }

  get unreported(): Watch[] {
    return this.watches.filter((watch) => !this.topic(watch).isReported);
  }

  /** Changes are remembered only for topics that were asked for before `start`. */
  topic(subject: Watch | string): Topic {
    const name = typeof subject === 'string' ? subject : subject.name;
    const topic = this.topics.get(name) ?? new Topic(name);
    this.topics.set(name, topic);
    return topic;
  }

  /** Called when the feed has lost its thread, after which most entries need loading again. */
  onRestart(listener: () => void): void {
    this.restartListeners.push(listener);
  }

  async start(watches: readonly Watch[], needsLog: boolean): Promise<void> {
    this.watches = watches;
    await this.log.open(watches, needsLog);
    await this.advance();
    this.lastReadAt = this.clock.elapsed();
    this.planNextPoll();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.cancelTimer?.();
    await this.polling?.done;
    await this.log.close();
  }

  /** Whether the topics are up to date for a read that arrives at `arrival`, on the elapsed clock. */
  isCurrent(arrival: number): boolean {
    this.lastReadAt = arrival;
    if (this.isDozing) this.planNextPoll();
    return arrival <= this.currentUntil;
  }

  /** For caches that are fresh by other means: they wait for invalidations, but not for a feed that is down or slow. */
  isWorthWaitingFor(arrival: number): boolean {
    return this.log.isInstalled && !this.isCurrent(arrival) && this.failure === undefined && !this.isSlow;
  }

  /** Their wait, which ends within `maxStaleness`. */
  async waitBriefly(): Promise<void> {
    const giveUp = () => new Error('The feed is slow.');
    await withDeadline(this.clock, this.settings.maxStaleness, this.becomeCurrent(), giveUp).catch(
      () => (this.isSlow = true),
    );
  }

  /** Waits until the topics are up to date for a read that arrives now. False if Postgres is out of reach. */
  async becomeCurrent(): Promise<boolean> {
    const arrival = this.clock.elapsed();
    while (!this.isCurrent(arrival)) {
      if (this.failure !== undefined || this.stopping.signal.aborted) return false;
      await this.poll();
    }
    return true;
  }

  /** Afterwards, every commit made before this call is known, or else answers are marked stale. */
  async catchUp(): Promise<void> {
    await this.polling?.doneOrLate;
    await this.poll();
  }

  async tidyLog(): Promise<void> {
    if (this.cursor && this.failure === undefined) await this.log.tidy(this.cursor);
  }

  private async poll(): Promise<void> {
    if (!this.polling && !this.stopping.signal.aborted) {
      this.cancelTimer?.();
      const done = this.advance()
        .catch((error: unknown) => this.fail(error))
        .finally(() => {
          this.polling = undefined;
          this.planNextPoll();
        });
      const giveUp = () => new Error(`no answer within ${PATIENCE} ms`);
      const doneOrLate = withDeadline(this.clock, PATIENCE, done, giveUp).catch((error: unknown) =>
        this.fail(error),
      );
      this.polling = { done, doneOrLate };
    }
    await this.polling?.doneOrLate;
  }

  private planNextPoll(): void {
    if (this.stopping.signal.aborted) return;
    this.cancelTimer?.();
    this.isDozing = this.isIdle;
    const period = this.isDozing ? IDLE_PERIOD : this.settings.maxStaleness / POLLS_PER_BOUND;
    const wait = this.failure === undefined ? Math.max(period - this.lag, 1) : RETRY_PERIOD;
    this.cancelTimer = this.clock.after(wait, () => void this.poll());
  }

  private async advance(): Promise<void> {
    const startedAt = this.clock.elapsed();
    const previous = this.cursor;
    const poll = await this.log.poll(previous);
    if (poll.time !== undefined) this.clock.align(poll.time, startedAt);
    const history = previous && poll.changes ? undefined : await this.log.history(poll);

    // No await from here on: readers must see the topics and the stamp move together.
    if (history) {
      for (const topic of this.topics.values()) topic.reset(everythingIn(history.start));
      history.steps.forEach(({ mark, changes }, index) =>
        this.apply(history.steps[index - 1]?.mark ?? history.start, mark, changes),
      );
    } else if (previous && poll.changes) {
      this.apply(previous, poll, poll.changes);
    }
    if (history || poll.position !== this.stamp.position) {
      this.stamp = { epoch: poll.epoch, position: poll.position, xmin: poll.xmin };
    }
    this.noteTriggers(poll);
    this.cursor = poll;
    this.beat(startedAt);
    if (history && previous) this.announceRestart();
  }

  private apply(from: Mark, to: Mark, changes: readonly LoggedChange[]): void {
    for (const change of changes) {
      this.counts.changes += change.keys?.length ?? 1;
      this.topics.get(change.topic)?.record(change, { position: to.position, xid: change.xid });
    }
    // TRUNCATE, and DDL that could hide a write, show as a new fingerprint.
    for (const { name: trigger } of this.watches) {
      if (from.fingerprints[trigger] === to.fingerprints[trigger]) continue;
      this.topic(trigger).record({ topic: trigger, keys: null, gone: true }, everythingIn(to));
    }
  }

  private noteTriggers({ fingerprints }: Mark): void {
    for (const { name: trigger, table } of this.watches) {
      const topic = this.topic(trigger);
      const isReported = trigger in fingerprints;
      if (this.cursor && topic.isReported && !isReported) {
        this.logger.error(
          `Trigger ${trigger} on ${tableSql(table)} is missing or not ENABLE ALWAYS. ` +
            'Its caches read from Postgres until the SQL of preheatSql() is run again.',
        );
      }
      topic.isReported = isReported;
    }
  }

  private beat(startedAt: number): void {
    this.counts.polls++;
    this.polledAt = startedAt;
    this.currentUntil = startedAt + this.settings.maxStaleness;
    if (this.lag < this.settings.maxStaleness) this.isSlow = false;
    if (this.failure !== undefined) this.logger.log('The change feed is back.');
    this.failure = undefined;
  }

  private fail(error: unknown): void {
    if (this.failure === undefined && !this.stopping.signal.aborted) {
      this.logger.warn(`The change feed is down (${messageOf(error)}). What is held is served marked stale.`);
    }
    this.failure = messageOf(error);
    this.currentUntil = -Infinity;
  }

  private announceRestart(): void {
    this.counts.restarts++;
    this.logger.warn(
      'Postgres was restarted or replaced, or this instance fell far behind. Warming up again.',
    );
    for (const listener of this.restartListeners) listener();
  }
}

const everythingIn = (mark: Mark) => ({ position: mark.position, xid: mark.xmax - 1 });
