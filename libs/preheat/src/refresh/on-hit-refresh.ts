import { Injectable } from '@nestjs/common';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Clock } from '../time/clock.js';
import { Pacer } from '../warmup/pacer.js';
import { RefreshCounts } from './refresh-counts.js';

const RETRY_AFTER = 5_000;

/**
 * Reloads, in the background, the entries that were hit when due: late in their life with
 * `refresh.onHit`, and in any case past it, where expiry is logical.
 */
@Injectable()
export class OnHitRefresh {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly pacer: Pacer,
    private readonly counts: RefreshCounts,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      const due = new Set<string>();
      path.observers.onDue = (entry: Entry) => {
        // One reload, not one for each hit. If it fails, a later hit asks again.
        entry.retryAt = this.clock.now() + RETRY_AFTER;
        due.add(entry.id);
        void this.schedule.run(`on-hit refresh of ${path.name}`, (signal) => this.drain(path, due, signal));
      };
    }
  }

  private async drain(path: ReadPath, due: Set<string>, signal: AbortSignal): Promise<void> {
    const { ttl, guards, warmup } = path.definition;
    await nextTurn();
    while (due.size > 0 && !signal.aborted) {
      const ids = [...due];
      due.clear();
      // Young enough not to be due itself, as when another instance has just reloaded it.
      const loadedAfter = this.clock.now() - (ttl * (1 - guards.jitter)) / 2;
      const tally = await this.pacer.run(path, ids, {
        loadedAfter,
        ratePerSecond: warmup.ratePerSecond,
        signal,
      });
      this.counts.add(path.name, 'on-hit', tally);
    }
  }
}
