import { Injectable } from '@nestjs/common';
import { SetupError } from '../errors.js';
import { describeTable, type TableColumns } from '../freshness/table-columns.js';
import { tableLabel, type TableName, tableSql } from '../freshness/watch.js';
import { Postgres } from '../postgres/postgres.js';
import { sqlTypeOf } from './watched-keys.js';
import type { WatchedTable } from './watched-table.js';

/** Those of an index on expressions are found among its dependencies. */
const UNIQUE_INDEX_WITHIN = `
  SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND NOT EXISTS (
    SELECT FROM pg_attribute WHERE attrelid = indrelid AND attname <> ALL($2) AND (
      attnum = ANY((indkey::int2[])[0:indnkeyatts - 1]) OR indexprs IS NOT NULL AND attnum IN (
        SELECT refobjsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid)))`;

/** A pool's first connection, or a database that is waking up, can take longer than a read may. */
const BOOT_TIMEOUT = 30_000;

/** What the library asks Postgres about the watched tables, at boot. */
@Injectable()
export class Tables {
  constructor(private readonly postgres: Postgres) {}

  async describe(table: TableName): Promise<TableColumns> {
    const columns = await this.find(table);
    if (columns) return columns;
    throw new SetupError(
      `The table ${tableLabel(table)} is watched, but Postgres does not have it. ` +
        'Run the migration that creates it, or give its name as Postgres has it, in the same case.',
    );
  }

  /** TypeORM takes any `string` for a varchar. If Postgres has a uuid or a number, keys must be spelled as it logs them. */
  async withKeyTypes(watch: WatchedTable): Promise<WatchedTable> {
    if (!watch.keyColumns.some(({ keyType }) => keyType === 'text')) return watch;
    const table = await this.find(watch.table);
    const keyColumns = watch.keyColumns.map((column) => {
      const actual = table?.columns.find(({ name }) => name === column.name)?.keyType;
      return column.keyType === 'text' && actual ? { ...column, keyType: sqlTypeOf(actual) } : column;
    });
    return { ...watch, keyColumns };
  }

  /** Whether a key names at most one visible row. */
  async isUnique({ isByPrimaryKey, table, keyColumns, visible }: WatchedTable): Promise<boolean> {
    if (isByPrimaryKey) return true;
    const columns = [...keyColumns.map(({ name }) => name), ...Object.keys(visible)];
    const indexes = await this.postgres.query(UNIQUE_INDEX_WITHIN, [tableSql(table), columns], BOOT_TIMEOUT);
    return indexes.length > 0;
  }

  private find(table: TableName): Promise<TableColumns | undefined> {
    return this.postgres.run(({ query }) => describeTable(query, table), BOOT_TIMEOUT);
  }
}
