import { Injectable } from '@nestjs/common';
import type { ReadPath } from '../../cache/read-path.js';
import { SetupError } from '../../errors.js';
import { Feed } from '../../freshness/feed.js';
import { HOW_TO_INSTALL } from '../../freshness/postgres-change-log.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { Clock } from '../../time/clock.js';
import { Ranking } from '../ranking.js';
import { distinctIds, InvalidSaleError, planSale, SALE_LIMITS, type SaleRequest } from './sale-request.js';
import { SaleStore } from './sale-store.js';
import { describeSale, type SaleJob } from './sale.js';

const JOB_ID = /^[1-9]\d{0,17}$/;

/**
 * Warms chosen keys ahead of a rush, and keeps them: in Redis, and as far as they fit in every
 * instance's memory. Jobs are stored in Postgres, so any instance can show, cancel or resume one.
 */
@Injectable()
export class SaleWarmup {
  constructor(
    private readonly store: SaleStore,
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  /** Resolves once the job is stored. Rejects with `InvalidSaleError` for a request that is at fault. */
  async start(request: SaleRequest): Promise<SaleJob> {
    if (!this.store.isInstalled) throw new SetupError(`A sale needs the library's tables. ${HOW_TO_INSTALL}`);
    const plan = planSale(request, this.clock.now());
    const path = this.pathOf(plan.cache);
    if ((await this.store.open()).length >= SALE_LIMITS.open) {
      const fault = `${SALE_LIMITS.open} warm-ups are scheduled, running or kept already. Cancel some first`;
      throw new InvalidSaleError('request', fault);
    }
    const ids = request.keys
      ? await distinctIds(request.keys, path.keys)
      : await this.ranking.topNow(path, request.top ?? 0);

    const sale = await this.store.create(plan, ids);
    await this.feed.catchUp();
    return describeSale(sale, [], this.clock.now());
  }

  /** Newest first: the jobs that are scheduled, running or kept, and the last 100 that are over. */
  list(): Promise<SaleJob[]> {
    return this.jobs();
  }

  async find(id: string): Promise<SaleJob | undefined> {
    return JOB_ID.test(id) ? (await this.jobs(id))[0] : undefined;
  }

  /** Stops the job, or ends the keeping of one that is done. A job that is over stays as it is. */
  async cancel(id: string): Promise<SaleJob | undefined> {
    if (!(await this.find(id))) return undefined;
    await this.store.cancel(id);
    await this.feed.catchUp();
    return this.find(id);
  }

  private async jobs(id?: string): Promise<SaleJob[]> {
    const sales = this.store.isInstalled ? await this.store.withHolders(id) : [];
    return sales.map((sale) => describeSale(sale, sale.holders, this.clock.now()));
  }

  private pathOf(cache: string): ReadPath {
    const path = this.registry.find(cache);
    if (!path) {
      const names = this.registry.paths.map(({ name }) => name);
      throw new InvalidSaleError('cache', `must be one of ${names.join(', ')}`);
    }
    if (path.definition.policy === 'ttl')
      throw new InvalidSaleError('cache', "has policy: 'ttl', so nothing would reload a key that is kept");
    return path;
  }
}
