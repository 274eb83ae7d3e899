import { Injectable } from '@nestjs/common';
import { Clock } from 'nestjs-preheat';
import type { DatabaseError } from 'pg';
import { AdminDatabase } from '../database/admin-database.js';
import { ContendedError, NotWrittenError, ShortageError } from '../http/faults.js';
import { applyOrders, type Locking, type Order, type Result } from './stock-batch.js';
import type { StockAnswer } from './stock.schemas.js';

const CHANGES_A_BATCH = 2_000;
const MAX_WAITING_ORDERS = 10_000;
/** An order that has not got its rows by then is refused, as any admin write is. */
const PATIENCE_MS = 3_000;
/** Well under Postgres's `deadlock_timeout`, so that we give way before another writer is made to. */
const LOCK_TIMEOUT_MS = 100;

interface Waiting extends Order {
  deadline: number;
  resolve(answer: StockAnswer): void;
  reject(error: unknown): void;
}

/**
 * Changes of stock, which never take a count below zero.
 *
 * A row can be committed only so many times a second, however many connections wait for it. So the orders that
 * arrive while one transaction runs share the next. That one skips the rows that others hold, so a product that
 * is locked for long delays no other. The orders that it passes over go to a second queue, which waits for its
 * rows briefly, and hands them back if that fails. Stock thus takes two connections at most.
 */
@Injectable()
export class Stock {
  private readonly queues: Record<Locking, Waiting[]> = { skip: [], wait: [] };
  private readonly draining = new Set<Locking>();

  constructor(
    private readonly database: AdminDatabase,
    private readonly clock: Clock,
  ) {}

  /** Resolves once the changes are committed. */
  change(order: Order): Promise<StockAnswer> {
    return new Promise((resolve, reject) => {
      this.enqueue('skip', { ...order, deadline: this.clock.elapsed() + PATIENCE_MS, resolve, reject });
    });
  }

  private enqueue(locking: Locking, order: Waiting): void {
    const queue = this.queues[locking];
    if (queue.length >= MAX_WAITING_ORDERS) return order.reject(new NotWrittenError('Too many orders wait.'));
    queue.push(order);
    if (!this.draining.has(locking)) void this.drain(locking);
  }

  private async drain(locking: Locking): Promise<void> {
    this.draining.add(locking);
    // Lets the rest of this turn's requests join in.
    await new Promise(setImmediate);
    while (this.queues[locking].length > 0) {
      const batch = takeBatch(this.queues[locking]);
      try {
        const results = await this.attempt(batch, locking);
        batch.forEach((order, index) => this.conclude(order, results[index] ?? 'blocked', locking));
      } catch (error) {
        for (const order of batch) order.reject(error);
      }
    }
    this.draining.delete(locking);
  }

  private async attempt(batch: readonly Order[], locking: Locking): Promise<Result[]> {
    try {
      return await this.database.write((manager) => applyOrders(manager, batch, locking), {
        lockTimeoutMs: LOCK_TIMEOUT_MS,
        howToTell: 'Send the same Idempotency-Key, or read the stock,',
      });
    } catch (error) {
      // Another instance has just stored one of the keys. The next attempt will find it.
      const isKeyRace = (error as DatabaseError).constraint === 'stock_receipts_pkey';
      if (isKeyRace || error instanceof ContendedError) return batch.map(() => 'blocked');
      throw error;
    }
  }

  private conclude(order: Waiting, result: Result, locking: Locking): void {
    if (result instanceof Error) order.reject(result);
    else if (result !== 'blocked') {
      if ('items' in result) order.resolve(result);
      else order.reject(new ShortageError(...result.shortages));
    } else if (this.clock.elapsed() < order.deadline)
      this.enqueue(locking === 'skip' ? 'wait' : 'skip', order);
    else order.reject(new NotWrittenError('Another write is holding the rows.'));
  }
}

function takeBatch(queue: Waiting[]): Waiting[] {
  let changes = 0;
  const end = queue.findIndex((order) => (changes += order.changes.length) > CHANGES_A_BATCH);
  return queue.splice(0, end === -1 ? queue.length : end);
}
