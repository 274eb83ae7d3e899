import type { CacheReadings, Readings } from './instruments.js';

export type Series = readonly [labels: Record<string, string>, value: number | boolean];

/** A name that ends in `_total` is a counter's. Labels come from the set-up, and never from a key. */
export type Metric<From = Readings> = readonly [name: string, help: string, read: (from: From) => Series[]];

const single =
  (read: (readings: Readings) => number | boolean) =>
  (readings: Readings): Series[] => [[{}, read(readings)]];

const byCache =
  (read: (cache: CacheReadings) => number | undefined) =>
  ({ caches }: Readings): Series[] =>
    caches.flatMap((cache) => {
      const value = read(cache);
      return value === undefined ? [] : [[{ cache: cache.name }, value]];
    });

const spread = (label: string, values: Record<string, number | boolean>, common = {}): Series[] =>
  Object.entries(values).map(([name, value]) => [{ ...common, [label]: name }, value]);

const reads = ({ caches }: Readings) =>
  caches.flatMap((cache) => spread('result', cache.reads, { cache: cache.name }));

const warmupKeys = ({ caches }: Readings) =>
  caches.flatMap(({ name, warmups }) =>
    warmups.flatMap(({ phase, total, warmed, missing, failed }) => {
      const pending = total - warmed - missing - failed;
      return spread('state', { warmed, missing, failed, pending }, { cache: name, phase });
    }),
  );

const refreshedKeys = ({ refreshes }: Readings) =>
  refreshes.flatMap(({ cache, strategy, refreshed, failed }) =>
    spread('result', { refreshed, failed }, { cache, strategy }),
  );

const byFilter =
  (field: 'isBuilt' | 'bytes') =>
  ({ filters }: Readings): Series[] =>
    filters.map((filter) => [{ table: filter.table, trigger: filter.trigger }, filter[field]]);

const redisUp = ({ redis }: Readings): Series[] =>
  redis.state === 'off' ? [] : [[{}, redis.state === 'up']];

// prettier-ignore
export const METRICS: readonly Metric[] = [
  ['ready', 'Whether the blocking warm-up has ended.', single((r) => r.isReady)],
  ['degraded', 'Whether the health check says degraded.', single((r) => r.troubles.length > 0)],
  ['switched_off', 'Whether an operator has switched the cache off.', byCache((c) => Number(c.isOff))],

  ['reads_total', 'Reads of a key, by what answered them.', reads],
  ['loads_total', 'Calls of the loader.', byCache((c) => c.origin.loads)],
  ['loaded_keys_total', 'Keys given to the loader.', byCache((c) => c.origin.rows)],
  ['load_failures_total', 'Calls of the loader that failed.', byCache((c) => c.origin.failures)],
  ['uncached_total', 'Calls whose result was not cached: it could not be kept fresh, or a cached method threw.', byCache((c) => c.origin.uncached)],
  ['version_checks_total', 'Batched version lookups.', byCache((c) => c.origin.versionChecks)],

  ['warmup_keys', 'Keys of the latest warm-up of each phase.', warmupKeys],
  ['coverage_ratio', 'Share of recent reads that went to keys now in memory. Absent until there is traffic.', byCache((c) => c.coverage)],
  ['refreshed_keys_total', 'Keys handled by the refresh jobs.', refreshedKeys],
  ['missed_changes_total', 'Changes that a refresh found and no trigger announced. Should stay 0.', byCache((c) => c.missedChanges)],

  ['feed_up', 'Whether the last poll of the change log succeeded.', single((r) => r.feed.isUp)],
  ['feed_lag_seconds', 'Time since the last successful poll began. Up to 1 when idle.', single((r) => r.feed.lag / 1_000)],
  ['feed_polls_total', 'Successful polls of the change log.', single((r) => r.feed.polls)],
  ['feed_changes_total', 'Changes that the feed has brought.', single((r) => r.feed.changes)],
  ['feed_restarts_total', 'Times that Postgres was restarted or replaced, or the instance fell behind the pruning of the log.', single((r) => r.feed.restarts)],
  ['missing_triggers', 'Triggers that are missing or disabled.', single((r) => r.feed.missingTriggers)],

  ['memory_entries', 'Entries in memory, absences included.', byCache((c) => c.entries)],
  ['memory_bytes', 'Memory that the caches hold.', single((r) => r.memory.bytes)],
  ['memory_pinned_bytes', 'Memory that pinned entries hold.', single((r) => r.memory.pinnedBytes)],
  ['memory_capacity_bytes', 'The cap on that memory.', single((r) => r.memory.capacity)],
  ['memory_evictions_total', 'Entries dropped to make room.', single((r) => r.memory.evictions)],

  ['redis_up', 'Whether Redis is in reach. Absent without Redis.', redisUp],
  ['redis_failures_total', 'Calls to Redis that failed or timed out.', single((r) => r.redis.failures)],
  ['redis_corrupt_records_total', 'Records discarded for a bad checksum.', byCache((c) => c.corruptRecords)],

  ['breaker_open', 'Whether calls to a store are cut off.', (r) => spread('store', r.breakers)],
  ['bulkhead_queries_total', 'Queries let through to Postgres, without the polls of the change log.', single((r) => r.bulkhead.queries)],
  ['bulkhead_refusals_total', 'Reads and batches turned away.', single((r) => r.bulkhead.refusals)],
  ['bulkhead_in_flight', 'Queries in flight.', single((r) => r.bulkhead.inFlight)],
  ['bulkhead_capacity', 'The most queries allowed in flight.', single((r) => r.bulkhead.concurrency)],
  ['bulkhead_queued_keys', 'Keys of live reads that wait for a query.', single((r) => r.bulkhead.queuedKeys)],
  ['single_flight_joins_total', 'Reads that shared a load already running.', single((r) => r.singleFlight.joined)],
  ['lease_waits_total', 'Keys that waited for a load by another instance.', single((r) => r.lease.waits)],
  ['lease_takeovers_total', 'Keys that waited for another instance in vain, and were then loaded here.', single((r) => r.lease.takeovers)],
  ['filter_built', 'Whether an existence filter is in use.', byFilter('isBuilt')],
  ['filter_bytes', 'The size of an existence filter.', byFilter('bytes')],
];
