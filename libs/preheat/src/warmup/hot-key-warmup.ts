import { Injectable } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ReadPath } from '../cache/read-path.js';
import { warm } from '../cache/warm.js';
import { Readiness } from './readiness.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Ranking, SAVE_PERIOD } from './ranking.js';

/** One period to report a burst, and one for the others to hear of it, leave time to load within 2 s. */
const REPORT_PERIOD = 500;
const HAND_OVER_TIME = 1_000;
const COVERAGE_PERIOD = 15_000;

/** Counts reads across the fleet, and keeps the keys that are hot anywhere in memory everywhere. */
@Injectable()
export class HotKeyWarmup {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly readiness: Readiness,
    private readonly schedule: Schedule,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      const traffic = this.ranking.trafficOf(path);
      if (!traffic) continue;
      // Apart, so that counting goes on while Postgres keeps the warming waiting.
      this.schedule.every(`read counts of ${path.name}`, REPORT_PERIOD, () => traffic.report());
      this.schedule.every(`hot keys of ${path.name}`, REPORT_PERIOD, () => this.run(path));
      this.schedule.every(`ranking of ${path.name}`, SAVE_PERIOD, () => this.ranking.save(path));
      const warmth = this.readiness.of(path.name);
      const measure = async () => (warmth.coverage = await this.ranking.coverage(path));
      this.schedule.every(`coverage of ${path.name}`, COVERAGE_PERIOD, measure);
      // The first reads need not wait for that.
      this.schedule.every(`first coverage of ${path.name}`, REPORT_PERIOD, async () => {
        if (warmth.coverage === undefined && (await traffic.top(1)).total > 0) await measure();
      });
    }
  }

  /** At shutdown, leaves what this instance has seen for the one that replaces it. */
  async handOver(): Promise<void> {
    const paths = this.registry.paths.filter(({ definition }) => definition.warmup.workingSet);
    const handOver = async (path: ReadPath) => {
      await this.ranking.trafficOf(path)?.report(true);
      await this.ranking.save(path, false);
    };
    await Promise.race([
      Promise.allSettled(paths.map(handOver)),
      sleep(HAND_OVER_TIME, undefined, { ref: false }),
    ]);
  }

  async run(path: ReadPath): Promise<void> {
    const { detectHot } = path.definition.warmup;
    if (!detectHot) return;
    const hot = await this.ranking.observed(path, detectHot.top, detectHot.threshold);
    await warm(path, hot.ids, { isHot: true });
  }
}
