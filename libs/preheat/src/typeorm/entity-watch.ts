import type { DataSource, EntityMetadata, EntityTarget, ObjectLiteral } from 'typeorm';
import { SetupError } from '../errors.js';
import { defineWatch } from '../freshness/watch.js';
import type { KeyType } from '../guards/key-check.js';
import { tableNamed } from '../tables/table-watch.js';
import {
  type Entity,
  type EntityWatchOptions,
  haveSameNames,
  type WatchedTable,
} from '../tables/watched-table.js';

export type Column = EntityMetadata['columns'][number];

/** A watch, with what TypeORM knows of its table. */
export interface EntityWatch extends WatchedTable {
  readonly metadata: EntityMetadata;
}

/** Only types whose values are always printed the same way can name a change. */
const KEY_TYPE_OF_COLUMN: Record<string, KeyType> = {
  smallint: 'smallint',
  integer: 'integer',
  bigint: 'bigint',
  uuid: 'uuid',
  text: 'text',
  'character varying': 'text',
  citext: 'text',
  enum: 'text',
};

export const isEntityWatch = (watch: object): watch is EntityWatch => 'metadata' in watch;

export const namesOf = (columns: readonly Column[]) => columns.map(({ databaseName }) => databaseName);

/** What a watch has besides its options. */
interface Extras {
  /** In place of `by`. */
  readonly byColumns?: readonly Column[];
  /** Columns that count whatever `columns` and `ignore` say. */
  readonly needed?: readonly Column[];
}

export function watchEntity(
  options: EntityWatchOptions,
  dataSource: DataSource | undefined,
  { byColumns, needed = [] }: Extras = {},
): EntityWatch {
  const metadata = metadataOf(options.entity, dataSource);
  if (metadata.tableType === 'view') {
    throw new SetupError(
      `${metadata.name} is a view, which cannot be watched. Watch the tables that it reads.`,
    );
  }
  const find = (properties: readonly string[] = []) =>
    properties.flatMap((property) => columnsOf(metadata, property));
  const stored = (columns: readonly Column[]) => namesOf(columns.filter((one) => !one.isVirtualProperty));

  const by = byColumns ?? (options.by ? find([options.by].flat()) : metadata.primaryColumns);
  const counted = [...needed, ...(metadata.discriminatorColumn ? [metadata.discriminatorColumn] : [])];
  const softDelete = metadata.deleteDateColumn
    ? [[metadata.deleteDateColumn.databaseName, null] as const]
    : [];
  const visible = Object.entries(options.visible ?? {}).flatMap(([property, value]) =>
    namesOf(find([property])).map((name) => [name, String(value)] as const),
  );
  const watch = defineWatch({
    table: tableNamed(metadata.tablePath),
    by: namesOf(by),
    columns: options.columns && stored([...counted, ...find(options.columns)]),
    ignored: stored(find(options.ignore).filter((column) => !counted.includes(column))),
    visible: Object.fromEntries([...softDelete, ...visible]),
  });

  const fields = [options.from ?? []].flat();
  const keyColumns = by.map((column, at) => {
    const type = String(dataSource?.driver.normalizeType(column)) + (column.isArray ? '[]' : '');
    const sqlType = column.isVirtualProperty ? 'a virtual column' : type;
    const field = fields[at] ?? fieldOf(column);
    return { name: column.databaseName, field, sqlType, keyType: KEY_TYPE_OF_COLUMN[sqlType] };
  });
  return {
    ...watch,
    options,
    metadata,
    label: metadata.name,
    keyColumns,
    isByPrimaryKey: haveSameNames(namesOf(by), namesOf(metadata.primaryColumns)),
    layout: metadata.columns.map(({ propertyPath, type, isSelect }) => [
      propertyPath,
      String(type),
      isSelect,
    ]),
  };
}

/** The columns that the watch's options leave in, virtual ones included. */
export function watchedColumns({ metadata, options, columns, ignored }: EntityWatch): Column[] {
  return metadata.columns.filter(({ isVirtualProperty, propertyPath, databaseName }) =>
    isVirtualProperty
      ? (options.columns?.includes(propertyPath) ?? true) && !options.ignore?.includes(propertyPath)
      : (columns?.includes(databaseName) ?? true) && !ignored.includes(databaseName),
  );
}

export function metadataOf(entity: Entity, dataSource: DataSource | undefined): EntityMetadata {
  const target = entity as EntityTarget<ObjectLiteral>;
  if (dataSource?.hasMetadata(target)) return dataSource.getMetadata(target);
  const name =
    typeof entity === 'object' ? entity.options.name : typeof entity === 'string' ? entity : entity.name;
  if (!dataSource) {
    throw new SetupError(
      `${name} is watched as an entity, but there is no TypeORM DataSource. Give one, or watch the table by its name.`,
    );
  }
  const fix =
    dataSource.isInitialized || dataSource.entityMetadatas.length > 0
      ? "Add it to the DataSource's entities."
      : 'Initialize the DataSource first, with it among the entities.';
  throw new SetupError(`${name} is watched, but TypeORM does not know it. ${fix}`);
}

/** A property is a column, an embedded group of them, or a relation whose join columns are in this table. */
function columnsOf(metadata: EntityMetadata, property: string): Column[] {
  const joinColumns = metadata.findRelationWithPropertyPath(property)?.joinColumns ?? [];
  const columns = [
    joinColumns.filter((column) => metadata.columns.includes(column)),
    metadata.columns.filter(({ propertyPath }) => `${propertyPath}.`.startsWith(`${property}.`)),
  ].find((found) => found.length > 0);
  if (columns) return columns;
  const known = metadata.columns.map((column) => column.propertyPath).join(', ');
  throw new SetupError(`${metadata.name} has no column property "${property}" to watch. It has: ${known}.`);
}

/** The columns of a relation all bear its name, so several are told apart by what they refer to. */
function fieldOf({ propertyName, isVirtual, relationMetadata, referencedColumn }: Column): string {
  const isOneOfSeveral =
    isVirtual && relationMetadata !== undefined && relationMetadata.joinColumns.length > 1;
  return isOneOfSeveral && referencedColumn ? referencedColumn.propertyName : propertyName;
}
