import { Injectable, Logger } from '@nestjs/common';
import type { Tally } from '../cache/warm.js';
import { messageOf } from '../errors.js';
import { isOutage } from '../stores/outage.js';

type Strategy = 'cron' | 'on-hit' | 'tiers' | 'bulk-change';

/** How many keys each refresh job has handled, by cache. */
@Injectable()
export class RefreshCounts {
  private readonly logger = new Logger('Preheat');
  private readonly counts = new Map<
    string,
    { cache: string; strategy: Strategy; refreshed: number; failed: number }
  >();
  private lastFault: string | undefined;

  get all() {
    return [...this.counts.values()];
  }

  add(cache: string, strategy: Strategy, { warmed, missing, failed, error }: Tally): void {
    const counts = this.counts.get(`${strategy} ${cache}`) ?? { cache, strategy, refreshed: 0, failed: 0 };
    this.counts.set(`${strategy} ${cache}`, counts);
    counts.refreshed += warmed + missing;
    counts.failed += failed;
    if (error === undefined || isOutage(error) || messageOf(error) === this.lastFault) return;
    this.lastFault = messageOf(error);
    this.logger.warn(`A refresh of cache "${cache}" failed for ${failed} keys: ${this.lastFault}`);
  }
}
