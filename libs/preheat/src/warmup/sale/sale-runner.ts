import { Injectable, Logger } from '@nestjs/common';
import { messageOf } from '../../errors.js';
import { Feed } from '../../freshness/feed.js';
import type { Holding } from './holding.js';
import { SaleStock } from './sale-stock.js';
import { SaleStore } from './sale-store.js';

/**
 * Warms a sale's keys into Redis and counts them, in one instance at a time.
 *
 * Each step's counts are committed with it, and their sum is where the next step begins. So whoever
 * takes over from a runner that was killed repeats at most one step, and counts no key twice.
 */
@Injectable()
export class SaleRunner {
  private readonly logger = new Logger('Preheat');

  constructor(
    private readonly store: SaleStore,
    private readonly stock: SaleStock,
    private readonly feed: Feed,
  ) {}

  async run(holding: Holding): Promise<void> {
    let sale = await this.store.claim(holding.sale.id);
    if (!sale) return;
    // A row inserted a moment ago must not be counted as missing for an absence that is still cached.
    await this.feed.catchUp();
    if (sale.counted === 0) await this.stock.vouchFor(sale);

    for await (const ids of this.store.steps(sale, sale.counted, sale.total)) {
      const tally = await holding.warm(ids, { share: true, isUncontested: true });
      if (holding.signal.aborted) return;
      if (tally.failed > 0 && sale.failed === 0)
        this.logger.warn(`Sale ${sale.id} has keys that fail to load: ${messageOf(tally.error)}`);
      holding.passed(sale.counted, sale.counted + ids.length);
      sale = await this.store.count(sale, tally);
      if (!sale) return;
    }

    // The loader's own message may quote rows, so it goes to the log alone.
    if (sale.failed > 0 && sale.failed === sale.total)
      await this.store.end(sale.id, 'Every key failed to load. The cause is in the log.');
    else await this.store.finish(sale.id);
  }
}
