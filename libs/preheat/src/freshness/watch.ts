import { createHash } from 'node:crypto';
import pg from 'pg';
import type { DataSource, EntityMetadata, EntitySchema, EntityTarget, ObjectLiteral } from 'typeorm';
import { SetupError } from '../errors.js';

export type Entity = (abstract new (...args: never[]) => object) | EntitySchema;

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
}

export const quoted = (column: Column) => pg.escapeIdentifier(column.databaseName);

/** SQL that spells a row's key just as the key check does. */
export function keySql({ by }: Watch, row: string): string {
  const parts = by.map((column) => `${row}.${quoted(column)}::text`).join(', ');
  return by.length === 1 ? parts : `to_json(ARRAY[${parts}])::text`;
}

export function resolveWatch(given: Entity | WatchOptions, dataSource: DataSource): Watch {
  const options = 'entity' in given ? given : { entity: given };
  const metadata = metadataOf(options.entity, dataSource);
  const find = (properties: readonly string[]) =>
    properties.flatMap((property) => columnsOf(metadata, property));

  const by = options.by ? find([options.by].flat()) : metadata.primaryColumns;
  const softDelete = metadata.deleteDateColumn ? [metadata.deleteDateColumn] : [];
  const visible = Object.entries(options.visible ?? {});
  const decisive = [...by, ...softDelete, ...find(visible.map(([property]) => property))];
  const names = (columns: Column[]) => [...new Set(columns.map(quoted))].sort();

  const spec = {
    table: [metadata.schema ?? [], metadata.tableName].flat().map(pg.escapeIdentifier).join('.'),
    columns: options.columns && names([...decisive, ...find(options.columns)]),
    ignored: names(find(options.ignore ?? []).filter((column) => !decisive.includes(column))),
    visibility: [
      ...softDelete.map((column) => `${quoted(column)} IS NULL`),
      ...visible.flatMap(([property, value]) =>
        find([property]).map((column) => `${quoted(column)} = ${pg.escapeLiteral(String(value))}`),
      ),
    ],
  };
  const digest = createHash('sha256')
    .update(JSON.stringify([spec, by.map(quoted)]))
    .digest('hex');
  const label = metadata.tableName.toLowerCase().replace(/\W/g, '_').slice(0, 40);
  const isByPrimaryKey = String(names(by)) === String(names(metadata.primaryColumns));
  return {
    ...spec,
    options,
    metadata,
    by,
    isByPrimaryKey,
    trigger: `preheat_${label}_${digest.slice(0, 10)}`,
  };
}

function metadataOf(entity: Entity, dataSource: DataSource): EntityMetadata {
  const target = entity as EntityTarget<ObjectLiteral>;
  if (dataSource.hasMetadata(target)) return dataSource.getMetadata(target);
  const name = typeof entity === 'function' ? entity.name : entity.options.name;
  throw new SetupError(
    `${name} is watched, but TypeORM does not know it. Add it to the DataSource's entities.`,
  );
}

function columnsOf(metadata: EntityMetadata, property: string): Column[] {
  const columns = metadata.findColumnsWithPropertyPath(property);
  if (columns.length > 0) return columns;
  const known = metadata.columns.map((column) => column.propertyPath).join(', ');
  throw new SetupError(`${metadata.name} has no column property "${property}" to watch. It has: ${known}.`);
}
