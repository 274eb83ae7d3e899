import type { Explanation, Finding, Status } from 'nestjs-preheat';
import { z } from 'zod';

/** The answers of the library's admin routes, for OpenAPI. Their types keep them in step with the library. */

const counts = <Name extends string>(...names: Name[]) =>
  z.object(Object.fromEntries(names.map((name) => [name, z.number()])) as Record<Name, z.ZodNumber>);
const milliseconds = z.number().describe('Milliseconds.');
const texts = z.array(z.string());

const reads = counts('memory', 'redis', 'database', 'stale', 'filtered', 'bypassed', 'unavailable');
const feed = z.object({ isUp: z.boolean(), isIdle: z.boolean(), lag: milliseconds });

const cache = z.object({
  name: z.string(),
  policy: z.enum(['event', 'version', 'ttl']),
  isOff: z.boolean().describe('It is switched off, by itself or with all the others.'),
  takesSales: z.boolean(),
  keyFields: texts.describe('The fields of a composite key.'),
  tiers: z.array(z.object({ name: z.string(), size: z.int(), every: milliseconds })),
  isFailing: z.boolean().describe('Its loads keep failing or timing out.'),
  entries: z.int(),
  reads: reads.describe('By where the answer came from.'),
  origin: counts('loads', 'rows', 'failures', 'uncached', 'versionChecks'),
  corruptRecords: z.int(),
  missedChanges: z.int().describe('Outdated entries that the audit found.'),
  warmups: z.array(
    counts('total', 'warmed', 'missing', 'failed').extend({
      phase: z.enum(['blocking', 'background']),
      held: z.int().optional().describe('How many were in memory when it ended.'),
    }),
  ),
  coverage: z.number().optional(),
});

const instance = z.object({
  id: z.string(),
  name: z.string().describe('Host name and process id.'),
  uptime: milliseconds,
  isReady: z.boolean(),
  troubles: texts,
  feed,
  readsPerSecond: z.number(),
  readsByCache: z.record(z.string(), reads).describe('Reads a second.'),
  entries: z.int(),
  memoryBytes: z.int(),
  pinnableBytes: z.int().optional().describe('The most memory that sales may take.'),
});

const sample = reads.extend({
  at: z.int().describe('Seconds since 1970, by Postgres’s clock.'),
  ...counts('queries', 'otherQueries').shape,
  lag: milliseconds.optional(),
});

const hotKey = z.object({
  cache: z.string(),
  key: z.string(),
  reads: z.number().describe('Across the fleet, in the cache’s window.'),
  isHot: z.boolean(),
  tier: z.string().optional(),
});

/** A reading that is `undefined` is left out of the JSON. */
type Sent<Value> = Value extends readonly (infer Item)[]
  ? Sent<Item>[]
  : { [Key in keyof Value as undefined extends Value[Key] ? never : Key]: Sent<Value[Key]> };

export const statusSchema: z.ZodType<Sent<Status>> = z.object({
  instance: z.string().describe('The id of the instance that answers. Counts run from its start.'),
  isEnabled: z.boolean(),
  isReady: z.boolean(),
  troubles: texts.describe('Why the instance is degraded, if it is.'),
  warmupFailure: z.string().optional().describe('Why the last attempt at the blocking warm-up failed.'),
  switchedOff: texts.describe('Names of caches. `*` stands for all.'),
  caches: z.array(cache),
  refreshes: z.array(
    counts('refreshed', 'failed').extend({
      cache: z.string(),
      strategy: z.enum(['cron', 'on-hit', 'tiers', 'bulk-change']),
    }),
  ),
  feed: feed.extend({
    ...counts('polls', 'changes', 'restarts', 'missingTriggers').shape,
    maxStaleness: milliseconds,
  }),
  memory: counts('bytes', 'pinnedBytes', 'pinnableBytes', 'capacity', 'evictions'),
  redis: z.object({ state: z.enum(['off', 'up', 'down']), failures: z.int() }),
  statements: z.int().describe('Sent to Postgres, apart from the feed’s polls.'),
  breakers: z.object({ postgres: z.boolean(), redis: z.boolean() }).describe('True while one is open.'),
  bulkhead: counts('queries', 'refusals', 'peakInFlight', 'inFlight', 'queuedKeys', 'concurrency'),
  singleFlight: counts('joined'),
  lease: counts('waits', 'takeovers'),
  filters: z.array(
    z.object({ trigger: z.string(), table: z.string(), isBuilt: z.boolean(), bytes: z.int() }),
  ),
  scope: z.enum(['fleet', 'instance']).describe('`instance` when there is no Redis to tell of the others.'),
  instances: z.array(instance),
  lostInstances: z.array(z.object({ name: z.string(), silentFor: milliseconds })),
  history: z.array(sample).describe('Each second of the last three minutes, oldest first.'),
  hotKeys: z.array(hotKey),
});

const finding: z.ZodType<Finding> = z.object({
  check: z.enum([
    'postgres',
    'triggers',
    'log',
    'feed',
    'redis',
    'eviction',
    'entries',
    'switches',
    'instances',
    'queries',
  ]),
  verdict: z.enum(['ok', 'skipped', 'warning', 'fault']),
  message: z.string(),
  fix: z.string().optional(),
  sql: z.string().optional().describe('Mends the fault.'),
});

export const switchSchema = z.object({ enabled: z.boolean() });
export const switchedOffSchema = z.object({ switchedOff: texts });

export const findingsSchema = z.object({ findings: z.array(finding) });

const held = z.object({
  verdict: z.enum(['valid', 'due', 'changed', 'expired', 'unverified', 'corrupt', 'none']),
  reason: z.string(),
  entry: z
    .object({
      isAbsence: z.boolean().describe('It remembers that the key does not exist.'),
      age: milliseconds,
      lifeLeft: milliseconds,
      isPinned: z.boolean(),
      dependsOn: texts.describe('The rows and tables whose changes void it.'),
    })
    .optional(),
});

export const explanationSchema: z.ZodType<Explanation> = z.object({
  instance: z.string(),
  cache: z.string(),
  key: z.string(),
  tier: z.string().optional(),
  isOff: z.boolean(),
  isFiltered: z.boolean().describe('The existence filter knows that there is no such row.'),
  memory: held,
  redis: held,
});
