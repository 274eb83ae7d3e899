import { query } from '../../test/support/database.js';
import { type PostgresServer, startPostgres, TestDatabase } from '../../test/support/index.js';
import { seedCatalog } from './seed.js';

const SETTINGS = {
  shared_preload_libraries: 'pg_stat_statements',
  shared_buffers: '1GB',
  max_wal_size: '4GB',
};

/** The statement that loads products, ours or the peers'. */
const LOADS_PRODUCTS = `query LIKE ANY('{%FROM load_products%, %FROM products p%FROM shops%}')`;

const IS_POLL = `query LIKE '%preheat.poll(%'`;
/** These travel in one message with their poll, which counts for all. */
const BEGINS_POLL = `query LIKE ANY('{SET TRANSACTION%, SET LOCAL search_path%}')`;

export interface QueryCounts {
  productQueries: number;
  productRows: number;
  /** Polls, scans and everything else included. */
  statements: number;
  polls: number;
}

/** A Postgres server that seeds each size of catalog once, and hands out clones. */
export class Catalogs {
  private readonly templates = new Map<number, string>();
  private clones = 0;

  private constructor(readonly server: PostgresServer) {}

  static async start(settings: Record<string, string> = {}): Promise<Catalogs> {
    const server = await startPostgres({ settings: { ...SETTINGS, ...settings } });
    await query(server.url, 'CREATE EXTENSION pg_stat_statements');
    return new Catalogs(server);
  }

  async clone(products: number): Promise<Catalog> {
    const template = this.templates.get(products) ?? (await this.seed(products));
    const name = `catalog_${++this.clones}`;
    await query(this.server.url, `CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY FILE_COPY`);
    return new Catalog(this.server.url, name);
  }

  private async seed(products: number): Promise<string> {
    const database = await this.server.createDatabase({ catalog: true });
    await seedCatalog(database, products);
    const name = new URL(database.url).pathname.slice(1);
    // A template must have no sessions.
    await query(
      this.server.url,
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`,
    );
    this.templates.set(products, name);
    return name;
  }
}

/** One clone, and what Postgres says was asked of it. The counting is done from another database. */
export class Catalog extends TestDatabase {
  private readonly observer: TestDatabase;

  constructor(
    serverUrl: string,
    private readonly name: string,
  ) {
    super(new URL(`/${name}`, serverUrl).href);
    this.observer = new TestDatabase(serverUrl);
  }

  /** Returns a function that gives the counts since now. */
  async startCounting(): Promise<() => Promise<QueryCounts>> {
    const before = await this.totals();
    return async () => {
      const now = await this.totals();
      return {
        productQueries: now.productQueries - before.productQueries,
        productRows: now.productRows - before.productRows,
        statements: now.statements - before.statements,
        polls: now.polls - before.polls,
      };
    };
  }

  async productQueriesInFlight(): Promise<number> {
    const sessions = await this.observer.query(
      `SELECT FROM pg_stat_activity WHERE datname = $1 AND state = 'active' AND ${LOADS_PRODUCTS}`,
      [this.name],
    );
    return sessions.length;
  }

  private async totals(): Promise<QueryCounts> {
    const [totals] = await this.observer.query<QueryCounts>(
      `SELECT coalesce(sum(calls) FILTER (WHERE ${LOADS_PRODUCTS}), 0)::int AS "productQueries",
         coalesce(sum(rows) FILTER (WHERE ${LOADS_PRODUCTS}), 0)::int AS "productRows",
         coalesce(sum(calls) FILTER (WHERE ${IS_POLL}), 0)::int AS polls,
         coalesce(sum(calls) FILTER (WHERE NOT ${BEGINS_POLL}), 0)::int AS statements
       FROM pg_stat_statements JOIN pg_database ON pg_database.oid = dbid WHERE datname = $1`,
      [this.name],
    );
    return totals as QueryCounts;
  }
}
