import { SetupError } from '../errors.js';
import type { TableColumn, TableColumns } from '../freshness/table-columns.js';
import { tableLabel, type TableName } from '../freshness/watch.js';
import type { Tables } from '../tables/tables.js';
import type { WatchedTable } from '../tables/watched-table.js';

/** By table name, the columns that watches name and their SQL types. The first is the primary key. */
export type TableTypes = Readonly<Record<string, Readonly<Record<string, string>>>>;

/** Each key type, by the names that SQL has for it. */
const KEY_TYPES = [
  ['smallint', /^(smallint|int2|smallserial)$/i],
  ['integer', /^(integer|int4?|serial)$/i],
  ['bigint', /^(bigint|int8|bigserial)$/i],
  ['uuid', /^uuid$/i],
  ['text', /^(text|citext|enum|varchar|character varying)(\(\d+\))?$/i],
] as const;

/** Describes tables from the test's `tables` option, since there is no Postgres to ask. */
export class DeclaredTables implements Pick<Tables, keyof Tables> {
  constructor(private readonly types: TableTypes) {}

  async describe(table: TableName): Promise<TableColumns> {
    const name = tableLabel(table);
    const columns = Object.entries(this.types[name] ?? {}).map(([column, sqlType]): TableColumn => {
      const keyType = KEY_TYPES.find(([, names]) => names.test(sqlType))?.[0];
      return { name: column, sqlType, baseType: sqlType, isEnum: false, keyType };
    });
    if (columns[0]) return { primaryKey: [columns[0].name], columns };
    throw new SetupError(
      `The table ${name} is watched, but there is no database here to describe it. ` +
        `Give its key's type: PreheatTestingModule.forRoot({ tables: { '${name}': { id: 'integer' } } }).`,
    );
  }

  async withKeyTypes(watch: WatchedTable): Promise<WatchedTable> {
    return watch;
  }

  async isUnique(): Promise<boolean> {
    return true;
  }
}
