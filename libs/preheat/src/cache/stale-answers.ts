import { UnavailableError } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { Switch } from '../freshness/switches.js';
import type { Settings } from '../settings.js';
import type { Clock } from '../time/clock.js';
import { Entry } from './entry.js';
import type { Judge } from './judge.js';
import type { MemoryTier } from './memory-tier.js';
import { Failure, type Found, type Outcome } from './outcome.js';
import type { RedisTier } from './redis-tier.js';

interface Parts {
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly judge: Judge;
  readonly switch: Switch;
  readonly feed: Feed;
  readonly settings: Settings;
  readonly clock: Clock;
}

export const isUnavailable = (outcome: Outcome | undefined) =>
  outcome instanceof Failure && outcome.error instanceof UnavailableError;

/** What one cache may still serve, marked stale, while Postgres is slow or out of reach. */
export class StaleAnswers {
  constructor(private readonly parts: Parts) {}

  /** An absence has no way to say that it is stale, and what is gone must stay gone. */
  allows(entry: Entry): boolean {
    const { judge, feed, settings, clock } = this.parts;
    if (entry.isAbsent || this.parts.switch.isOff) return false;
    if (judge.isUsable(entry) && feed.lag <= settings.maxStaleIfError) return true;
    return clock.now() - entry.loadedAt <= settings.maxStaleIfError && !judge.isGone(entry);
  }

  /** The entry in memory, if it was good when the feed was last heard. */
  ifUsable(id: string): Found | undefined {
    const entry = this.parts.memory.get(id);
    return entry && this.parts.judge.isUsable(entry) && this.allows(entry)
      ? { source: 'stale', entry }
      : undefined;
  }

  /** Puts the last known value, from memory or else from Redis, in the place of each outage. */
  async fillIn(ids: readonly string[], outcomes: Outcome[]): Promise<void> {
    const { memory, redis, judge } = this.parts;
    const notHeld = ids.filter((id, at) => isUnavailable(outcomes[at]) && !memory.get(id));
    const lookups = await redis.read(notHeld, 'live');
    const inRedis = new Map(notHeld.map((id, at) => [id, lookups[at]]));
    ids.forEach((id, at) => {
      const entry = isUnavailable(outcomes[at]) && (memory.get(id) ?? inRedis.get(id));
      if (entry instanceof Entry && !judge.mayBeOfAnotherSchema(entry) && this.allows(entry))
        outcomes[at] = { source: 'stale', entry };
    });
  }
}
