import type { QueryRunner } from 'typeorm';

type CatalogTable = 'shops' | 'categories' | 'products' | 'product_variants';

/** The one transaction of an import. Its tables are temporary and end with it, which suits a pooler. */
export class Session {
  constructor(
    private readonly runner: QueryRunner,
    private readonly isDryRun: boolean,
  ) {}

  /** Waits for any other import to end. */
  async begin(): Promise<void> {
    await this.runner.startTransaction('READ COMMITTED');
    // The staged tables change faster than their statistics, and only a hash join stays linear
    // however wrong those are.
    await this.run(`
      SET LOCAL enable_nestloop = off;
      SET LOCAL enable_mergejoin = off;
      SET LOCAL jit = off;
      SET LOCAL work_mem = '64MB';
      SET LOCAL statement_timeout = 0;
      SELECT pg_advisory_xact_lock(hashtext('preheat import'))`);
    if (this.isDryRun) await this.run('CREATE TEMP SEQUENCE rehearsal_ids INCREMENT -1');
  }

  /** Gives the number of rows written. */
  async run(sql: string, parameters?: unknown[]): Promise<number> {
    return (await this.runner.query(sql, parameters, true)).affected ?? 0;
  }

  async rows<Row>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.runner.query(sql, parameters, true)).records as Row[];
  }

  async count(rows: string): Promise<number> {
    const [row] = await this.rows<{ count: number }>(`SELECT count(*)::int AS count FROM ${rows}`);
    return row?.count ?? 0;
  }

  /**
   * SQL for a new id. The column's default looks each id up before using it, which is too slow in bulk.
   * A dry run leaves the sequence alone, since a rollback would not give its numbers back.
   */
  async newId(table: CatalogTable): Promise<string> {
    if (this.isDryRun) return `nextval('rehearsal_ids')`;
    await this.run(`
      SELECT setval('${table}_id_seq', max(id)) FROM ${table} WHERE id < 1::bigint << 62
      HAVING max(id) >= (SELECT last_value FROM ${table}_id_seq)`);
    return `nextval('${table}_id_seq')`;
  }
}
