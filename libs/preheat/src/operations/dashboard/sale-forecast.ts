import { Injectable } from '@nestjs/common';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { Schedule } from '../../nest/schedule.js';
import { Clock } from '../../time/clock.js';
import { SaleStore } from '../../warmup/sale/sale-store.js';
import type { SaleJob } from '../../warmup/sale/sale.js';
import { probe } from '../probe.js';

const SAMPLE = 50;

export interface ForecastJob extends SaleJob {
  /** For a scheduled job, once it is known: about how much memory its keys will take in each instance. */
  bytes?: number;
  /** The same for the earlier jobs that will still be kept when it starts. */
  bytesOfOthers?: number;
}

/** Tells how much memory a scheduled sale will need, from a sample of its keys. It keeps nothing that it loads. */
@Injectable()
export class SaleForecast {
  private readonly bytes = new Map<string, number>();

  constructor(
    private readonly store: SaleStore,
    private readonly registry: CacheRegistry,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
  ) {}

  /** The samples are taken meanwhile, one at a time, so a job's forecast comes with a later call. */
  addTo(jobs: readonly SaleJob[]): ForecastJob[] {
    const now = this.clock.now();
    const open = jobs.filter(({ state, keepUntil }) => state !== 'cancelled' && Date.parse(keepUntil) > now);
    for (const id of this.bytes.keys()) if (!open.some((job) => job.id === id)) this.bytes.delete(id);
    if (!open.some(({ state }) => state === 'scheduled')) return [...jobs];
    void this.schedule.run('forecast of sales', (signal) => this.measure(open, signal));
    return jobs.map((job) => {
      if (job.state !== 'scheduled') return job;
      const others = open.filter((other) => isKeptAtStartOf(job, other));
      const bytesOfOthers = others.reduce((sum, { id }) => sum + (this.bytes.get(id) ?? 0), 0);
      return { ...job, bytes: this.bytes.get(job.id), bytesOfOthers };
    });
  }

  private async measure(jobs: readonly SaleJob[], signal: AbortSignal): Promise<void> {
    for (const { id, cache, total } of jobs) {
      const path = this.registry.find(cache);
      if (!path || this.bytes.has(id) || signal.aborted) continue;
      const entries = await probe(path, await this.store.sample(id, total, SAMPLE));
      const sampled = entries.reduce((sum, { isAbsent, size }) => sum + (isAbsent ? 0 : size), 0);
      this.bytes.set(id, Math.round((sampled / Math.max(entries.length, 1)) * total));
    }
  }
}

const isKeptAtStartOf = ({ id, startAt }: SaleJob, other: SaleJob) =>
  other.keepUntil > startAt &&
  (other.startAt === startAt ? Number(other.id) < Number(id) : other.startAt < startAt);
