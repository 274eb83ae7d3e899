import { SetupError } from '../errors.js';
import type { TableColumn, TableColumns } from '../freshness/table-columns.js';
import { defineWatch, tableLabel, type TableName, type Watch } from '../freshness/watch.js';
import { haveSameNames, type TableWatchOptions, type WatchedTable } from './watched-table.js';

/** A table that was given by name, and that Postgres has not yet been asked about. */
export interface NamedTable extends Watch {
  readonly options: WatchedTable['options'];
}

export function tableNamed(given: string): TableName {
  const dot = given.indexOf('.');
  return dot === -1 ? { name: given } : { schema: given.slice(0, dot), name: given.slice(dot + 1) };
}

export function watchTable({ table, ...parts }: TableWatchOptions): NamedTable {
  const visible = Object.entries(parts.visible ?? {}).map(([name, value]) => [name, String(value)] as const);
  const watch = defineWatch({
    table: tableNamed(table),
    by: [parts.by ?? []].flat(),
    columns: parts.columns,
    ignored: parts.ignore,
    visible: Object.fromEntries(visible),
  });
  return { ...watch, options: { entity: table, ...parts } };
}

export function withColumns(watch: NamedTable, table: TableColumns): WatchedTable {
  const { primaryKey, columns } = table;
  const find = (name: string) => columnOf(watch, table, name);
  [...(watch.columns ?? []), ...watch.ignored, ...Object.keys(watch.visible)].forEach(find);

  const by = watch.by.length > 0 ? watch.by : primaryKey;
  const fields = [watch.options.from ?? by].flat();
  return {
    ...watch,
    label: tableLabel(watch.table),
    keyColumns: by.map((name, at) => ({ ...find(name), field: fields[at] ?? name })),
    isByPrimaryKey: by.length > 0 && haveSameNames(by, primaryKey),
    layout: columns.map(({ name, sqlType }) => [name, sqlType]),
  };
}

export function columnOf({ table }: Watch, { columns }: TableColumns, name: string): TableColumn {
  const column = columns.find((candidate) => candidate.name === name);
  if (column) return column;
  const known = columns.map((candidate) => candidate.name).join(', ');
  throw new SetupError(`The table ${tableLabel(table)} has no column "${name}" to watch. It has: ${known}.`);
}
