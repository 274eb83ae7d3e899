import { Inject, Injectable, Optional } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { Feed } from '../freshness/feed.js';
import { Bulkhead } from '../guards/bulkhead.js';
import { ExistenceFilters } from '../guards/existence-filter.js';
import { Jitter } from '../guards/jitter.js';
import { type Keys, keysOf } from '../guards/key-check.js';
import { Lease } from '../guards/lease.js';
import { SingleFlight } from '../guards/single-flight.js';
import { Settings } from '../settings.js';
import { BulkReads } from '../stores/bulk-reads.js';
import { MemoryStore } from '../stores/memory.js';
import { Records } from '../stores/records.js';
import { RedisStore } from '../stores/redis.js';
import { Clock } from '../time/clock.js';
import { EntryReads } from './basis.js';
import { invalidationTopic } from './cache.js';
import { Changes } from './changes.js';
import { CheckedLoader } from './checked-loader.js';
import { type ValueCodec, Codecs } from './codec.js';
import type { Definition } from './definition.js';
import { type Batching, Filler } from './fill.js';
import { Lifetime } from './lifetime.js';
import { LoadInspector } from './loader-call.js';
import type { Loader } from './loader.js';
import { MemoryTier } from './memory-tier.js';
import { ReadPath } from './read-path.js';
import { RECORD_LAYOUT } from './record.js';
import { RedisTier, type Sealing } from './redis-tier.js';
import { releaseFingerprint } from './release.js';
import { SourceLoader } from './source-loader.js';
import { VersionCheck } from './version-check.js';
import { keysOfJoin, projection } from '../tables/watched-keys.js';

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
  private readonly changesByNamespace = new Map<string, Changes>();

  constructor(
    private readonly memoryStore: MemoryStore,
    private readonly filters: ExistenceFilters,
    private readonly singleFlight: SingleFlight,
    private readonly redisStore: RedisStore,
    private readonly records: Records,
    private readonly bulkReads: BulkReads,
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
    const { records, lease, singleFlight, bulkhead, inspector, feed, settings, clock } = this;
    const {
      keys = keysOf(definition.key),
      codec = this.codecs.for(definition.classes),
      code = loader.load.toString() + loader.versions.toString(),
    } = options;
    const namespace = `${definition.name}:${shapeOf(definition, code, settings.redis !== undefined)}`;
    const changes = this.changesFor(definition);
    this.changesByNamespace.set(namespace, changes);

    const lifetime = new Lifetime(definition, this.jitter);
    const batching = this.batchingFor(definition, keys);
    const memory = new MemoryTier(
      definition.name,
      this.memoryStore,
      { codec, lifetime },
      feed,
      clock,
      definition.pinned,
    );
    const redis = new RedisTier({
      sealing: options.sealing,
      namespace,
      isShared: definition.shared,
      codec,
      lifetime,
      redis: this.redisStore,
      records,
      bulkReads: this.bulkReads,
      clock,
    });
    const joinKeys = definition.joins.map(keysOfJoin);
    const source = new SourceLoader({
      definition,
      loader: new CheckedLoader(definition, loader, keys, joinKeys),
      codec,
      lifetime,
      feed,
      bulkhead,
      source: batching.source,
      inspector,
      clock,
    });
    return new ReadPath(
      definition,
      namespace,
      keys,
      memory,
      redis,
      source,
      new Filler({ memory, redis, source, changes, batching, lease, singleFlight, feed, clock }),
      changes,
      this.filterFor(definition, options.hasRowForEachKey),
      definition.policy === 'version' ? new VersionCheck(source, batching) : undefined,
      this.entryReads,
      feed,
      settings,
      clock,
    );
  }

  private batchingFor(
    { name, timeout, concurrency, guards, batchSize, batchBy }: Definition,
    keys: Keys,
  ): Batching {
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

  private changesFor({ name, key, policy, watches, joins }: Definition): Changes {
    const { feed, changesByNamespace } = this;
    const invalidations = { topic: feed.topic(invalidationTopic(name)), keyOf: (id: string) => id };
    if (policy !== 'event') return new Changes(feed, [invalidations], [], changesByNamespace);
    const keyed = watches.map((watch) => ({ topic: feed.topic(watch), keyOf: projection(name, key, watch) }));
    const joined = joins.map((join) => feed.topic(join));
    return new Changes(feed, [invalidations, ...keyed], joined, changesByNamespace);
  }

  private filterFor({ name, key, policy, guards, watches: [watch] }: Definition, hasRowForEachKey = false) {
    const isWanted = guards.existenceFilter ?? (policy === 'event' && hasRowForEachKey);
    if (!isWanted || !watch) return undefined;
    const filter = this.filters.for(watch);
    const keyOf = projection(name, key, watch);
    return (id: string) => filter.excludes(keyOf(id));
  }
}

/** Releases whose values or links could differ keep apart in Redis. */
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
