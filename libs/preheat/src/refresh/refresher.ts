import { Injectable, Logger } from '@nestjs/common';
import type { ReadPath } from '../cache/read-path.js';
import { messageOf } from '../errors.js';
import { isOutage } from '../postgres/outage.js';
import { type Pace, Pacer } from '../warmup/pacer.js';

type Strategy = 'cron' | 'on-hit' | 'tiers' | 'bulk-change';

/** Reloads keys for the refresh jobs, at their cache's rate, and counts them by cache and strategy. */
@Injectable()
export class Refresher {
  private readonly logger = new Logger('Preheat');
  private readonly byJob = new Map<
    string,
    { cache: string; strategy: Strategy; refreshed: number; failed: number }
  >();
  private lastFault: string | undefined;

  constructor(private readonly pacer: Pacer) {}

  get counts() {
    return [...this.byJob.values()];
  }

  async reload(
    path: ReadPath,
    strategy: Strategy,
    ids: readonly string[],
    pace: Pick<Pace, 'signal' | 'loadedAfter' | 'isEnough'>,
  ): Promise<void> {
    const { name: cache, warmup } = path.definition;
    const { ratePerSecond } = warmup;
    const { warmed, missing, failed, error } = await this.pacer.run(path, ids, { ...pace, ratePerSecond });

    const job = `${strategy} ${cache}`;
    const counts = this.byJob.get(job) ?? { cache, strategy, refreshed: 0, failed: 0 };
    this.byJob.set(job, counts);
    counts.refreshed += warmed + missing;
    counts.failed += failed;
    if (error === undefined || isOutage(error) || messageOf(error) === this.lastFault) return;
    this.lastFault = messageOf(error);
    this.logger.warn(`A refresh of cache "${cache}" failed for ${failed} keys: ${this.lastFault}`);
  }
}
