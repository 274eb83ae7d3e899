import { Injectable } from '@nestjs/common';
import { CronTime } from '../cron.js';
import type { ReadPath } from '../cache/read-path.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Clock } from '../time/clock.js';
import { Ranking } from '../warmup/ranking.js';
import { Refresher } from './refresher.js';

/** An entry this young was loaded for the same tick, by an instance whose clock is a little ahead. */
const SAME_TICK = 30_000;

/** Reloads the top keys on a cron schedule. Every instance runs it, and they share the loads through Redis. */
@Injectable()
export class CronRefresh {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly refresher: Refresher,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      const { cron } = path.definition.refresh;
      if (cron)
        this.schedule.cron(`cron refresh of ${path.name}`, cron.expression, cron.timeZone, (signal) =>
          this.run(path, signal),
        );
    }
  }

  async run(path: ReadPath, signal: AbortSignal): Promise<void> {
    const { cron } = path.definition.refresh;
    if (!cron) return;
    const [next, following] = new CronTime(cron.expression, cron.timeZone).sendAt(2);
    const period = Number(following) - Number(next);
    const loadedAfter = this.clock.now() - Math.min(period / 2, SAME_TICK);

    const ids = await this.ranking.top(path, cron.top);
    await this.refresher.reload(path, 'cron', ids, { loadedAfter, signal });
  }
}
