import { Injectable } from '@nestjs/common';
import type { ReadPath } from '../../cache/read-path.js';
import { Feed } from '../../freshness/feed.js';
import { Switches } from '../../freshness/switches.js';
import { tableLabel } from '../../freshness/watch.js';
import { Bulkhead } from '../../guards/bulkhead.js';
import { ExistenceFilters } from '../../guards/existence-filter.js';
import { Lease } from '../../guards/lease.js';
import { SingleFlight } from '../../guards/single-flight.js';
import { PreheatHealthIndicator } from '../health/health-indicator.js';
import { countsOf, type Progress, Readiness } from '../../warmup/readiness.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { QUERIES } from '../../queries/replay.js';
import { Savings } from '../../queries/savings.js';
import { Audit } from '../../refresh/audit.js';
import { Refresher } from '../../refresh/refresher.js';
import { Settings } from '../../settings.js';
import { MemoryStore } from '../../stores/memory.js';
import { Postgres } from '../../postgres/postgres.js';
import { RedisStore } from '../../stores/redis.js';

/** One instance at one moment, as plain data. Counts run from its start; times are in milliseconds. */
export type Readings = ReturnType<Instruments['read']>;
export type CacheReadings = Readings['caches'][number];

/** Reads the counters that the providers keep anyway, so watching the caches costs a hit nothing. */
@Injectable()
export class Instruments {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly readiness: Readiness,
    private readonly health: PreheatHealthIndicator,
    private readonly feed: Feed,
    private readonly memory: MemoryStore,
    private readonly redis: RedisStore,
    private readonly postgres: Postgres,
    private readonly bulkhead: Bulkhead,
    private readonly filters: ExistenceFilters,
    private readonly singleFlight: SingleFlight,
    private readonly lease: Lease,
    private readonly refresher: Refresher,
    private readonly audit: Audit,
    private readonly switches: Switches,
    private readonly savings: Savings,
    private readonly settings: Settings,
  ) {}

  read() {
    const { feed, memory, redis, bulkhead, settings } = this;
    return {
      /** False under `enabled: false`. */
      isEnabled: settings.enabled,
      isReady: this.readiness.isReady,
      /** Why the instance is degraded, if it is. */
      troubles: this.health.reasons(),
      /** Why the last attempt at the blocking warm-up failed, in the error's own words. */
      warmupFailure: this.readiness.failure,
      /** The names of the caches that are switched off, with `*` for all. */
      switchedOff: this.switches.off,
      caches: this.registry.paths.map((path) => this.readCache(path)),
      refreshes: this.refresher.counts.map((counts) => ({ ...counts })),
      feed: {
        ...feed.counts,
        isUp: feed.failure === undefined,
        isIdle: feed.isIdle,
        lag: feed.isAsleep ? 0 : feed.lag,
        maxStaleness: settings.maxStaleness,
        missingTriggers: feed.unreported.length,
      },
      memory: {
        bytes: memory.bytes,
        pinnedBytes: memory.pinnedBytes,
        pinnableBytes: memory.pinnableBytes,
        capacity: memory.capacity,
        evictions: memory.evictions,
      },
      redis: { state: redis.state, failures: redis.failures },
      /** Sent to Postgres, apart from the feed's polls. */
      statements: this.postgres.connector.statements,
      breakers: { postgres: this.postgres.breaker.isOpen, redis: redis.breaker.isOpen },
      bulkhead: {
        ...bulkhead.counts,
        inFlight: bulkhead.inFlight,
        queuedKeys: bulkhead.queuedKeys,
        concurrency: settings.database.concurrency,
      },
      singleFlight: { ...this.singleFlight.counts },
      lease: { ...this.lease.counts },
      filters: this.filters.all.map(({ watch, isBuilt, bytes }) => ({
        trigger: watch.name,
        table: tableLabel(watch.table),
        isBuilt,
        bytes,
      })),
    };
  }

  private readCache({ name, counts, definition, memory, redis, source }: ReadPath) {
    const { blocking, background, coverage } = this.readiness.caches[name] ?? {};
    return {
      name,
      policy: definition.policy,
      /** Whether `SaleWarmup` can keep its keys. */
      takesSales: definition.policy !== 'ttl' && !definition.isMethod,
      isOff: this.switches.isOff(name),
      /** The fields of a composite key. */
      keyFields: typeof definition.key === 'string' ? [] : Object.keys(definition.key),
      tiers: definition.refresh.tiers ?? [],
      isFailing: this.bulkhead.failingSources.includes(name),
      entries: memory.count,
      reads: definition.isMethod ? this.callsOf(name, counts.redis) : { ...counts, bypassed: 0 },
      origin: { ...source.counts },
      corruptRecords: redis.counts.corrupt,
      missedChanges: this.audit.missedChanges.get(name) ?? 0,
      warmups: [...progressOf('blocking', blocking), ...progressOf('background', background)],
      coverage,
    };
  }

  /** Of cached queries or a method, whose entries see only some of the calls. While observing, no statement is spared. */
  private callsOf(name: string, fromRedis: number) {
    const { hits, misses, bypasses } = name === QUERIES ? this.savings.total : this.savings.ofMethod(name);
    const none = { memory: 0, redis: 0, database: 0, stale: 0, filtered: 0, unavailable: 0 };
    if (this.settings.queries?.isObserving) return { ...none, bypassed: hits + misses + bypasses };
    const redis = Math.min(fromRedis, hits);
    return { ...none, memory: hits - redis, redis, database: misses, bypassed: bypasses };
  }
}

const progressOf = (phase: 'blocking' | 'background', progress: Progress | undefined) =>
  progress ? [{ phase, ...countsOf(progress), held: progress.held }] : [];
