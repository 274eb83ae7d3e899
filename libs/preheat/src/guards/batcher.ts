import { setImmediate as nextTurn } from 'node:timers/promises';
import { isOutage } from '../stores/outage.js';
import type { QueryContext } from '../stores/postgres.js';
import type { Priority } from '../stores/priority.js';
import type { Bulkhead } from './bulkhead.js';

/** While one batch is out, the next gathers for this long or to this size: fewer, fuller queries under load. */
const LINGER = { milliseconds: 10, keys: 16 };
/** The share of a crowd that is still remembered a batch later. */
const CROWD_MEMORY = 0.99;
/** The most extra queries spent on finding which keys make a batch fail. */
const MAX_SPLITS = 64;

export interface BatchQuery<T> {
  readonly maxSize: number;
  /** Keys of different groups never share a batch. */
  readonly groupOf?: (id: string) => unknown;
  /** Gives a function for each key's result, which may throw for that key alone. */
  run(ids: string[], context: QueryContext): Promise<(id: string) => T>;
}

class Ticket<T> {
  resolve!: (result: T) => void;
  reject!: (error: unknown) => void;
  readonly result = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

type Batch<T> = Map<string, Ticket<T>>;

/**
 * Turns keys that are asked for together into one query. A batch is closed only when it has its
 * place in the bulkhead and its connection, so batches grow when Postgres is the bottleneck, and
 * a key is always answered by a query that began after it was asked for.
 */
export class Batcher<T> {
  private readonly waiting: Record<Priority, Batch<T>> = { live: new Map(), background: new Map() };
  private readonly isGathering = { live: false, background: false };
  private batchesOut = 0;
  private liveKeysOut = 0;
  /** The most keys that live reads have lately waited for at once. */
  private crowd = 0;
  private stopLingering: (() => void) | undefined;

  constructor(
    private readonly bulkhead: Bulkhead,
    private readonly query: BatchQuery<T>,
  ) {}

  ask(id: string, priority: Priority): Promise<T> {
    if (priority === 'live') this.hurry(id);
    let ticket = this.waiting.live.get(id) ?? this.waiting.background.get(id);
    if (!ticket) {
      if (priority === 'live') this.bulkhead.checkRoom();
      this.enqueue(id, (ticket = new Ticket()), priority);
    }
    return ticket.result;
  }

  /** A live read now waits for a key that background work asked for. */
  hurry(id: string): void {
    const ticket = this.waiting.background.get(id);
    if (!ticket) return;
    this.waiting.background.delete(id);
    this.enqueue(id, ticket, 'live');
  }

  private enqueue(id: string, ticket: Ticket<T>, priority: Priority): void {
    this.waiting[priority].set(id, ticket);
    if (priority === 'live') {
      this.bulkhead.queuedKeys++;
      this.crowd = Math.max(this.crowd, this.liveKeysOut + this.waiting.live.size);
      if (this.hasGathered) this.stopLingering?.();
    }
    if (!this.isGathering[priority]) void this.dispatch(priority);
  }

  /** A few callers who all wait already will bring no more keys, so half of the crowd is enough too. */
  private get hasGathered(): boolean {
    return this.waiting.live.size >= Math.min(this.crowd / 2, LINGER.keys);
  }

  private async dispatch(priority: Priority): Promise<void> {
    this.isGathering[priority] = true;
    if (priority === 'live' && this.batchesOut > 0 && !this.hasGathered) await this.linger();
    await nextTurn();
    let batch: Batch<T> | undefined;
    this.batchesOut++;
    try {
      await this.bulkhead.run(priority, (context) => {
        batch = this.take(priority, this.query.maxSize, this.query.groupOf);
        if (priority === 'live') this.liveKeysOut += batch.size;
        return this.settle([...batch], context, { splits: MAX_SPLITS });
      });
    } catch (error) {
      for (const ticket of (batch ?? this.take(priority, Infinity)).values()) ticket.reject(error);
    } finally {
      this.batchesOut--;
      if (priority === 'live') this.liveKeysOut -= batch?.size ?? 0;
      this.crowd *= CROWD_MEMORY;
    }
  }

  private async linger(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.stopLingering = resolve;
      timer = setTimeout(resolve, LINGER.milliseconds);
    });
    clearTimeout(timer);
    this.stopLingering = undefined;
  }

  private take(priority: Priority, most: number, groupOf?: (id: string) => unknown): Batch<T> {
    const waiting = this.waiting[priority];
    const batch: Batch<T> = new Map();
    let group: unknown;
    for (const [id, ticket] of waiting) {
      if (batch.size === 0) group = groupOf?.(id);
      else if (groupOf?.(id) !== group) continue;
      waiting.delete(id);
      if (batch.set(id, ticket).size === most) break;
    }
    if (priority === 'live') this.bulkhead.queuedKeys -= batch.size;
    this.isGathering[priority] = false;
    if (waiting.size > 0) void this.dispatch(priority);
    return batch;
  }

  /** One bad row must not fail the reads that happened to share its batch, so a failed batch is halved. */
  private async settle(
    batch: [string, Ticket<T>][],
    context: QueryContext,
    budget: { splits: number },
  ): Promise<void> {
    if (batch.length === 0) return;
    let resultOf: (id: string) => T;
    try {
      resultOf = await this.query.run(
        batch.map(([id]) => id),
        context,
      );
    } catch (error) {
      if (isOutage(error) || context.signal.aborted) throw error;
      if (batch.length === 1 || (budget.splits -= 2) < 0)
        return batch.forEach(([, ticket]) => ticket.reject(error));
      await this.settle(batch.slice(0, batch.length >> 1), context, budget);
      return this.settle(batch.slice(batch.length >> 1), context, budget);
    }
    for (const [id, ticket] of batch) {
      try {
        ticket.resolve(resultOf(id));
      } catch (error) {
        ticket.reject(error);
      }
    }
  }
}
