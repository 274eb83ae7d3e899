import { Injectable, Logger } from '@nestjs/common';
import { invalidationTopic } from '../cache/cache.js';
import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { ChangeLog } from '../freshness/change-log.js';
import { Feed } from '../freshness/feed.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Clock } from '../time/clock.js';

interface Suspect {
  readonly previous: Entry;
  readonly isGone: boolean;
}

/** A reload that finds a new value behind a valid entry has found a write that no trigger announced. */
@Injectable()
export class Audit {
  /** By cache name. */
  readonly missedChanges = new Map<string, number>();
  private readonly logger = new Logger('Preheat');

  constructor(
    private readonly registry: CacheRegistry,
    private readonly feed: Feed,
    private readonly log: ChangeLog,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      if (path.definition.triggered.length === 0) continue;
      const suspects: Suspect[] = [];
      path.filler.onReload = (previous, entry) => {
        if (!this.isValid(path, previous) || previous.hasSameValueAs(entry)) return;
        suspects.push({ previous, isGone: entry.isAbsent });
        void this.schedule.run(`audit of ${path.name}`, () => this.examine(path, suspects));
      };
    }
  }

  private async examine(path: ReadPath, suspects: Suspect[]): Promise<void> {
    while (suspects.length > 0) {
      const batch = suspects.splice(0);
      // The load may simply have seen a commit before the feed did.
      await this.feed.catchUp();
      if (this.feed.failure !== undefined) continue;
      const missed = batch.filter(({ previous }) => this.isValid(path, previous));
      if (missed.length > 0) await this.heal(path, missed);
    }
  }

  private isValid(path: ReadPath, entry: Entry): boolean {
    return this.clock.now() < entry.expiresAt && path.judge.isUnchanged(entry);
  }

  private async heal(path: ReadPath, missed: readonly Suspect[]): Promise<void> {
    this.missedChanges.set(path.name, (this.missedChanges.get(path.name) ?? 0) + missed.length);
    this.logger.error(
      `Cache "${path.name}" had ${missed.length} entries whose change was never announced. They are healed. ` +
        'Its loader reads a table or column that it does not watch, or gives another value each time.',
    );
    // The other instances still hold the old values.
    const keys = missed.map(({ previous }) => previous.id);
    await this.log.append({
      topic: invalidationTopic(path.name),
      keys,
      gone: missed.some(({ isGone }) => isGone),
    });
  }
}
