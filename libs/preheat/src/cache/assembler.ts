import { Injectable } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { SetupError } from '../errors.js';
import { ChangeLog } from '../freshness/change-log.js';
import { Feed } from '../freshness/feed.js';
import { Verdicts } from '../freshness/verdicts.js';
import { Bulkhead } from '../guards/bulkhead.js';
import { ExistenceFilters } from '../guards/existence-filter.js';
import { Jitter } from '../guards/jitter.js';
import { KeyCheck } from '../guards/key-check.js';
import { Lease } from '../guards/lease.js';
import { SingleFlight } from '../guards/single-flight.js';
import { Settings } from '../settings.js';
import { Database } from '../stores/database.js';
import { MemoryStore } from '../stores/memory.js';
import { Records } from '../stores/records.js';
import { RedisStore } from '../stores/redis.js';
import { Clock } from '../time/clock.js';
import { BIND, Cache, invalidationTopic } from './cache.js';
import { Codecs } from './codec.js';
import { type Definition, defineCache, isKeyedByPrimaryKey } from './definition.js';
import { EntityLoaders, RowKeys } from './entity-loader.js';
import type { Entry } from './entry.js';
import { Lifetime } from './lifetime.js';
import type { Loader } from './loader.js';
import { Origin } from './origin.js';
import { type Found, ReadPath } from './read-path.js';
import { SharedLevel } from './shared-level.js';
import { keysOfJoin, projection } from './watched-keys.js';

/** Raise it when the layout of a record changes. */
const RECORD_FORMAT = 1;

type AnyCache = Cache<unknown, unknown>;

/** Builds a cache's read path out of the guards and stores that all caches share. */
@Injectable()
export class Assembler {
  constructor(
    private readonly keyCheck: KeyCheck,
    private readonly memory: MemoryStore,
    private readonly filters: ExistenceFilters,
    private readonly singleFlight: SingleFlight,
    private readonly redis: RedisStore,
    private readonly records: Records,
    private readonly lease: Lease,
    private readonly bulkhead: Bulkhead,
    private readonly jitter: Jitter,
    private readonly feed: Feed,
    private readonly log: ChangeLog,
    private readonly database: Database,
    private readonly entityLoaders: EntityLoaders,
    private readonly codecs: Codecs,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  assemble(cache: AnyCache): ReadPath {
    const { redis, records, lease, bulkhead, feed, settings, clock } = this;
    const definition = defineCache(cache.constructor, this.database.dataSource, settings.caches);
    checkMethods(cache, definition);

    const keys = this.keyCheck.for(definition.key);
    const joinKeys = definition.joins.map((join) => keysOfJoin(join, this.keyCheck));
    const codec = this.codecs.for(definition.classes);
    const lifetime = new Lifetime(definition, this.jitter);
    const namespace = `${definition.name}:${shapeOf(cache, definition)}`;

    const path = new ReadPath({
      definition,
      keys,
      shelf: this.memory.shelf<Entry>(definition.name),
      excludes: this.filterFor(cache, definition),
      flights: this.singleFlight.forCache<Found>(),
      shared: new SharedLevel({ namespace, codec, lifetime, redis, records, lease, clock }),
      origin: new Origin({
        definition,
        loader: cache,
        keys,
        joinKeys,
        codec,
        lifetime,
        feed,
        bulkhead,
        clock,
      }),
      verdicts: this.verdictsFor(definition),
      lifetime,
      feed,
      settings,
      clock,
    });
    const [first] = definition.watches;
    const defaults =
      first && isKeyedByPrimaryKey(definition)
        ? this.entityLoaders.for(first, new RowKeys(first, definition.key, keys))
        : undefined;
    cache[BIND]({ path, log: this.log, defaults });
    return path;
  }

  private verdictsFor({ name, key, policy, watches, joins }: Definition): Verdicts {
    const invalidations = { topic: this.feed.topic(invalidationTopic(name)), keyOf: (id: string) => id };
    if (policy !== 'event') return new Verdicts(this.feed, [invalidations], []);
    const keyed = watches.map((watch) => ({
      topic: this.feed.topic(watch),
      keyOf: projection(name, key, watch),
    }));
    return new Verdicts(
      this.feed,
      [invalidations, ...keyed],
      joins.map((join) => this.feed.topic(join)),
    );
  }

  /** A hand-written loader may answer for keys that have no row, so there the filter must be asked for. */
  private filterFor(cache: AnyCache, { name, key, policy, guards, watches: [watch] }: Definition) {
    const isWanted = guards.existenceFilter ?? (policy === 'event' && !overrides(cache, 'load'));
    if (!isWanted || !watch) return undefined;
    const filter = this.filters.for(watch);
    const keyOf = projection(name, key, watch);
    return (id: string) => filter.excludes(keyOf(id));
  }
}

const overrides = (cache: AnyCache, method: keyof Loader) => cache[method] !== Cache.prototype[method];

function checkMethods(cache: AnyCache, definition: Definition): void {
  const { name } = cache.constructor;
  if (!overrides(cache, 'load') && !isKeyedByPrimaryKey(definition)) {
    throw new SetupError(
      `${name} needs a load() method, or a first watch whose primary key is the cache's key.`,
    );
  }
  const isOneRow =
    isKeyedByPrimaryKey(definition) && definition.watches.length + definition.joins.length === 1;
  if (definition.policy === 'version' && !overrides(cache, 'versions') && !isOneRow) {
    throw new SetupError(
      `${name} has policy: 'version' and is not one watched row, so it needs a versions() method.`,
    );
  }
}

/** Releases whose values or links could differ keep apart in Redis. */
function shapeOf(cache: AnyCache, { shape, key, policy, watches, joins }: Definition): string {
  const tables = [...watches, ...joins].map(({ name, metadata }) => [
    name,
    metadata.columns.map(({ propertyPath, type, isSelect }) => [propertyPath, String(type), isSelect]),
  ]);
  const code = [cache.load.toString(), cache.versions.toString()];
  const described = JSON.stringify([RECORD_FORMAT, shape, key, policy, tables, code]);
  return createHash('sha256').update(described).digest('hex').slice(0, 8);
}
