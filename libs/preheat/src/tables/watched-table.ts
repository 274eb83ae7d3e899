import type { Watch } from '../freshness/watch.js';
import type { KeyType } from '../guards/key-check.js';

/** A TypeORM entity class, an `EntitySchema`, or the name of a table. */
export type Entity =
  (abstract new (...args: never[]) => object) | { readonly options: { readonly name: string } } | string;

interface WatchedParts {
  /** The columns whose values name a row's entries. Default: the primary key. */
  by?: string | readonly string[];
  /** The fields of a composite key that hold those values. Default: the fields of the same names. */
  from?: string | readonly string[];
  /** Only changes to these count. Default: all. */
  columns?: readonly string[];
  /** Changes to these do not count. */
  ignore?: readonly string[];
  /** A row that stops matching these values counts as deleted, as a soft-deleted one does. */
  visible?: Readonly<Record<string, string | number | boolean>>;
}

/** Columns go by the entity's property names. */
export interface EntityWatchOptions extends WatchedParts {
  entity: Entity;
}

/** Columns go by their names in Postgres. */
export interface TableWatchOptions extends WatchedParts {
  /** As in `'users'` or `'billing.invoices'`, with no quotes. */
  table: string;
}

/** Which changes to a table matter. */
export type WatchOptions = EntityWatchOptions | TableWatchOptions;

export interface KeyColumn {
  readonly name: string;
  /** The field of a composite key that holds its value. */
  readonly field: string;
  readonly sqlType: string;
  /** `undefined` for a type that cannot be part of a key. */
  readonly keyType: KeyType | undefined;
}

/** A watch, with what TypeORM or Postgres says of its table. */
export interface WatchedTable extends Watch {
  /** `entity` is how a loader names it to `dependsOn`. */
  readonly options: EntityWatchOptions;
  /** For messages. */
  readonly label: string;
  readonly keyColumns: readonly KeyColumn[];
  readonly isByPrimaryKey: boolean;
  /** Differs when the table's rows would load as values of another shape. */
  readonly layout: unknown;
}

export const haveSameNames = (some: readonly string[], others: readonly string[]) =>
  some.length === others.length && some.every((name) => others.includes(name));
