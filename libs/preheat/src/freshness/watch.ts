import { createHash } from 'node:crypto';
import pg from 'pg';

/** Without a schema, the search path decides. */
export interface TableName {
  readonly schema?: string | undefined;
  readonly name: string;
}

/** Which changes to a table matter to a cache. All names are as Postgres has them, with no quotes. */
export interface Watch {
  /** Equal watches have equal names. */
  readonly name: string;
  readonly table: TableName;
  /** The columns whose values make up the key of a row's entries. Empty means the primary key. */
  readonly by: readonly string[];
  /** Only changes to these count. `undefined` is every column, those added later too. */
  readonly columns: readonly string[] | undefined;
  readonly ignored: readonly string[];
  /** A row without these values counts as deleted. `null` stands for IS NULL. */
  readonly visible: Readonly<Record<string, string | null>>;
}

type Given = Pick<Watch, 'table'> & Partial<Omit<Watch, 'name'>>;

/** The columns that decide a row's key, or whether it is visible, always count. */
export function defineWatch({ table, by = [], columns, ignored = [], visible = {} }: Given): Watch {
  const decisive = [...by, ...Object.keys(visible)];
  const sorted = (names: readonly string[]) => [...new Set(names)].sort();
  const watch = {
    table: { schema: table.schema, name: table.name },
    by,
    columns: columns && sorted([...decisive, ...columns.filter((column) => !ignored.includes(column))]),
    ignored: columns ? [] : sorted(ignored.filter((column) => !decisive.includes(column))),
    visible: Object.fromEntries(sorted(Object.keys(visible)).map((name) => [name, visible[name] ?? null])),
  };
  const digest = createHash('sha256').update(JSON.stringify(watch)).digest('hex').slice(0, 10);
  const label = table.name.toLowerCase().replace(/\W/g, '_').slice(0, 40);
  return { name: `${label}_${digest}`, ...watch };
}

export const tableSql = ({ schema, name }: TableName) =>
  (schema === undefined ? '' : `${pg.escapeIdentifier(schema)}.`) + pg.escapeIdentifier(name);

/** For messages. */
export const tableLabel = ({ schema, name }: TableName) => (schema ? `${schema}.${name}` : name);

/** SQL that gives a row's key in the same form as `Keys.toId`. */
export function keySql(columns: readonly string[], row: string): string {
  const parts = columns.map((column) => `${row}.${pg.escapeIdentifier(column)}::pg_catalog.text`).join(', ');
  return columns.length === 1 ? parts : `pg_catalog.to_json(ARRAY[${parts}])::pg_catalog.text`;
}

/** Conditions such as `"published" = 'true'`, which a visible row meets. */
export function visibilitySql({ visible }: Watch): string[] {
  return Object.entries(visible).map(
    ([column, value]) =>
      `${pg.escapeIdentifier(column)} ${value === null ? 'IS NULL' : `= ${pg.escapeLiteral(value)}`}`,
  );
}
