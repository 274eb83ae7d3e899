import pg from 'pg';
import type { TableColumn } from '../freshness/table-columns.js';
import { keySql, tableSql, visibilitySql } from '../freshness/watch.js';
import type { Keys, KeyShape } from '../guards/key-check.js';
import { ownQuery } from '../postgres/own-types.js';
import type { QueryContext } from '../postgres/postgres.js';
import { keyFromText, sqlTypeOf } from './watched-keys.js';
import type { WatchedTable } from './watched-table.js';

/** Where the default loaders select a row's version, which is no part of its value. */
export const VERSION_COLUMN = 'preheat version';

/** Between a cache's keys and the values of the columns that its first watch goes by. */
export class RowKeys {
  constructor(
    private readonly watch: WatchedTable,
    private readonly shape: KeyShape,
    private readonly keys: Keys,
  ) {}

  /** In the order of the watch's columns. */
  partsOf(key: unknown): unknown[] {
    if (typeof this.shape === 'string') return [key];
    return this.watch.keyColumns.map(({ field }): unknown => Reflect.get(key as object, field));
  }

  /** From what `keySql` gives. A table can hold a row that no key names, such as row 0 under `key: 'id'`. */
  ofTexts(texts: readonly string[]): unknown[] {
    const { keyColumns } = this.watch;
    const field = typeof this.shape === 'string' || keyColumns.length > 1 ? undefined : keyColumns[0]?.field;
    return texts
      .map((text) => (field === undefined ? keyFromText(this.watch, text) : { [field]: text }))
      .filter((key) => this.isWellFormed(key));
  }

  private isWellFormed(key: unknown): boolean {
    try {
      this.keys.toId(key);
      return true;
    } catch {
      return false;
    }
  }
}

/**
 * The SQL that finds the rows of a batch of keys, in a table with the alias "row".
 *
 * Postgres pairs each row with the key that asked for it, since only it knows which values are equal:
 * in a citext column, the row `Ann@example.com` answers `ann@example.com`.
 */
export class RowLookup {
  /** Where a row's key stands in the batch, from 0. */
  readonly place = '(wanted.place - 1)::integer';
  /** The condition that joins `wanted` to the visible rows. */
  readonly match: string;
  private readonly arrayTypes: string[];

  /** `columns` are those that the watch goes by. */
  constructor(
    private readonly watch: WatchedTable,
    columns: readonly TableColumn[],
    private readonly rowKeys: RowKeys,
  ) {
    this.arrayTypes = columns.map(arrayTypeOf);
    this.match = [...columns.map(equalsPart), ...this.visibility].join(' AND ');
  }

  /** A subquery, to be called `wanted`. With an array for each column, its text is the same for any batch. */
  wanted(parameter: (at: number) => string): string {
    const arrays = this.arrayTypes.map((type, at) => `CAST(${parameter(at)} AS ${type})`).join(', ');
    const names = this.arrayTypes.map((_, at) => `part${at}`).join(', ');
    return `(SELECT * FROM unnest(${arrays}) WITH ORDINALITY AS parts (${names}, place))`;
  }

  parametersFor(keys: readonly unknown[]): unknown[][] {
    const parts = keys.map((key) => this.rowKeys.partsOf(key));
    return this.arrayTypes.map((_, at) => parts.map((ofKey) => ofKey[at]));
  }

  /** With nothing better to go by, the highest keys, which are usually the newest rows. */
  async highestKeys(limit: number, { query }: QueryContext): Promise<unknown[]> {
    const names = this.watch.keyColumns.map(({ name }) => name);
    const columns = names.map((name) => `"row".${pg.escapeIdentifier(name)}`);
    const rows = await query<{ key: string }>(
      ownQuery(`SELECT ${keySql(names, '"row"')} AS key FROM ${tableSql(this.watch.table)} "row"
       WHERE ${[...columns.map((column) => `${column} IS NOT NULL`), ...this.visibility].join(' AND ')}
       ORDER BY ${columns.map((column) => `${column} DESC`).join(', ')} LIMIT $1`),
      [limit],
    );
    return this.rowKeys.ofTexts(rows.map(({ key }) => key));
  }

  /** A unique index can be partial, or be dropped. */
  duplicateError(): Error {
    const { label, keyColumns } = this.watch;
    const by = keyColumns.map(({ name }) => name).join(' and ');
    return new Error(
      `Two rows of ${label} have the same ${by}. Narrow the watch with \`visible\`, or write a load().`,
    );
  }

  private get visibility(): string[] {
    return visibilitySql(this.watch).map((condition) => `"row".${condition}`);
  }
}

function arrayTypeOf({ keyType = 'text', baseType, isEnum }: TableColumn): string {
  return `${keyType === 'text' && !isEnum ? baseType : sqlTypeOf(keyType)}[]`;
}

function equalsPart({ name, baseType, isEnum }: TableColumn, at: number): string {
  const column = `"row".${pg.escapeIdentifier(name)}`;
  if (!isEnum) return `${column} = wanted.part${at}`;
  // A cast would refuse a word that the enum lacks, where we want it to find no row.
  const labels = `unnest(enum_range(CAST(NULL AS ${baseType})))`;
  return `CAST(${column} AS ${baseType}) = (SELECT label FROM ${labels} label WHERE label::text = wanted.part${at})`;
}
