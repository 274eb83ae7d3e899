import type { Jitter } from '../guards/jitter.js';
import type { Definition } from './definition.js';

const LATE_IN_LIFE = 0.8;
/** Long enough for those who wait on a lease, and too short for a flood of absent keys to fill Redis. */
const ABSENCE_IN_REDIS = 2_000;
/** Even pinned records expire, or each release with a new shape would leave its own behind for good. */
const LONGEST_IN_REDIS = 7 * 24 * 3_600_000;

/** What an entry's life follows from. */
interface Times {
  readonly isAbsent: boolean;
  readonly hasSuccessor: boolean;
  readonly loadedAt: number;
  readonly renewAt: number;
  readonly lastExpiresAt: number;
  readonly pinnedUntil: number;
  readonly sharedPin: number;
}

/**
 * When one cache's entries are renewed, and when they end.
 *
 * An entry that triggers vouch for is served for a second life, while one load renews it.
 * Elsewhere age is all that bounds its staleness, so there it ends with its first.
 */
export class Lifetime {
  private readonly isWatched: boolean;

  constructor(
    private readonly definition: Definition,
    private readonly jitter: Jitter,
  ) {
    this.isWatched = definition.triggered.length > 0;
  }

  renewAt(loadedAt: number, isAbsent: boolean): number {
    const { ttl, guards } = this.definition;
    return loadedAt + this.jitter.shorten(isAbsent ? Math.min(guards.absenceTtl, ttl) : ttl, guards.jitter);
  }

  /** The pin that an entry has when it is asked to stay until then. */
  pinFor(until: number): number {
    return this.definition.pinned ? Infinity : until;
  }

  /** Both go by the entry's own times, so that one adopted from Redis gains no extra life. */
  dueAt({ isAbsent, loadedAt, renewAt, pinnedUntil }: Times): number {
    if (isAbsent) return Infinity;
    const early = this.definition.refresh.onHit ? (renewAt - loadedAt) * (1 - LATE_IN_LIFE) : 0;
    return Math.max(renewAt - early, pinnedUntil);
  }

  endsAt(entry: Times): number {
    const { renewAt, pinnedUntil } = entry;
    if (entry.isAbsent) return renewAt;
    if (!this.isWatched) return Math.max(renewAt, pinnedUntil);
    return Math.max(renewAt + (renewAt - entry.loadedAt), entry.sharedPin, pinnedUntil);
  }

  lifeInRedis(entry: Times, now: number): number {
    if (entry.isAbsent && !entry.hasSuccessor) return ABSENCE_IN_REDIS;
    return Math.min(this.endsAt(entry) - now, entry.lastExpiresAt - now, LONGEST_IN_REDIS);
  }
}
