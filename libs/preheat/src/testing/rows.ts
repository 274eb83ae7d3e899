// What the triggers work out in SQL, for rows that are objects: entities, or plain rows by column name.
import { isDeepStrictEqual } from 'node:util';
import { tableLabel } from '../freshness/watch.js';
import type { Entity, WatchedTable } from '../tables/watched-table.js';
import { dataSourceOf } from '../typeorm/data-source.js';
import { isEntityWatch, metadataOf, watchedColumns } from '../typeorm/entity-watch.js';

export type Row = Record<string, unknown>;

export function isOf(watch: WatchedTable, entity: Entity): boolean {
  if (!isEntityWatch(watch)) return tableLabel(watch.table) === entity;
  const dataSource = dataSourceOf(watch.metadata);
  if (typeof entity === 'string' && !dataSource.hasMetadata(entity)) return false;
  return metadataOf(entity, dataSource) === watch.metadata;
}

export function idOf(watch: WatchedTable, row: Row): string {
  const parts = watch.keyColumns.map(({ name, keyType }) => {
    const part = String(valueOf(watch, row, name));
    return keyType === 'uuid' ? part.toLowerCase() : part;
  });
  return parts.length === 1 ? String(parts[0]) : JSON.stringify(parts);
}

export function differs(watch: WatchedTable, before: Row, after: Row): boolean {
  return !isDeepStrictEqual(watchedPart(watch, before), watchedPart(watch, after));
}

export function isVisible(watch: WatchedTable, row: Row): boolean {
  return Object.entries(watch.visible).every(([name, wanted]) => {
    const value = valueOf(watch, row, name);
    return wanted === null ? value == null : String(value as string) === wanted;
  });
}

/** A plain row with only the columns that count. */
export function watchedFields({ columns, ignored, keyColumns }: WatchedTable, row: Row): Row {
  const counts = (name: string) =>
    keyColumns.some((key) => key.name === name) ||
    ((columns?.includes(name) ?? true) && !ignored.includes(name));
  return Object.fromEntries(Object.entries(row).filter(([name]) => counts(name)));
}

function watchedPart(watch: WatchedTable, row: Row): unknown {
  if (!isEntityWatch(watch)) return watchedFields(watch, row);
  const toMany = watch.options.columns ? [] : watch.metadata.relations.filter((one) => !one.isWithJoinColumn);
  const columns = watchedColumns(watch);
  const parts = [...columns, ...columns.flatMap((one) => one.relationMetadata ?? []), ...toMany];
  return parts.map((part): unknown => part.getEntityValue(row));
}

/** As the table would hold it. */
function valueOf(watch: WatchedTable, row: Row, column: string): unknown {
  if (!isEntityWatch(watch)) return row[column];
  return watch.metadata.findColumnWithDatabaseName(column)?.getEntityValue(row, true);
}
