import { Injectable } from '@nestjs/common';
import { Feed } from '../../freshness/feed.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { Schedule } from '../../nest/schedule.js';
import { InstanceIdentity } from '../../stores/instance.js';
import { Clock } from '../../time/clock.js';
import { BlockingWarmup } from '../blocking-warmup.js';
import { Pacer } from '../pacer.js';
import { HeldSale } from './held-sale.js';
import { SaleRunner } from './sale-runner.js';
import { SaleRedisSync } from './sale-redis-sync.js';
import { SALES_TOPIC, SaleStore } from './sale-store.js';
import type { Sale } from './sale.js';

const CHECK_PERIOD = 1_000;
const REVIEW_PERIOD = 3_000;
/** An instance that stays silent for a few of these is taken to be gone. */
const REPORT_PERIOD = 3_000;

/** This instance's part in every sale: it holds each, and runs, or keeps in Redis, those that nobody else does. */
@Injectable()
export class SaleKeeper {
  private readonly heldSales = new Map<string, HeldSale>();
  private open: Sale[] = [];
  private hasNews = false;
  private hasCaughtUp = false;
  private lastReport = { text: '{}', at: 0 };

  constructor(
    private readonly store: SaleStore,
    private readonly runner: SaleRunner,
    private readonly redisSync: SaleRedisSync,
    private readonly registry: CacheRegistry,
    private readonly pacer: Pacer,
    private readonly feed: Feed,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
    private readonly instance: InstanceIdentity,
    blockingWarmup: BlockingWarmup,
  ) {
    blockingWarmup.include((signal) => this.catchUp(signal));
  }

  start(): void {
    if (!this.store.isInstalled) return;
    const check = (signal: AbortSignal) => this.check(signal);
    this.schedule.every('sales', CHECK_PERIOD, check);
    this.feed.topic(SALES_TOPIC).listen(() => {
      this.hasNews = true;
      void this.schedule.run('sales', check);
    });
    this.schedule.every('reviews of sales', REVIEW_PERIOD, async () => {
      for (const held of this.heldSales.values()) this.spawn('review', held, () => held.review());
    });
  }

  /** Before readiness there are no live reads to make way for, so this is not paced. */
  private async catchUp(signal: AbortSignal): Promise<void> {
    if (!this.store.isInstalled) return;
    await this.look(signal);
    for (const held of this.heldSales.values())
      if (!held.path.isOff) await held.follow({ ratePerSecond: Infinity });
    await this.report();
    this.hasCaughtUp = true;
  }

  private async check(signal: AbortSignal): Promise<void> {
    if (!this.hasCaughtUp || (!this.hasNews && this.open.length === 0)) return;
    this.feed.keepAwake();
    do {
      await this.look(signal);
      for (const held of this.heldSales.values()) this.tend(held);
      await this.report();
      await this.endExpired();
    } while (this.hasNews && !signal.aborted);
  }

  private tend(held: HeldSale): void {
    const { outcome, isLeased, counted } = held.sale;
    if (outcome === null && !isLeased) this.spawn('run', held, () => this.runner.run(held));
    if (counted === 0) return;
    this.spawn('following', held, () => held.follow());
    this.spawn('Redis sync', held, () => this.redisSync.syncIfDue(held));
  }

  /** Brings the held sales in line with the table. */
  private async look(stopping: AbortSignal): Promise<void> {
    this.hasNews = false;
    this.open = await this.store.open().catch((error: unknown) => {
      this.hasNews = true;
      throw error;
    });
    const now = this.clock.now();
    const current = this.open.filter(({ startAt, keepUntil }) => startAt <= now && now < keepUntil);
    for (const sale of current) this.hold(sale, stopping);

    const wanted = new Set(current.map(({ id }) => id));
    for (const [id, held] of this.heldSales) {
      if (wanted.has(id)) continue;
      await held.release();
      this.heldSales.delete(id);
    }
  }

  /** Not a part of `look`, since it may wait for a lock, and readiness must not. */
  private async endExpired(): Promise<void> {
    const now = this.clock.now();
    for (const { id, keepUntil } of this.open) {
      if (keepUntil <= now) await this.store.end(id, 'keepUntil came before the last key was warmed.');
    }
  }

  private hold(sale: Sale, stopping: AbortSignal): void {
    const { heldSales, pacer, store, feed, clock } = this;
    const held = heldSales.get(sale.id);
    // Another application on this database, or another release, may have caches that this one lacks.
    const path = this.registry.find(sale.cache);
    if (held) held.sale = sale;
    else if (path)
      heldSales.set(sale.id, new HeldSale(sale, { path, pacer, store, feed, clock, heldSales, stopping }));
  }

  private async report(): Promise<void> {
    const holdings = Object.fromEntries([...this.heldSales].map(([id, { report }]) => [id, report]));
    const report = { text: JSON.stringify(holdings), at: this.clock.elapsed() };
    const isDue = this.heldSales.size > 0 && report.at - this.lastReport.at >= REPORT_PERIOD;
    if (!isDue && report.text === this.lastReport.text) return;
    await this.store.report(this.instance.id, holdings);
    this.lastReport = report;
  }

  private spawn(work: string, { sale }: HeldSale, job: () => Promise<void>): void {
    void this.schedule.run(`${work} of sale ${sale.id}`, job);
  }
}
