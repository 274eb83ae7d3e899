import { Injectable } from '@nestjs/common';
import { UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import { Postgres, type Work } from '../stores/postgres.js';
import type { Priority } from '../stores/redis.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';

/** Nobody waits for background work, and its batches are large. */
const BACKGROUND_PATIENCE = 5;

/**
 * Caps the queries that all caches together have in flight. Live reads go first, and background
 * work takes at most half of the places, so a live read seldom waits for it.
 */
@Injectable()
export class Bulkhead {
  readonly counts = { queries: 0, refusals: 0, peakInFlight: 0 };
  /** Keys of live reads that wait for a query. */
  queuedKeys = 0;
  private readonly running = { live: 0, background: 0 };
  private readonly waiting = { live: new Set<() => void>(), background: new Set<() => void>() };

  constructor(
    private readonly postgres: Postgres,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  get inFlight(): number {
    return this.running.live + this.running.background;
  }

  get liveReadsAreWaiting(): boolean {
    return this.waiting.live.size > 0;
  }

  /** Refuses a live read at once when it could only wait in vain. */
  checkRoom(): void {
    if (this.postgres.breaker.refuses) throw this.refusal('Postgres is out of reach.');
    if (this.queuedKeys >= this.settings.database.queue)
      throw this.refusal('Too many reads are waiting for Postgres.');
  }

  async run<T>(priority: Priority, work: Work<T>): Promise<T> {
    const timeout = this.settings.database.timeout * (priority === 'live' ? 1 : BACKGROUND_PATIENCE);
    if (this.hasPlace(priority)) this.running[priority]++;
    else await this.waitForPlace(priority, timeout);
    try {
      this.counts.queries++;
      this.counts.peakInFlight = Math.max(this.counts.peakInFlight, this.inFlight);
      return await this.postgres.run(work, timeout);
    } finally {
      this.running[priority]--;
      this.handOver('live');
      this.handOver('background');
    }
  }

  private hasPlace(priority: Priority): boolean {
    const { concurrency } = this.settings.database;
    return this.inFlight < concurrency && (priority === 'live' || this.running.background < concurrency / 2);
  }

  private waitForPlace(priority: Priority, timeout: number): Promise<void> {
    let enter: () => void;
    const entered = new Promise<void>((resolve) => this.waiting[priority].add((enter = resolve)));
    return withDeadline(this.clock, timeout, entered, () => {
      this.waiting[priority].delete(enter);
      return this.refusal(`Postgres had no room for this read within ${timeout} ms.`);
    });
  }

  private handOver(priority: Priority): void {
    for (const enter of this.waiting[priority]) {
      if (!this.hasPlace(priority)) return;
      this.waiting[priority].delete(enter);
      this.running[priority]++;
      enter();
    }
  }

  private refusal(reason: string): UnavailableError {
    this.counts.refusals++;
    return new UnavailableError(reason);
  }
}
