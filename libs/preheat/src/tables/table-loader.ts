import pg from 'pg';
import type { LoadContext, Loader } from '../cache/loader.js';
import { tableSql } from '../freshness/watch.js';
import type { QueryContext } from '../postgres/postgres.js';
import { type RowLookup, VERSION_COLUMN } from './row-lookup.js';
import type { WatchedTable } from './watched-table.js';

/** Names that no table's own columns are likely to have. */
interface Found extends Record<string, unknown> {
  /** As text, which the application's type parsers leave alone. */
  'preheat place': `${number}`;
  [VERSION_COLUMN]: string;
}

/** The default loader with no ORM. A value is a row as `pg` reads it, with its columns' own names. */
export class TableLoader implements Loader {
  constructor(
    private readonly watch: WatchedTable,
    private readonly lookup: RowLookup,
  ) {}

  /** A column that is not watched is left out, since nothing would keep it fresh. */
  async load(keys: readonly unknown[], context: LoadContext): Promise<Map<unknown, object>> {
    const { columns, ignored, keyColumns } = this.watch;
    const named = columns && [...new Set([...keyColumns.map(({ name }) => name), ...columns])];
    const selection = named?.map((name) => `"row".${pg.escapeIdentifier(name)}`) ?? ['"row".*'];
    const isIgnored = (name: string) =>
      ignored.includes(name) && !keyColumns.some((key) => key.name === name);

    const values = new Map<unknown, object>();
    for (const found of await this.find(keys, selection, context)) {
      const { 'preheat place': place, [VERSION_COLUMN]: version, ...row } = found;
      if (values.has(keys[place])) throw this.lookup.duplicateError();
      const kept = ignored.length > 0 && Object.entries(row).filter(([name]) => !isIgnored(name));
      values.set(keys[place], kept ? Object.fromEntries(kept) : row);
      context.setVersion(keys[place], version);
    }
    return values;
  }

  async versions(keys: readonly unknown[], context: QueryContext): Promise<Map<unknown, string>> {
    const rows = await this.find(keys, [], context);
    return new Map(rows.map((row) => [keys[row['preheat place']], row[VERSION_COLUMN]]));
  }

  hotKeys(limit: number, context: QueryContext): Promise<unknown[]> {
    return this.lookup.highestKeys(limit, context);
  }

  /** A row's xmin changes with every write, whoever makes it, so no version column is needed. */
  private find(keys: readonly unknown[], selection: string[], { query }: QueryContext): Promise<Found[]> {
    const { lookup } = this;
    const own = [`${lookup.place}::text AS "preheat place"`, `"row".xmin::text AS "${VERSION_COLUMN}"`];
    return query<Found>(
      `SELECT ${[...own, ...selection].join(', ')} FROM ${tableSql(this.watch.table)} "row"
       JOIN ${lookup.wanted((at) => `$${at + 1}`)} wanted ON ${lookup.match}`,
      lookup.parametersFor(keys),
    );
  }
}
