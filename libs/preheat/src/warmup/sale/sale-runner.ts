import { Injectable, Logger } from '@nestjs/common';
import { messageOf } from '../../errors.js';
import { Feed } from '../../freshness/feed.js';
import { Clock } from '../../time/clock.js';
import type { HeldSale } from './held-sale.js';
import { SaleRedisSync } from './sale-redis-sync.js';
import { LEASE, SaleStore } from './sale-store.js';
import type { Sale } from './sale.js';

/**
 * Warms a sale's keys into Redis and counts them, in one instance at a time.
 *
 * Each step's counts are committed with it, and their sum is where the next step begins. So whoever
 * takes over from a runner that was killed repeats at most two steps, and counts no key twice.
 */
@Injectable()
export class SaleRunner {
  private readonly logger = new Logger('Preheat');

  constructor(
    private readonly store: SaleStore,
    private readonly redisSync: SaleRedisSync,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  async run(held: HeldSale): Promise<void> {
    const sale = await this.store.claim(held.sale.id);
    if (!sale) return;
    const ended = new AbortController();
    await Promise.all([
      this.warm(held, sale).finally(() => ended.abort()),
      this.keepLease(sale.id, ended.signal),
    ]);
  }

  /** A step may take longer than the lease, and another instance would then load the same keys. */
  private async keepLease(id: string, ended: AbortSignal): Promise<void> {
    for (;;) {
      await this.clock.sleep(LEASE / 3, ended);
      if (ended.aborted) return;
      // The next renewal may get through, and an outage is the steps' to report.
      await this.store.renew(id).catch(() => {});
    }
  }

  private async warm(held: HeldSale, sale: Sale): Promise<void> {
    // A row inserted a moment ago must not be counted as missing for an absence that is still cached.
    await this.feed.catchUp();
    if (sale.counted === 0) await this.redisSync.vouchFor(sale);

    for await (const tally of held.walk(sale.counted, sale.total, { share: true, skipsRedis: true })) {
      if (held.signal.aborted) return;
      if (tally.failed > 0 && sale.failed === 0)
        this.logger.warn(`Sale ${sale.id} has keys that fail to load: ${messageOf(tally.error)}`);
      const counted = await this.store.count(sale, tally);
      if (!counted) return;
      sale = counted;
    }

    if (held.signal.aborted) return;
    // The loader's own message may quote rows, so it goes to the log alone.
    if (sale.failed > 0 && sale.failed === sale.total)
      await this.store.end(sale.id, 'Every key failed to load. The cause is in the log.');
    else await this.store.finish(sale.id);
  }
}
