import { setImmediate } from 'node:timers';
import { messageOf } from '../errors.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { Clock } from '../time/clock.js';
import { setDeadline } from '../time/deadline.js';
import type { FeedHealth, Stopwatch } from './feed-health.js';
import { PendingPoll } from './pending-poll.js';

/** A poll that overlaps another may need a new connection. If it fails, Postgres may have none to spare. */
const NO_OVERLAP_FOR = 10_000;

export interface PollSteps {
  /** Polls once, and brings the topics up to date. */
  run(poll: PendingPoll): Promise<void>;
  /** Called before its readers go on. */
  onApplied(poll: PendingPoll): void;
  onEnded(): void;
}

/** Runs a few polls at once. All who need a poll that has yet to begin share the next one. */
export class PollQueue {
  /** How many have begun. */
  begun = 0;
  /** Those that have begun, and whose readers still wait. Oldest first. */
  private readonly awaited = new Map<PendingPoll, Stopwatch>();
  private readonly running = new Set<Promise<void>>();
  private queued: PendingPoll | undefined;
  private noOverlapBefore = -Infinity;
  private isStopped = false;

  constructor(
    private readonly mostAtOnce: number,
    private readonly steps: PollSteps,
    private readonly health: FeedHealth,
    private readonly clock: Clock,
  ) {}

  get isEmpty(): boolean {
    return this.running.size === 0 && !this.queued;
  }

  get hasRoom(): boolean {
    const { size } = this.running;
    return size === 0 || (size < this.mostAtOnce && this.clock.elapsed() >= this.noOverlapBefore);
  }

  /** The oldest poll under way that will do. */
  find(willDo: (poll: PendingPoll) => boolean): PendingPoll | undefined {
    for (const poll of this.awaited.keys()) if (willDo(poll)) return poll;
    return undefined;
  }

  /** It begins once this turn of the event loop has read its sockets, so that all of their requests share it. */
  next(): PendingPoll {
    if (this.queued) return this.queued;
    setImmediate(this.beginQueued);
    return (this.queued = new PendingPoll(this.limitWait));
  }

  /** Has the next poll check the schema, and begins it with no delay if there is room. */
  nextInFull(): void {
    this.queued ??= new PendingPoll(this.limitWait);
    this.queued.checksSchema = true;
    this.beginQueued();
  }

  /** Nobody reads yet, so this one is not timed, and it rejects if it fails. */
  async runFirst(): Promise<void> {
    const poll = this.numbered(new PendingPoll(this.limitWait));
    await this.steps.run(poll);
    this.steps.onApplied(poll);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    this.giveUp();
    await Promise.all(this.running);
  }

  private readonly limitWait = (limit: number, onMissed: () => void) =>
    setDeadline(this.clock, limit, () => (this.health.noteMissed(limit), onMissed()));

  private readonly beginQueued = (): void => {
    const poll = this.queued;
    if (this.isStopped) return this.giveUp();
    if (!poll || !this.hasRoom) return;
    this.queued = undefined;
    const running: Promise<void> = outsideLoads(() =>
      this.run(this.numbered(poll)).then(() => {
        this.running.delete(running);
        if (this.queued) setImmediate(this.beginQueued);
        this.steps.onEnded();
      }),
    );
    this.running.add(running);
  };

  private numbered(poll: PendingPoll): PendingPoll {
    poll.number = ++this.begun;
    poll.startedAt = this.clock.elapsed();
    return poll;
  }

  private async run(poll: PendingPoll): Promise<void> {
    const overlaps = this.running.size > 0;
    const stopwatch = this.health.time((reason) => this.fail(reason));
    this.awaited.set(poll, stopwatch);
    try {
      await this.steps.run(poll);
    } catch (error) {
      stopwatch.stop();
      if (overlaps) this.noOverlapBefore = this.clock.elapsed() + NO_OVERLAP_FOR;
      if (!this.awaited.has(poll)) return;
      if (overlaps) this.next().checksSchema = true;
      else this.fail(messageOf(error));
      return;
    }
    // One that a later poll overtook says nothing new of Postgres. It may have had to connect first.
    if (this.awaited.has(poll) || this.health.failure !== undefined)
      this.health.noteSuccess(this.clock.elapsed() - poll.startedAt, stopwatch.isLate);
    this.steps.onApplied(poll);
    this.settle(true, (other) => other.number <= poll.number && (poll.checksSchema || !other.checksSchema));
  }

  private fail(reason: string): void {
    this.health.noteFailure(reason);
    this.giveUp();
  }

  private giveUp(): void {
    this.settle(false, () => true);
    this.queued?.settle(false);
    this.queued = undefined;
  }

  private settle(isApplied: boolean, isConcerned: (poll: PendingPoll) => boolean): void {
    for (const [poll, stopwatch] of this.awaited) {
      if (!isConcerned(poll)) continue;
      this.awaited.delete(poll);
      stopwatch.stop();
      poll.settle(isApplied);
    }
  }
}
