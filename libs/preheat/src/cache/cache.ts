import { Inject, Optional } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { SetupError } from '../errors.js';
import type { ChangeLog, Runner } from '../freshness/change-log.js';
import type { Feed } from '../freshness/feed.js';
import type { QueryContext } from '../postgres/postgres.js';
import { Answer, KNOWN_ABSENT } from './answer.js';
import type { Json } from './codec.js';
import type { Entry } from './entry.js';
import type { LoadContext, Loader } from './loader.js';
import type { Observers, ReadPath } from './read-path.js';
import { warm } from './warm.js';

export interface InvalidateOptions {
  /** Takes effect when this manager's transaction commits, and not at all if it rolls back. */
  manager?: EntityManager;
  /** The same for the transaction on a `pg` client. */
  client?: Runner;
  /** The rows were deleted or hidden, so their entries must not be served even as stale. */
  gone?: boolean;
}

export interface Binding {
  readonly path: ReadPath;
  readonly log: ChangeLog;
  readonly feed: Feed;
  /** For the methods that the subclass leaves to the library. */
  readonly defaults: Loader | undefined;
}

/** Under `PreheatTestingModule`, binds a cache that is used with no `init()`. */
export abstract class LateBinder {
  abstract bind(cache: Cache<unknown, unknown>): Promise<void>;
}

export const BIND = Symbol('bind');
export const invalidationTopic = (cacheName: string) => `cache:${cacheName}`;

/** Extend it, decorate it with `@Cached`, and list it among a module's providers. */
export abstract class Cache<K, V> implements Loader<K, V> {
  private preheat: Binding | undefined;
  @Optional() @Inject(LateBinder) private readonly lateBinder?: LateBinder;

  /**
   * Leave out keys that do not exist; they are remembered as absent. A rejection caches nothing.
   * By default, finds the row of the first watch that has the key.
   */
  load(keys: readonly K[], context: LoadContext<K>): Promise<ReadonlyMap<K, V | Json>> {
    // The default loader's versions cannot be compared with those of a subclass.
    const hasOwnVersions = this.versions !== Cache.prototype.versions;
    const given = hasOwnVersions ? { ...context, setVersion: () => {} } : context;
    return this.defaultLoader?.load(keys, given) ?? Promise.resolve(new Map());
  }

  /** For `policy: 'version'`: something that differs whenever the value does. Leave out keys that do not exist. */
  versions(keys: readonly K[], context: QueryContext): Promise<ReadonlyMap<K, string | number | bigint>> {
    return this.defaultLoader?.versions(keys, context) ?? Promise.resolve(new Map());
  }

  /** The keys most worth warming, best first, for as long as traffic has not shown better ones. */
  hotKeys(limit: number, context: QueryContext): Promise<readonly K[]> {
    return this.defaultLoader?.hotKeys(limit, context) ?? Promise.resolve([]);
  }

  /**
   * Called with each batch that a warm-up, a refresh or `pin` has brought into memory, to warm what goes with it
   * in other caches. The batch waits for it, and does not fail if it rejects.
   */
  afterWarmup?(answers: readonly Answer<V>[]): Promise<unknown>;

  /** The value, read-only, or `undefined` if the key does not exist. Never stale: it rejects instead. */
  get(key: K): Promise<V | undefined> {
    const hit = this.preheat && this.hitFor(this.preheat.path, key);
    return (hit?.sharedValue ?? this.getSlowly(key, hit)) as Promise<V | undefined>;
  }

  /** In the order asked. The keys that are not cached share one query. */
  async getMany(keys: readonly K[]): Promise<(V | undefined)[]> {
    return (await this.answerAll(keys, false)).map((answer) => answer.value);
  }

  /** Like `get`, but says where the answer came from, and so can give a stale one while Postgres is out of reach. */
  async read(key: K): Promise<Answer<V>> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    const { path } = this.bound;
    const hit = this.hitFor(path, key);
    if (hit) return new Answer('memory', hit, path);
    return (await path.read([path.keys.toId(key)], true))[0] as Answer<V>;
  }

  readMany(keys: readonly K[]): Promise<Answer<V>[]> {
    return this.answerAll(keys, true);
  }

  /** A fresh answer, if there is one without waiting. Otherwise, or for a malformed key, `undefined`. */
  peek(key: K): Answer<V> | undefined {
    const { path } = this.bound;
    const hit = this.hitFor(path, key);
    if (hit) return new Answer('memory', hit, path);
    const id = path.excludes && this.idIfWellFormed(key);
    return id !== undefined && path.refuses(id) ? KNOWN_ABSENT : undefined;
  }

  /** For changes that no trigger sees. Without a `manager` or a `client`, this instance has caught up when it resolves. */
  async invalidate(keys: K | readonly K[], options: InvalidateOptions = {}): Promise<void> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    await this.announce(this.idsOf(keys), options);
  }

  async invalidateAll(options: InvalidateOptions = {}): Promise<void> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    await this.announce(null, options);
  }

  /** Brings what it lacks of these keys into memory, behind live reads. It does not count as a read. */
  async warm(keys: K | readonly K[]): Promise<void> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    const { path } = this.bound;
    // As in `afterWarmup`, which asks for the same few keys with each batch.
    const lacking = this.idsOf(keys).filter((id) => !path.held(id));
    if (lacking.length === 0) return;
    const { error } = await warm(path, lacking);
    if (error !== undefined) throw error;
  }

  /** Loads the keys and keeps them in this instance's memory, and in Redis, where only a change reloads them. */
  async pin(keys: K | readonly K[], { until }: { until?: Date } = {}): Promise<void> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    const { path } = this.bound;
    if (path.definition.policy === 'ttl') {
      throw new SetupError(
        `Cache "${path.name}" has policy: 'ttl', so nothing would ever reload a pinned key.`,
      );
    }
    const { error } = await warm(path, this.idsOf(keys), {
      pinUntil: until?.getTime() ?? Infinity,
      share: true,
    });
    if (error !== undefined) throw error;
  }

  unpin(keys: K | readonly K[]): void {
    const { memory, redis } = this.bound.path;
    void redis.write(memory.unpin(this.idsOf(keys)));
  }

  [BIND](binding: Binding): void {
    this.preheat = binding;
    binding.path.observers.afterWarmup = this.afterWarmup?.bind(this) as Observers['afterWarmup'];
  }

  private get bound(): Binding {
    if (this.preheat) return this.preheat;
    throw new SetupError(
      `${this.constructor.name} is not running. Import PreheatModule.forRoot(), list the cache among a module's ` +
        'providers in the default scope, and use it no earlier than onModuleInit.',
    );
  }

  private get defaultLoader(): Loader<K, V> | undefined {
    return this.bound.defaults as Loader<K, V> | undefined;
  }

  /** Memory holds only well-formed ids, so a string that is found there needs no key check. */
  private hitFor(path: ReadPath, key: K): Entry | undefined {
    const isId = typeof key === 'string' && typeof path.definition.key === 'string';
    const id = isId ? key : this.idIfWellFormed(key);
    return id === undefined ? undefined : countedHit(path, id);
  }

  private async getSlowly(key: K, hit: Entry | undefined): Promise<unknown> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    const { path } = this.bound;
    return (hit ?? (await path.read([path.keys.toId(key)], false))[0])?.value;
  }

  private idIfWellFormed(key: K): string | undefined {
    try {
      return this.bound.path.keys.toId(key);
    } catch {
      return undefined;
    }
  }

  private idsOf(keys: K | readonly K[]): string[] {
    const { path } = this.bound;
    return (Array.isArray(keys) ? (keys as unknown[]) : [keys]).map((key) => path.keys.toId(key));
  }

  private async answerAll(keys: readonly K[], acceptsStale: boolean): Promise<Answer<V>[]> {
    if (!this.preheat) await this.lateBinder?.bind(this);
    const { path } = this.bound;
    const ids = this.idsOf(keys);
    const hits = ids.map((id) => countedHit(path, id));
    const missing = ids.filter((_, at) => !hits[at]);
    const read = missing.length > 0 ? await path.read(missing, acceptsStale) : [];
    let next = 0;
    return hits.map((entry) => (entry ? new Answer('memory', entry, path) : read[next++])) as Answer<V>[];
  }

  private async announce(
    keys: string[] | null,
    { manager, client, gone = false }: InvalidateOptions,
  ): Promise<void> {
    const { path, log, feed } = this.bound;
    await log.append({ topic: invalidationTopic(path.name), keys, gone }, manager ?? client);
    if (!client && !manager?.queryRunner?.isTransactionActive) await feed.catchUp();
  }
}

function countedHit(path: ReadPath, id: string): Entry | undefined {
  const entry = path.find(id);
  if (entry !== undefined) path.countHit(entry);
  return entry;
}
