import { Injectable } from '@nestjs/common';
import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { Feed } from '../freshness/feed.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Refresher } from './refresher.js';

/** Reloads what a bulk change, a TRUNCATE or DDL has made void, at the cache's pace and the most read first. */
@Injectable()
export class BulkChangeRefresh {
  private readonly due = new Set<ReadPath>();

  constructor(
    private readonly registry: CacheRegistry,
    private readonly refresher: Refresher,
    private readonly feed: Feed,
    private readonly schedule: Schedule,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      const name = `refresh of ${path.name} after a bulk change`;
      const refresh = this.schedule.onDemand(name, (signal) => this.run(path, signal));
      this.feed.onVoid((topics) => {
        // No `topics` means that Postgres was restarted. The background warm-up reloads after that.
        if (!topics) return;
        this.due.add(path);
        refresh();
      });
    }
  }

  private async run(path: ReadPath, signal: AbortSignal): Promise<void> {
    const { blocking, background } = path.definition.warmup;
    // In a cache with no warm-up, most keys may never be read again.
    const isWanted = ({ uses, pinnedUntil }: Entry) =>
      blocking + background > 0 || uses > 0 || pinnedUntil > 0;
    while (this.due.delete(path) && !signal.aborted && path.judge.areChangesReported) {
      const changed: Entry[] = [];
      await path.memory.visit((entry) => {
        if (!entry.isAbsent && isWanted(entry) && path.judge.verdict(entry) === 'changed')
          changed.push(entry);
      });
      const ids = changed.sort((a, b) => b.uses - a.uses).map(({ id }) => id);
      changed.length = 0; // Lets the old entries be collected during the reload.
      if (ids.length === 0) continue;
      // Another bulk change starts it over, from the most read.
      const isEnough = () => this.due.has(path);
      await this.refresher.reload(path, 'bulk-change', ids, { signal, isEnough });
    }
  }
}
