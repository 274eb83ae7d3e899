import { Inject, Injectable, Optional } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { Feed } from '../freshness/feed.js';
import { Switches } from '../freshness/switches.js';
import type { BatchLimits } from '../guards/batcher.js';
import { Bulkhead } from '../guards/bulkhead.js';
import { ExistenceFilters } from '../guards/existence-filter.js';
import { Jitter } from '../guards/jitter.js';
import { type Keys, keysOf } from '../guards/key-check.js';
import { Lease } from '../guards/lease.js';
import { SingleFlight } from '../guards/single-flight.js';
import { Settings } from '../settings.js';
import { MemoryStore } from '../stores/memory.js';
import { Records } from '../stores/records.js';
import { RedisStore } from '../stores/redis.js';
import { keysOfJoin, projection } from '../tables/watched-keys.js';
import { Clock } from '../time/clock.js';
import { EntryReads } from './basis.js';
import { invalidationTopic } from './cache.js';
import { CheckedLoader } from './checked-loader.js';
import { Codecs, type ValueCodec } from './codec.js';
import type { Definition } from './definition.js';
import { EntryMaker } from './entry-maker.js';
import { Filler } from './fill.js';
import { type Declared, Judge } from './judge.js';
import { Lifetime } from './lifetime.js';
import { LoadInspector } from './loader-call.js';
import type { Loader } from './loader.js';
import { MemoryTier } from './memory-tier.js';
import { EventPolicy, ExactPolicy, type PolicyParts, type ReadPolicy, TtlPolicy } from './policies.js';
import { ReadPath } from './read-path.js';
import { RECORD_LAYOUT } from './record.js';
import { RedisTier, type Sealing } from './redis-tier.js';
import { releaseFingerprint } from './release.js';
import { SourceLoader } from './source-loader.js';
import { StaleAnswers } from './stale-answers.js';
import { VersionedLoader, VersionPolicy } from './version-policy.js';

export interface AssembleOptions {
  /** Default: by the definition's `key`. */
  readonly keys?: Keys;
  /** Default: by the definition's `classes`. */
  readonly codec?: ValueCodec;
  /** For records on their way to Redis and back. */
  readonly sealing?: Sealing;
  /** The code that makes the values, as text. Default: that of the loader's methods. */
  readonly code?: string;
  /** Whether every key that exists has a row in the first watched table, so that the rest can be refused. */
  readonly hasRowForEachKey?: boolean;
}

/** Builds a cache's read path out of the guards and stores that all caches share. */
@Injectable()
export class Assembler {
  constructor(
    private readonly memoryStore: MemoryStore,
    private readonly filters: ExistenceFilters,
    private readonly singleFlight: SingleFlight,
    private readonly redisStore: RedisStore,
    private readonly records: Records,
    private readonly switches: Switches,
    private readonly lease: Lease,
    private readonly bulkhead: Bulkhead,
    private readonly jitter: Jitter,
    private readonly feed: Feed,
    private readonly entryReads: EntryReads,
    private readonly codecs: Codecs,
    private readonly settings: Settings,
    private readonly clock: Clock,
    @Optional() @Inject(LoadInspector) private readonly inspector?: LoadInspector,
  ) {}

  assemble(definition: Definition, loader: Loader, options: AssembleOptions = {}): ReadPath {
    const { records, lease, singleFlight, entryReads, inspector, feed, settings, clock } = this;
    const { name, shared: isShared } = definition;
    const {
      keys = keysOf(definition.key),
      codec = this.codecs.for(definition.classes),
      code = loader.load.toString() + loader.versions.toString(),
      sealing,
    } = options;
    const namespace = `${name}:${shapeOf(definition, code, settings.redis !== undefined)}`;
    const config = { codec, lifetime: new Lifetime(definition, this.jitter) };
    const limits = this.limitsFor(definition, keys);
    const common = { definition, switch: this.switches.of(name), feed, settings, clock };

    const judge = new Judge(this.declaredBy(definition), feed, clock);
    const memory = new MemoryTier(name, this.memoryStore, feed, clock, definition.pinned);
    const redis = new RedisTier({
      namespace,
      isShared,
      sealing,
      config,
      redis: this.redisStore,
      records,
      clock,
    });
    const maker = new EntryMaker(config, isShared, common.switch, judge);
    const Checked = definition.policy === 'version' ? VersionedLoader : CheckedLoader;
    const checked = new Checked(definition, loader, keys, definition.joins.map(keysOfJoin));
    const source = new SourceLoader({ ...common, loader: checked, maker, limits, inspector });
    const filler = new Filler({ memory, redis, source, judge, limits, lease, singleFlight, clock });
    const stale = new StaleAnswers({ ...common, memory, redis, judge });
    const policy = policyFor(definition, { ...common, filler, judge, stale }, source, limits);
    const excludes = this.filterFor(definition, options.hasRowForEachKey);
    const parts = { keys, policy, judge, memory, redis, filler, source, maker, stale, excludes, entryReads };
    return new ReadPath({ ...common, ...parts });
  }

  private limitsFor(
    { name, timeout, concurrency, guards, batchSize, batchBy }: Definition,
    keys: Keys,
  ): BatchLimits {
    const { bulkhead, clock, settings } = this;
    return {
      bulkhead,
      clock,
      source: bulkhead.source(name, timeout),
      concurrency: concurrency ?? settings.database.concurrency,
      queue: guards.queue ?? Infinity,
      maxSize: () => batchSize,
      groupOf:
        batchBy === undefined ? undefined : (id): unknown => Reflect.get(keys.toKey(id) as object, batchBy),
    };
  }

  private declaredBy({ name, key, watches, triggered }: Definition): Declared {
    const invalidations = invalidationTopic(name);
    const keyed = [
      { topic: invalidations, keyOf: (id: string) => id },
      ...watches
        .filter((watch) => triggered.includes(watch))
        .map((watch) => ({ topic: watch.name, keyOf: projection(name, key, watch) })),
    ];
    return {
      topics: [invalidations, ...triggered].map((subject) => this.feed.topic(subject)),
      dependenciesOf: (id) => keyed.map(({ topic, keyOf }) => ({ topic, values: [keyOf(id)] })),
    };
  }

  private filterFor({ name, key, policy, guards, watches: [watch] }: Definition, hasRowForEachKey = false) {
    const isWanted = guards.existenceFilter ?? (policy === 'event' && hasRowForEachKey);
    if (!isWanted || !watch) return undefined;
    const filter = this.filters.for(watch);
    const keyOf = projection(name, key, watch);
    return (id: string) => filter.excludes(keyOf(id));
  }
}

function policyFor(
  { policy, maxStaleness }: Definition,
  parts: PolicyParts,
  source: SourceLoader,
  limits: BatchLimits,
): ReadPolicy {
  if (policy === 'version') return new VersionPolicy(parts, source, limits);
  if (policy === 'ttl') return new TtlPolicy(parts);
  return maxStaleness === 0 ? new ExactPolicy(parts) : new EventPolicy(parts);
}

/** Releases whose values or dependencies could differ keep apart in Redis. */
function shapeOf(
  { shape, relations, key, policy, watches, joins }: Definition,
  code: string,
  hasRedis: boolean,
): string {
  const tables = [...watches, ...joins].map(({ name, layout }) => [name, layout]);
  const described = JSON.stringify([
    RECORD_LAYOUT,
    shape ?? (hasRedis && releaseFingerprint()),
    relations,
    key,
    policy,
    tables,
    code,
  ]);
  return createHash('sha256').update(described).digest('hex').slice(0, 12);
}
