import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../errors.js';
import type { Keys } from '../guards/key-check.js';
import type { QueryContext } from '../postgres/postgres.js';
import { withSignalOf } from '../postgres/signal.js';
import type { Definition } from './definition.js';
import type { LoaderCall } from './loader-call.js';
import type { LoadContext, Loader } from './loader.js';

/** A cache's own methods, called with ids in place of keys. What they return is checked, and a fault names them. */
export class CheckedLoader {
  constructor(
    private readonly definition: Definition,
    private readonly loader: Loader,
    private readonly keys: Keys,
    /** One for each of the definition's joins. */
    private readonly joinKeys: readonly Keys[],
  ) {}

  async load(call: LoaderCall, context: QueryContext): Promise<Map<string, unknown>> {
    const about = (key: unknown) => call.about(this.idOf(key, 'load'));
    const loadContext = withSignalOf<Omit<LoadContext, 'signal'>>(context, {
      manager: context.manager,
      query: context.query,
      dependsOn: (key, join, rowKey) => this.link(about(key).joinedRows, join, rowKey),
      expireAt: (key, time, next) => {
        if (Number.isNaN(time.getTime()))
          throw new RangeError(`${this.owner('load')} gave expireAt an invalid Date.`);
        (about(key).expiries ??= []).push({ time: time.getTime(), next });
      },
      setVersion: (key, version) => (about(key).version = this.versionOf(version, 'load')),
    });
    return this.byId(await this.loader.load(call.ids.map(this.keys.toKey), loadContext), 'load');
  }

  async versions(ids: readonly string[], context: QueryContext): Promise<Map<string, string>> {
    const versions = this.byId(await this.loader.versions(ids.map(this.keys.toKey), context), 'versions');
    return new Map([...versions].map(([id, version]) => [id, this.versionOf(version, 'versions')]));
  }

  async hotKeys(limit: number, context: QueryContext): Promise<string[]> {
    const keys = await this.loader.hotKeys(limit, context);
    return keys.slice(0, limit).map((key) => this.idOf(key, 'hotKeys'));
  }

  private link(joinedRows: (string[] | undefined)[], join: unknown, rowKey: unknown): void {
    const index = this.indexOfJoin(join);
    const keys = this.joinKeys[index];
    if (!keys)
      throw new TypeError(
        `${this.owner('load')} depends on an entity that is not among its joins. Add it there.`,
      );
    const rows = (joinedRows[index] ??= []);
    if (rowKey !== null) rows.push(this.idOf(rowKey, 'load', keys));
  }

  /** An entity or a table names its first join. Where it has several, an item of `joins` names itself. */
  private indexOfJoin(join: unknown): number {
    const { joins } = this.definition;
    const first = joins.findIndex(({ options }) => options.entity === join);
    if (first >= 0) return first;
    const { table, ...item } = Object(join) as { table?: string };
    return joins.findIndex(({ options }) => isDeepStrictEqual(options, { entity: table, ...item }));
  }

  /** A Date, for one, has lost Postgres's microseconds, so two versions could look alike. */
  private versionOf(version: unknown, method: keyof Loader): string {
    if (typeof version === 'string' || typeof version === 'number' || typeof version === 'bigint')
      return String(version);
    throw new TypeError(`${this.owner(method)} must give strings or numbers. Cast the column to text.`);
  }

  private byId<T>(result: ReadonlyMap<unknown, T>, method: keyof Loader): Map<string, T> {
    if (typeof (result as Partial<typeof result> | undefined)?.get !== 'function') {
      throw new TypeError(
        `${this.owner(method)} must return a Map by key, as in new Map(rows.map((row) => [row.id, row])).`,
      );
    }
    const byId = new Map<string, T>();
    for (const [key, value] of result) byId.set(this.idOf(key, method), value);
    return byId;
  }

  /** A bad key from a loader is the loader's fault, and must not pass for the caller's. */
  private idOf(key: unknown, method: keyof Loader, keys = this.keys): string {
    try {
      return keys.toId(key);
    } catch (error) {
      throw new TypeError(`${this.owner(method)} gave a bad key: ${messageOf(error)}`, { cause: error });
    }
  }

  private owner(method: keyof Loader): string {
    return `${method}() of cache "${this.definition.name}"`;
  }
}
