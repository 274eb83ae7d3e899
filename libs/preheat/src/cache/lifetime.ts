import type { Jitter } from '../guards/jitter.js';
import type { Definition } from './definition.js';
import type { Entry } from './entry.js';

const LATE_IN_LIFE = 0.8;
/** Long enough for those who wait on a lease, and too short for a flood of absent keys to fill Redis. */
const ABSENCE_IN_REDIS = 2_000;
/** Even pinned records expire, or each release with a new shape would leave its own behind for good. */
const LONGEST_IN_REDIS = 7 * 24 * 3_600_000;

/**
 * When one cache's entries are renewed, and when they end.
 *
 * Where triggers vouch for an entry, expiry is logical: past its life it is still served while one
 * load renews it. Elsewhere age is all that bounds its staleness, so there expiry is hard.
 */
export class Lifetime {
  private readonly isLogical: boolean;
  private readonly graceInRedis: number;

  constructor(
    private readonly definition: Definition,
    private readonly jitter: Jitter,
  ) {
    const { triggered, ttl, refresh } = definition;
    this.isLogical = triggered.length > 0;
    this.graceInRedis = Math.max(ttl, ...(refresh.tiers ?? []).map((tier) => tier.every * 2));
  }

  renewAt(loadedAt: number, isAbsent: boolean): number {
    const { ttl, guards } = this.definition;
    return loadedAt + this.jitter.shorten(isAbsent ? Math.min(guards.absenceTtl, ttl) : ttl, guards.jitter);
  }

  /** Goes by the entry's own times, so that one adopted from Redis gains no extra life. */
  schedule(entry: Entry, pinnedUntil: number): Entry {
    const { loadedAt, renewAt, expiresAt, isAbsent } = entry;
    const { pinned, refresh } = this.definition;
    entry.pinnedUntil = pinned ? Infinity : pinnedUntil;
    if (isAbsent) {
      entry.endsAt = Math.min(renewAt, expiresAt);
    } else {
      const dueAt = refresh.onHit ? loadedAt + (renewAt - loadedAt) * LATE_IN_LIFE : renewAt;
      entry.dueAt = Math.max(dueAt, entry.pinnedUntil);
      entry.endsAt = this.isLogical ? expiresAt : Math.min(Math.max(renewAt, entry.pinnedUntil), expiresAt);
    }
    return entry;
  }

  lifeInRedis(entry: Entry, now: number): number {
    if (entry.isAbsent) return ABSENCE_IN_REDIS;
    const usefulUntil = Math.max(entry.renewAt + (this.isLogical ? this.graceInRedis : 0), entry.pinnedUntil);
    return Math.min(usefulUntil - now, entry.endsAt - now, LONGEST_IN_REDIS);
  }
}
