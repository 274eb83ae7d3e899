import { Injectable } from '@nestjs/common';
import type { ReadPath } from './cache/read-path.js';
import { restamp } from './cache/warm.js';
import { Feed } from './freshness/feed.js';
import { ExistenceFilters } from './guards/existence-filter.js';
import { Readiness } from './warmup/readiness.js';
import { CacheRegistry } from './nest/cache-registry.js';
import { Schedule } from './nest/schedule.js';
import { Settings } from './settings.js';
import { Postgres } from './postgres/postgres.js';
import { RedisStore } from './stores/redis.js';
import { Clock } from './time/clock.js';
import { Ranking } from './warmup/ranking.js';

const CHECK_PERIOD = 1_000;
const SWEEP_PERIOD = 15_000;
const LONGEST_MEMORY = 86_400_000;
const LONGEST_TIDY_PERIOD = 5_000;
const LONGEST_RESTAMP_PERIOD = 60_000;
const RESTAMPS_PER_STEP = 2_000;

/** The chores that keep entries trustworthy and stores small. None of them loads a value. */
@Injectable()
export class Maintenance {
  private readonly restampedAt = new Map<ReadPath, number>();

  constructor(
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly filters: ExistenceFilters,
    private readonly feed: Feed,
    private readonly redis: RedisStore,
    private readonly postgres: Postgres,
    private readonly readiness: Readiness,
    private readonly schedule: Schedule,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  start(): void {
    const { schedule, settings, redis } = this;
    const { retention } = settings.feed;
    schedule.every('log pruning', Math.min(retention / 10, LONGEST_TIDY_PERIOD), (signal) =>
      this.feed.tidyLog(signal),
    );
    schedule.every('Redis probe', CHECK_PERIOD, () => redis.probe(), { usesPostgres: false });
    schedule.every(
      'Postgres probe',
      CHECK_PERIOD,
      async () => this.postgres.breaker.isOpen && this.postgres.query('SELECT'),
    );

    const buildFilters = (signal: AbortSignal) => this.filters.maintain(signal);
    void this.readiness.whenReady.then(() => schedule.run('existence filters', buildFilters));
    schedule.every(
      'existence filters',
      CHECK_PERIOD,
      async (signal) => this.readiness.isReady && buildFilters(signal),
    );

    // A record stays in Redis for twice its ttl, and is judged against what the feed remembers.
    const lives = this.registry.paths.map(({ definition }) => definition.ttl * 2);
    const longestLife = Math.min(Math.max(retention, ...lives), LONGEST_MEMORY);
    schedule.every('release of old changes', SWEEP_PERIOD, async () => this.feed.releaseMemory(longestLife));

    const restampPeriod = Math.min(retention / 3, LONGEST_RESTAMP_PERIOD);
    for (const path of this.registry.paths) {
      schedule.every(`sweep of ${path.name}`, SWEEP_PERIOD, () => this.sweep(path));
      schedule.every(`restamp of ${path.name}`, restampPeriod, async (signal) => {
        if (await redis.takeTurn(`restamp:${path.name}`, restampPeriod * 0.9))
          await this.restamp(path, signal);
      });
    }
  }

  /**
   * Checking a valid entry raises its stamp. The feed remembers only recent changes exactly, so an entry that nobody
   * reads would otherwise come to count as changed. This also ends the pins that have run out.
   */
  sweep({ memory, judge }: ReadPath): Promise<void> {
    const now = this.clock.now();
    return memory.visit((entry) => {
      judge.isUnchanged(entry);
      if (entry.pinnedUntil > 0 && entry.pinnedUntil <= now) memory.pin(entry, 0);
    });
  }

  /** Keeps the hot and the pinned entries in Redis usable by instances that have yet to start. */
  async restamp(path: ReadPath, signal: AbortSignal): Promise<void> {
    if (this.restampedAt.get(path) === this.feed.counts.changes) return;
    this.restampedAt.set(path, this.feed.counts.changes);
    const wanted = new Set(await this.ranking.top(path, this.ranking.depthOf(path)));
    for (const entry of path.memory.values()) if (entry.pinnedUntil > 0) wanted.add(entry.id);
    const ids = [...wanted];
    for (let at = 0; at < ids.length; at += RESTAMPS_PER_STEP) {
      if (signal.aborted || !this.redis.isWorthTrying) return;
      await restamp(path, ids.slice(at, at + RESTAMPS_PER_STEP));
    }
  }
}
