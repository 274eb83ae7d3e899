import type { Entity } from '../typeorm/entity-watch.js';
import type { QueryContext } from '../stores/postgres.js';
import type { Json } from './codec.js';

export interface LoadContext<K = unknown> extends QueryContext {
  /** Narrows an entry's dependence on one of the `joins` to the rows named here. `null` names none. */
  readonly dependsOn: (key: K, entity: Entity, rowKey: unknown) => void;
  /** Ends an entry at a time of the loader's choosing, as for a price that starts at midnight. */
  readonly expireAt: (key: K, time: Date) => void;
}

/** What a cache class tells the library about its data. */
export interface Loader<K = unknown, V = unknown> {
  load(keys: readonly K[], context: LoadContext<K>): Promise<ReadonlyMap<K, V | Json>>;
  versions(keys: readonly K[], context: QueryContext): Promise<ReadonlyMap<K, string | number | bigint>>;
  hotKeys(limit: number, context: QueryContext): Promise<readonly K[]>;
}
