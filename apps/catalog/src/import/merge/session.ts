import { SystemClock, UnavailableError, withDeadline } from 'nestjs-preheat';
import type { Client } from 'pg';
import type { DataSource, QueryRunner } from 'typeorm';

type CatalogTable = 'shops' | 'categories' | 'products' | 'product_variants';

export interface Deadlines {
  /** For one statement, or for the wait until another import ends. */
  statementMs: number;
  /** For the pause between two statements. After it, Postgres takes the connection for lost. */
  silenceMs: number;
}

const DEADLINES: Deadlines = { statementMs: 30 * 60_000, silenceMs: 60_000 };

/** From this many new products on, the planner should learn of them before the first reader comes. */
const WORTH_ANALYZING = 1_000;

/** The one transaction of an import. Its tables are temporary and end with it, which suits a pooler. */
export class Session {
  private readonly clock = new SystemClock();
  private readonly runner: QueryRunner;

  constructor(
    dataSource: DataSource,
    private readonly isDryRun: boolean,
    private readonly deadlines = DEADLINES,
  ) {
    this.runner = dataSource.createQueryRunner('master');
  }

  async begin(): Promise<void> {
    const { statementMs, silenceMs } = this.deadlines;
    await this.runner.connect();
    await this.answer(this.runner.startTransaction('READ COMMITTED'), silenceMs);
    // The staged tables change faster than their statistics, and only a hash join stays linear however wrong
    // those are. Keepalives notice a connection that is lost in the middle of a message.
    await this.run(`
      SET LOCAL enable_nestloop = off;
      SET LOCAL enable_mergejoin = off;
      SET LOCAL jit = off;
      SET LOCAL work_mem = '64MB';
      SET LOCAL statement_timeout = ${statementMs};
      SET LOCAL idle_in_transaction_session_timeout = ${silenceMs};
      SET LOCAL tcp_keepalives_idle = 30;
      SET LOCAL tcp_keepalives_interval = 10;
      SET LOCAL tcp_keepalives_count = 3`);
    if (this.isDryRun) await this.run('CREATE TEMP SEQUENCE rehearsal_ids INCREMENT -1');
  }

  /** Only one import at a time changes the catalog. */
  async takeTurn(): Promise<void> {
    await this.run(`SELECT pg_advisory_xact_lock(hashtext('preheat import'))`);
  }

  async commit(addedProducts: number): Promise<void> {
    // Deferred triggers do their work now, and must not inherit the planner settings of the staged tables.
    await this.run('SET LOCAL enable_nestloop = DEFAULT; SET LOCAL enable_mergejoin = DEFAULT');
    await this.answer(this.runner.commitTransaction());
    if (addedProducts < WORTH_ANALYZING) return;
    const tables = `products (id, shop_id, category_id, published), product_variants (product_id),
      product_listings, product_words`;
    // The import has happened, even if this fails.
    await this.run(`ANALYZE ${tables}`).catch(() => undefined);
  }

  /** Rolls back what was not committed. */
  async end(): Promise<void> {
    // A rollback fails only on a lost connection, and the error that got us here says more.
    if (this.runner.isTransactionActive) {
      await this.answer(this.runner.rollbackTransaction(), this.deadlines.silenceMs).catch(() => undefined);
    }
    await this.runner.release();
  }

  /** Gives the number of rows written. */
  async run(sql: string, parameters?: unknown[]): Promise<number> {
    return (await this.answer(this.runner.query(sql, parameters, true))).affected ?? 0;
  }

  async rows<Row>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.answer(this.runner.query(sql, parameters, true))).records as Row[];
  }

  async count(rows: string): Promise<number> {
    const [row] = await this.rows<{ count: number }>(`SELECT count(*)::int AS count FROM ${rows}`);
    return row?.count ?? 0;
  }

  async has(rows: string): Promise<boolean> {
    return (await this.rows(`SELECT FROM ${rows} LIMIT 1`)).length > 0;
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

  /** Postgres ends a statement at its deadline. If not even that is heard of, the connection is lost. */
  private async answer<T>(step: Promise<T>, limit = this.deadlines.statementMs + this.deadlines.silenceMs) {
    return withDeadline(this.clock, limit, step, () => {
      void this.runner.connect().then((client: Client) => client.end());
      return new UnavailableError(`Postgres did not answer the import within ${limit / 1000} s.`);
    });
  }
}
