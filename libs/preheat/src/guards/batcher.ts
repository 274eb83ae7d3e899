import { UnavailableError } from '../errors.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import type { Bulkhead } from './bulkhead.js';
import type { LoadSource } from './load-source.js';

/** While one batch is out, the next gathers for this long or to this size: fewer, fuller queries under load. */
const LINGER = { milliseconds: 10, keys: 16 };
/** The share of a crowd that is still remembered a batch later. */
const CROWD_MEMORY = 0.99;

/** A `nested` read is made by a loader. It never waits for a batch to end, since that could be its own. */
export type LoadPriority = Priority | 'nested';

export interface Job {
  readonly id: string;
  /** A batch has taken it, or it was refused. */
  isTaken: boolean;
}

/** What the batchers of one cache go by. */
export interface BatchLimits {
  readonly bulkhead: Bulkhead;
  readonly source: LoadSource;
  readonly clock: Clock;
  /** The most batches out at once. Background work gets half of them. */
  readonly concurrency: number;
  /** The most keys that live reads may have waiting. */
  readonly queue: number;
  readonly maxSize: () => number;
  /** Keys of different groups never share a batch. */
  readonly groupOf: ((id: string) => unknown) | undefined;
}

export interface BatcherOptions<T> extends BatchLimits {
  /** Settles each job, and never rejects. It may call `makeWay` to let the next batch leave before it has ended. */
  run(jobs: T[], priority: Priority, makeWay: () => void): Promise<void>;
  refuse(jobs: T[], error: unknown): void;
}

interface Batch<T> {
  readonly jobs: T[];
  readonly group: unknown;
  readonly openedAt: number;
}

/** Batches in the order in which they were opened. The last of each group takes more jobs until it leaves. */
class BatchQueue<T> {
  readonly batches: Batch<T>[] = [];
  size = 0;
  private readonly open = new Map<unknown, Batch<T>>();

  add(job: T, group: unknown, maxSize: number, clock: Clock): void {
    let batch = this.open.get(group);
    if (!batch || batch.jobs.length >= maxSize) {
      this.open.set(group, (batch = { jobs: [], group, openedAt: clock.elapsed() }));
      this.batches.push(batch);
    }
    batch.jobs.push(job);
    this.size++;
  }

  take(): T[] {
    const batch = this.batches.shift();
    if (!batch) return [];
    if (this.open.get(batch.group) === batch) this.open.delete(batch.group);
    this.size -= batch.jobs.length;
    return batch.jobs;
  }
}

/**
 * Turns keys that are asked for together into one call of a loader. A batch stays open until it may run,
 * so batches grow when the source is the bottleneck. With none running and no crowd, it leaves at the end of the turn.
 */
export class Batcher<T extends Job> {
  private readonly queues = {
    nested: new BatchQueue<T>(),
    live: new BatchQueue<T>(),
    background: new BatchQueue<T>(),
  };
  private readonly batchesOut = { nested: 0, live: 0, background: 0 };
  private liveKeysOut = 0;
  /** The most keys that live reads have lately waited for at once. */
  private crowd = 0;
  private lastSentAt = -Infinity;
  private isDispatchDue = false;
  private linger: NodeJS.Timeout | undefined;
  private cancelDeadline: (() => void) | undefined;

  constructor(private readonly options: BatcherOptions<T>) {}

  /** A job that waits may be added again, with a higher priority. Whichever batch leaves first takes it. */
  add(job: T, priority: LoadPriority): void {
    const { bulkhead, groupOf, clock } = this.options;
    try {
      if (priority === 'live') this.checkRoom();
      this.queues[priority].add(job, groupOf?.(job.id), this.options.maxSize(), clock);
      if (priority === 'live') bulkhead.queuedKeys++;
    } catch (error) {
      this.options.refuse(claim([job]), error);
    }
    this.crowd = Math.max(this.crowd, this.liveKeysOut + this.queues.live.size);
    this.dispatchSoon();
  }

  /** For a caller that runs at the end of a turn, and so need not wait for the end of the next. */
  dispatchNow(): void {
    this.dispatch(false);
  }

  /** Live reads wait because as many batches are out as may be. */
  get isBehind(): boolean {
    return this.cancelDeadline !== undefined;
  }

  private checkRoom(): void {
    const { bulkhead, source, queue } = this.options;
    bulkhead.checkRoom(source);
    if (this.queues.live.size >= queue)
      throw bulkhead.refusal(`Too many reads are waiting for cache "${source.name}".`);
  }

  private dispatchSoon(): void {
    if (this.isDispatchDue) return;
    this.isDispatchDue = true;
    setImmediate(() => {
      this.isDispatchDue = false;
      this.dispatch(false);
    });
  }

  private dispatch(hasLingered: boolean): void {
    const { queues, batchesOut } = this;
    const { concurrency } = this.options;
    const out = () => batchesOut.live + batchesOut.background;
    while (queues.nested.size > 0) this.send('nested');
    while (queues.live.size > 0 && out() < concurrency) {
      if (!hasLingered && queues.live.batches.length === 1 && !this.hasGathered && this.expectsMore) {
        this.linger ??= setTimeout(() => this.endLinger(true), LINGER.milliseconds);
        break;
      }
      this.send('live');
    }
    if (queues.live.size === 0) this.endLinger(false);
    else if (out() >= concurrency) this.watchDeadline();
    while (queues.background.size > 0 && out() < concurrency && batchesOut.background < concurrency / 2)
      this.send('background');
  }

  /** A few callers who all wait already will bring no more keys, so half of the crowd is enough too. */
  private get hasGathered(): boolean {
    return this.queues.live.size >= Math.min(this.crowd / 2, LINGER.keys, this.options.maxSize());
  }

  /** Between two batches of a crowd, there is often a moment when none is out. */
  private get expectsMore(): boolean {
    if (this.batchesOut.live > 0) return true;
    return this.crowd > LINGER.keys && this.options.clock.elapsed() - this.lastSentAt < LINGER.milliseconds;
  }

  private endLinger(isOver: boolean): void {
    clearTimeout(this.linger);
    this.linger = undefined;
    if (!isOver) return;
    // Nobody came, so the crowd has gone.
    if (this.queues.live.size === 1 && this.batchesOut.live === 0) this.crowd = 1;
    this.dispatch(true);
  }

  private send(priority: LoadPriority): void {
    const jobs = this.take(priority);
    if (jobs.length === 0) return;
    const liveKeys = priority === 'live' ? jobs.length : 0;
    if (priority === 'live') this.lastSentAt = this.options.clock.elapsed();
    this.batchesOut[priority]++;
    this.liveKeysOut += liveKeys;
    let isOut = true;
    const makeWay = () => {
      if (!isOut) return;
      isOut = false;
      this.batchesOut[priority]--;
      this.liveKeysOut -= liveKeys;
      this.crowd *= CROWD_MEMORY;
      if (this.queues.live.size + this.queues.background.size > 0) this.dispatch(false);
    };
    void this.options.run(jobs, priority === 'background' ? priority : 'live', makeWay).then(makeWay);
  }

  private take(priority: LoadPriority): T[] {
    const jobs = this.queues[priority].take();
    if (priority === 'live') this.options.bulkhead.queuedKeys -= jobs.length;
    if (this.queues.live.size === 0) {
      this.cancelDeadline?.();
      this.cancelDeadline = undefined;
    }
    return claim(jobs);
  }

  /** A live read waits for its turn no longer than it would for its load. */
  private watchDeadline(): void {
    const { clock, source } = this.options;
    const { batches } = this.queues.live;
    const timeLeft = () => (batches[0]?.openedAt ?? Infinity) + source.timeout - clock.elapsed();
    this.cancelDeadline ??= clock.afterAwake(Math.max(timeLeft(), 1), () => {
      this.cancelDeadline = undefined;
      const error = new UnavailableError(
        `Cache "${source.name}" had no room for this read within ${source.timeout} ms.`,
      );
      while (timeLeft() <= 0) this.options.refuse(this.take('live'), error);
      if (batches.length > 0) this.watchDeadline();
    });
  }
}

function claim<T extends Job>(jobs: readonly T[]): T[] {
  return jobs.filter((job) => !job.isTaken && (job.isTaken = true));
}
