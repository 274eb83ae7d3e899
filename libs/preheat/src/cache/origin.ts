import { SpanStatusCode, trace } from '@opentelemetry/api';
import { messageOf } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { Entity } from '../typeorm/entity-watch.js';
import { Batcher, type BatchQuery } from '../guards/batcher.js';
import type { Bulkhead } from '../guards/bulkhead.js';
import type { Keys } from '../guards/key-check.js';
import type { QueryContext } from '../stores/postgres.js';
import type { Clock } from '../time/clock.js';
import type { Codec } from './codec.js';
import type { Definition } from './definition.js';
import { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';
import type { LoadContext, Loader } from './loader.js';

interface Parts {
  readonly definition: Definition;
  readonly loader: Loader;
  readonly keys: Keys;
  /** One for each of the definition's joins. */
  readonly joinKeys: readonly Keys[];
  readonly codec: Codec;
  readonly lifetime: Lifetime;
  readonly feed: Feed;
  readonly bulkhead: Bulkhead;
  readonly clock: Clock;
}

const tracer = trace.getTracer('nestjs-preheat');

/** The end of the read path: calls a cache's own methods, in batches, and stamps what they return. */
export class Origin {
  readonly counts = { loads: 0, rows: 0, failures: 0, versionChecks: 0 };
  readonly entries: Batcher<Entry>;
  readonly versions: Batcher<string | undefined>;

  constructor(private readonly parts: Parts) {
    const { definition, keys, bulkhead } = parts;
    const { batchBy, batchSize, policy } = definition;
    const groupOf =
      batchBy === undefined
        ? undefined
        : (id: string): unknown => Reflect.get(keys.read(id) as object, batchBy);
    const batcher = <T>(run: BatchQuery<T>['run']) =>
      new Batcher(bulkhead, { maxSize: batchSize, groupOf, run });

    this.entries = batcher((ids, context) =>
      this.traced(ids, () =>
        policy === 'version' ? this.loadWithVersions(ids, context) : this.load(ids, context),
      ),
    );
    this.versions = batcher(async (ids, context) => {
      this.counts.versionChecks++;
      return this.lookUpVersions(ids, context);
    });
  }

  async hotKeys(limit: number): Promise<string[]> {
    const { bulkhead, loader } = this.parts;
    const keys = await bulkhead.run('background', (context) => loader.hotKeys(limit, context));
    return keys.slice(0, limit).map((key) => this.spell(key, 'hotKeys'));
  }

  private async load(ids: string[], context: QueryContext, versionOf?: (id: string) => string | undefined) {
    const { feed, clock, loader, keys, lifetime, codec, definition } = this.parts;
    // Stamp before loading:  load reads price 10 → writer commits 12 → feed advances → load returns.
    // A stamp taken afterwards would vouch for the 10.
    const stamp = feed.stamp;
    const loadedAt = clock.nowAtTheEarliest();
    const links = new Map<string, (string[] | null)[]>();
    const expiries = new Map<string, number>();
    const anyRow = definition.joins.map(() => null);

    const loadContext: LoadContext = {
      ...context,
      dependsOn: (key, entity, rowKey) => {
        const id = this.spell(key, 'load');
        const own = links.get(id) ?? [...anyRow];
        links.set(id, own);
        this.link(own, entity, rowKey);
      },
      expireAt: (key, time) => {
        const id = this.spell(key, 'load');
        if (Number.isNaN(time.getTime()))
          throw new RangeError(`${this.owner('load')} gave expireAt an invalid Date.`);
        expiries.set(id, Math.min(time.getTime(), expiries.get(id) ?? Infinity));
      },
    };
    const values = this.byId(await loader.load(ids.map(keys.read), loadContext), 'load');

    return (id: string) => {
      const value = values.get(id);
      const renewAt = lifetime.renewAt(loadedAt, value === undefined);
      const expiresAt = expiries.get(id) ?? Infinity;
      const facts = {
        stamp,
        links: links.get(id) ?? anyRow,
        version: versionOf?.(id),
        loadedAt,
        renewAt,
        expiresAt,
      };
      return Entry.of(id, value, facts, codec);
    };
  }

  /** One snapshot for both, or a value could be filed under a version that it does not have. */
  private loadWithVersions(ids: string[], { manager, signal }: QueryContext) {
    return manager.transaction('REPEATABLE READ', async (inSnapshot) => {
      const query = inSnapshot.query.bind(inSnapshot) as QueryContext['query'];
      const context = { manager: inSnapshot, query, signal };
      return this.load(ids, context, await this.lookUpVersions(ids, context));
    });
  }

  private async lookUpVersions(ids: string[], context: QueryContext) {
    const { loader, keys } = this.parts;
    const versions = this.byId(await loader.versions(ids.map(keys.read), context), 'versions');
    return (id: string) => {
      const version = versions.get(id);
      if (!versions.has(id)) return undefined;
      // A Date, for one, has lost Postgres's microseconds, so two versions could look alike.
      if (typeof version === 'object' || version === undefined) {
        throw new TypeError(
          `${this.owner('versions')} must give strings or numbers. Cast the column to text.`,
        );
      }
      return String(version);
    };
  }

  private link(links: (string[] | null)[], entity: Entity, rowKey: unknown): void {
    const index = this.parts.definition.joins.findIndex((join) => join.options.entity === entity);
    const keys = this.parts.joinKeys[index];
    if (!keys)
      throw new TypeError(
        `${this.owner('load')} depends on an entity that is not among its joins. Add it there.`,
      );
    const row = rowKey === null ? undefined : this.spell(rowKey, 'load', keys);
    const rows = links[index];
    if (!rows) links[index] = row === undefined ? [] : [row];
    else if (row !== undefined) rows.push(row);
  }

  private byId<T>(result: ReadonlyMap<unknown, T>, method: keyof Loader): Map<string, T> {
    if (typeof (result as Partial<typeof result> | undefined)?.get !== 'function') {
      throw new TypeError(
        `${this.owner(method)} must return a Map by key, as in new Map(rows.map((row) => [row.id, row])).`,
      );
    }
    const byId = new Map<string, T>();
    for (const [key, value] of result) byId.set(this.spell(key, method), value);
    return byId;
  }

  /** A bad key from a loader is the loader's fault, and must not pass for the caller's. */
  private spell(key: unknown, method: keyof Loader, keys = this.parts.keys): string {
    try {
      return keys.spell(key);
    } catch (error) {
      throw new TypeError(`${this.owner(method)} gave a bad key: ${messageOf(error)}`, { cause: error });
    }
  }

  private owner(method: keyof Loader): string {
    return `${method}() of cache "${this.parts.definition.name}"`;
  }

  private traced<T>(ids: string[], load: () => Promise<T>): Promise<T> {
    const attributes = { 'preheat.cache': this.parts.definition.name, 'preheat.keys': ids.length };
    this.counts.loads++;
    this.counts.rows += ids.length;
    return tracer.startActiveSpan('preheat.load', { attributes }, async (span) => {
      try {
        return await load();
      } catch (error) {
        this.counts.failures++;
        span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
        throw error;
      } finally {
        span.end();
      }
    });
  }
}
