import pg from 'pg';
import type { DataSource, EntityMetadata, EntitySchema, ObjectLiteral } from 'typeorm';
import { SetupError } from '../errors.js';
import { defineWatch, type Watch } from '../freshness/watch.js';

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

/** A watch, with what TypeORM knows of its table. */
export interface EntityWatch extends Watch {
  readonly options: WatchOptions;
  readonly metadata: EntityMetadata;
  readonly byColumns: readonly Column[];
  readonly isByPrimaryKey: boolean;
}

export const quoted = (column: Column) => pg.escapeIdentifier(column.databaseName);

/** An entity's value for a column, as the text that the table holds. */
export const keyPartOf = (column: Column, row: ObjectLiteral) => String(column.getEntityValue(row, true));

export function watchedColumns({ metadata, columns, ignored }: EntityWatch): Column[] {
  const counts = (name: string) => (columns?.includes(name) ?? true) && !ignored.includes(name);
  return metadata.columns.filter((column) => counts(column.databaseName));
}

export function resolveWatch(options: WatchOptions, dataSource: DataSource): EntityWatch {
  const metadata = metadataOf(options.entity, dataSource);
  if (metadata.tableType === 'view') {
    throw new SetupError(
      `${metadata.name} is a view, which cannot be watched. Watch the tables that it reads.`,
    );
  }
  const find = (properties: readonly string[] = []) =>
    properties.flatMap((property) => columnsOf(metadata, property));

  const names = (columns: readonly Column[]) => columns.map(({ databaseName }) => databaseName);

  const byColumns = options.by ? find([options.by].flat()) : metadata.primaryColumns;
  const softDelete = metadata.deleteDateColumn ? [metadata.deleteDateColumn] : [];
  const subclass = metadata.discriminatorColumn ? [metadata.discriminatorColumn] : [];
  const visible = Object.entries(options.visible ?? {}).flatMap(([property, value]) =>
    names(find([property])).map((name) => [name, String(value)] as const),
  );
  const watch = defineWatch({
    table: { schema: metadata.schema, name: metadata.tableName },
    by: names(byColumns),
    columns: options.columns && names([...subclass, ...find(options.columns)]),
    ignored: names(find(options.ignore).filter((column) => !subclass.includes(column))),
    visible: Object.fromEntries([...names(softDelete).map((name) => [name, null] as const), ...visible]),
  });
  const isByPrimaryKey = String(names(byColumns).sort()) === String(names(metadata.primaryColumns).sort());
  return { ...watch, options, metadata, byColumns, isByPrimaryKey };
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
