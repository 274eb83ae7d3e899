import { UnavailableError } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { Settings } from '../settings.js';
import type { Clock } from '../time/clock.js';
import type { Changes } from './changes.js';
import { Entry } from './entry.js';
import type { MemoryTier } from './memory-tier.js';
import type { RedisTier } from './redis-tier.js';
import type { Found, Outcome } from './request.js';
import { Failure } from './source-loader.js';

interface Parts {
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly changes: Changes;
  /** As of the feed's last poll. */
  readonly isUsable: (entry: Entry, now?: number) => boolean;
  readonly feed: Feed;
  readonly settings: Settings;
  readonly clock: Clock;
}

export const isUnavailable = (outcome: Outcome | undefined) =>
  outcome instanceof Failure && outcome.error instanceof UnavailableError;

/** What one cache may still serve, marked stale, while Postgres is out of reach. */
export class StaleAnswers {
  constructor(private readonly parts: Parts) {}

  /** The entry in memory, if it was good when the feed was last heard. */
  ifUsable(id: string): Found | undefined {
    const entry = this.parts.memory.get(id);
    return entry && this.parts.isUsable(entry) ? this.asStale(entry) : undefined;
  }

  /** Puts the last known value, from memory or else from Redis, in the place of each outage. */
  async fillIn(ids: readonly string[], outcomes: Outcome[]): Promise<void> {
    const { memory, redis } = this.parts;
    const notHeld = ids.filter((id, at) => isUnavailable(outcomes[at]) && !memory.get(id));
    const lookups = await redis.read(notHeld, 'live');
    const inRedis = new Map(notHeld.map((id, at) => [id, lookups[at]]));
    ids.forEach((id, at) => {
      const entry = isUnavailable(outcomes[at]) && (memory.get(id) ?? inRedis.get(id));
      if (entry instanceof Entry) outcomes[at] = this.asStale(entry) ?? (outcomes[at] as Outcome);
    });
  }

  /** An absence has no way to say that it is stale, and what is gone must stay gone. */
  private asStale(entry: Entry): Found | undefined {
    const { changes, isUsable, feed, settings, clock } = this.parts;
    if (entry.isAbsent || changes.isGone(entry) || changes.mayBeOfAnotherSchema(entry)) return undefined;
    const now = clock.now();
    const staleFor = Math.min(now - entry.loadedAt, isUsable(entry, now) ? feed.lag : Infinity);
    return staleFor <= settings.maxStaleIfError ? { source: 'stale', entry } : undefined;
  }
}
