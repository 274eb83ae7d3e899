import { createHash } from 'node:crypto';
import pg from 'pg';
import type { DataSource, EntityMetadata, EntitySchema, ObjectLiteral } from 'typeorm';
import { SetupError } from '../errors.js';

/** The junction table of a many-to-many relation has no class, and goes by its name. */
export type Entity = (abstract new (...args: never[]) => object) | EntitySchema | string;

/** Which changes to an entity's table matter. All names are the entity's property names. */
export interface WatchOptions {
  entity: Entity;
  /** The properties whose values name a row's entries. Default: the primary key. */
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

export type Column = EntityMetadata['columns'][number];

/** `WatchOptions` in the database's terms, every name quoted. Equal watches share one trigger. */
export interface Watch {
  readonly options: WatchOptions;
  readonly metadata: EntityMetadata;
  readonly trigger: string;
  readonly table: string;
  readonly by: readonly Column[];
  readonly isByPrimaryKey: boolean;
  /** `undefined` is every column, those added later too. */
  readonly columns: readonly string[] | undefined;
  readonly ignored: readonly string[];
  /** Conditions such as `"published" = 'true'`, which a visible row meets. */
  readonly visibility: readonly string[];
  /** The same conditions, with operators that no search path can replace. */
  readonly builtInVisibility: readonly string[];
  /** The columns that decide a row's key and whether it is visible. */
  readonly decisive: readonly Column[];
  /** Every column that the trigger mentions. */
  readonly mentioned: readonly Column[];
}

export const quoted = (column: Column) => pg.escapeIdentifier(column.databaseName);

/** Postgres's own operator, whatever the search path. All such operators have the same precedence. */
export const builtIn = (operator: string) => `OPERATOR(pg_catalog.${operator})`;

/** SQL that spells a row's key just as the key check does. */
export function keySql({ by }: Watch, row: string): string {
  const parts = by.map((column) => `${row}.${quoted(column)}::pg_catalog.text`).join(', ');
  return by.length === 1 ? parts : `pg_catalog.to_json(ARRAY[${parts}])::pg_catalog.text`;
}

/** An entity's value for a column, as the text that the table holds. */
export const keyPartOf = (column: Column, row: ObjectLiteral) => String(column.getEntityValue(row, true));

export function watchedColumns({ metadata, columns, ignored }: Watch): Column[] {
  const counts = (name: string) => (columns?.includes(name) ?? true) && !ignored.includes(name);
  return metadata.columns.filter((column) => counts(quoted(column)));
}

export function resolveWatch(options: WatchOptions, dataSource: DataSource): Watch {
  const metadata = metadataOf(options.entity, dataSource);
  if (metadata.tableType === 'view') {
    throw new SetupError(
      `${metadata.name} is a view, which cannot be watched. Watch the tables that it reads.`,
    );
  }
  const find = (properties: readonly string[] = []) =>
    properties.flatMap((property) => columnsOf(metadata, property));

  const by = options.by ? find([options.by].flat()) : metadata.primaryColumns;
  const softDelete = metadata.deleteDateColumn ? [metadata.deleteDateColumn] : [];
  const subclass = metadata.discriminatorColumn ? [metadata.discriminatorColumn] : [];
  const visible = Object.entries(options.visible ?? {});
  const decisive = [...by, ...softDelete, ...subclass, ...find(visible.map(([property]) => property))];
  const names = (columns: Column[]) => [...new Set(columns.map(quoted))].sort();
  const visibility = (equals: string) => [
    ...softDelete.map((column) => `${quoted(column)} IS NULL`),
    ...visible.flatMap(([property, value]) =>
      find([property]).map((column) => `${quoted(column)} ${equals} ${pg.escapeLiteral(String(value))}`),
    ),
  ];

  const spec = {
    table: [metadata.schema ?? [], metadata.tableName].flat().map(pg.escapeIdentifier).join('.'),
    columns: options.columns && names([...decisive, ...find(options.columns)]),
    ignored: names(find(options.ignore).filter((column) => !decisive.includes(column))),
    visibility: visibility('='),
  };
  const digest = createHash('sha256')
    .update(JSON.stringify([spec, by.map(quoted)]))
    .digest('hex');
  const label = metadata.tableName.toLowerCase().replace(/\W/g, '_').slice(0, 40);
  return {
    ...spec,
    options,
    metadata,
    by,
    isByPrimaryKey: String(names(by)) === String(names(metadata.primaryColumns)),
    builtInVisibility: visibility(builtIn('=')),
    decisive,
    mentioned: [...decisive, ...find(options.columns), ...find(options.ignore)],
    trigger: `preheat_${label}_${digest.slice(0, 10)}`,
  };
}

export function metadataOf(entity: Entity, dataSource: DataSource): EntityMetadata {
  if (dataSource.hasMetadata(entity)) return dataSource.getMetadata(entity);
  const name =
    typeof entity === 'object' ? entity.options.name : typeof entity === 'string' ? entity : entity.name;
  const fix =
    dataSource.isInitialized || dataSource.entityMetadatas.length > 0
      ? "Add it to the DataSource's entities."
      : 'Initialize the DataSource first, with it among the entities.';
  throw new SetupError(`${name} is watched, but TypeORM does not know it. ${fix}`);
}

/** A property is a column, an embedded group of them, or a relation whose join columns are in this table. */
export function columnsOf(metadata: EntityMetadata, property: string): Column[] {
  const stored = metadata.columns.filter((column) => !column.isVirtualProperty);
  const joinColumns = metadata.findRelationWithPropertyPath(property)?.joinColumns ?? [];
  const columns = [
    joinColumns.filter((column) => stored.includes(column)),
    stored.filter(({ propertyPath }) => `${propertyPath}.`.startsWith(`${property}.`)),
  ].find((found) => found.length > 0);
  if (columns) return columns;
  const known = stored.map((column) => column.propertyPath).join(', ');
  throw new SetupError(`${metadata.name} has no column property "${property}" to watch. It has: ${known}.`);
}
