import { Injectable } from '@nestjs/common';
import type { ReadPath } from '../cache/read-path.js';
import { Feed } from '../freshness/feed.js';
import { countHeld, type Progress, Readiness } from './readiness.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Pacer } from './pacer.js';
import { Ranking } from './ranking.js';

const CHECK_PERIOD = 1_000;

/** Warms the keys after the blocking ones once the instance is ready, and all of them again after a new epoch or a time switched off. */
@Injectable()
export class BackgroundWarmup {
  /** The caches that are due, each with the number of leading keys to skip. */
  private readonly due = new Map<ReadPath, number>();

  constructor(
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly pacer: Pacer,
    private readonly readiness: Readiness,
    private readonly feed: Feed,
    private readonly schedule: Schedule,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      const { blocking, background } = path.definition.warmup;
      if (blocking + background === 0) continue;
      if (background > 0) this.due.set(path, blocking);
      this.feed.onVoid((topics) => topics ?? this.due.set(path, 0));

      const name = `background warm-up of ${path.name}`;
      const job = (signal: AbortSignal) => this.runIfDue(path, signal);
      this.schedule.every(name, CHECK_PERIOD, job);
      void this.readiness.whenReady.then(() => this.schedule.run(name, job));
    }
  }

  private async runIfDue(path: ReadPath, signal: AbortSignal): Promise<void> {
    if (path.isOff) return void this.due.set(path, 0);
    if (!this.due.has(path) || !this.readiness.isReady) return;
    const { blocking, background, ratePerSecond } = path.definition.warmup;
    const ids = (await this.ranking.top(path, blocking + background)).slice(this.due.get(path));
    this.due.delete(path);

    const warmth = this.readiness.of(path.name);
    const tally: Progress = (warmth.background = { total: ids.length, warmed: 0, missing: 0, failed: 0 });
    // The feed reports outages; here they only mean waiting.
    await this.pacer.run(path, ids, { ratePerSecond, signal, tally, onOutage: () => {} });
    tally.held = await countHeld(path, ids);
    warmth.coverage = await this.ranking.coverage(path);
  }
}
