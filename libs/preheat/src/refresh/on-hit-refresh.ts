import { Injectable } from '@nestjs/common';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Clock } from '../time/clock.js';
import { Refresher } from './refresher.js';

const RETRY_AFTER = 5_000;

/**
 * Reloads an entry in the background when it is hit late in its life (with `refresh.onHit`),
 * or past its life in a cache whose triggers show that it has not changed.
 */
@Injectable()
export class OnHitRefresh {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly refresher: Refresher,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      const due = new Set<string>();
      const refresh = this.schedule.onDemand(`on-hit refresh of ${path.name}`, (signal) =>
        this.drain(path, due, signal),
      );
      path.observers.onDue = (entry: Entry) => {
        // One reload, not one for each hit. If it fails, a later hit asks again.
        entry.retryAt = this.clock.now() + RETRY_AFTER;
        due.add(entry.id);
        refresh();
      };
    }
  }

  private async drain(path: ReadPath, due: Set<string>, signal: AbortSignal): Promise<void> {
    const { ttl, guards } = path.definition;
    await nextTurn();
    while (due.size > 0 && !signal.aborted) {
      const ids = [...due];
      due.clear();
      // Another instance may have just reloaded it. A copy in Redis that is this young is taken instead.
      const loadedAfter = this.clock.now() - (ttl * (1 - guards.jitter)) / 2;
      await this.refresher.reload(path, 'on-hit', ids, { loadedAfter, signal });
    }
  }
}
