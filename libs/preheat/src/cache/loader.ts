import type { Entity, WatchOptions } from '../tables/watched-table.js';
import type { QueryContext } from '../postgres/postgres.js';
import type { Json } from './codec.js';

export interface LoadContext<K = unknown, V = unknown> extends QueryContext {
  /**
   * Narrows an entry's dependence on one of the `joins` to the rows named here. `null` names none.
   * Where `joins` has an entity more than once, name the item itself.
   */
  readonly dependsOn: (key: K, join: Entity | WatchOptions, rowKey: unknown) => void;
  /**
   * Ends a value at a time of the loader's choosing, by Postgres's clock, as for a price that starts at midnight.
   * `next` is the value from then on, which is served with no load. Call it again for when that one ends.
   */
  readonly expireAt: (key: K, time: Date, next?: V | Json) => void;
  /** For `policy: 'version'`: the version that was read by the same statement as the value. It saves a transaction. */
  readonly setVersion: (key: K, version: string | number | bigint) => void;
}

/** What a cache class tells the library about its data. */
export interface Loader<K = unknown, V = unknown> {
  load(keys: readonly K[], context: LoadContext<K>): Promise<ReadonlyMap<K, V | Json>>;
  versions(keys: readonly K[], context: QueryContext): Promise<ReadonlyMap<K, string | number | bigint>>;
  hotKeys(limit: number, context: QueryContext): Promise<readonly K[]>;
}
