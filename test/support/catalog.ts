import type { TestDatabase } from './database.js';
import { type PostgresServer, startPostgres } from './postgres.js';

type Columns = Record<string, unknown>;

/** Writes the catalog's tables with plain SQL, as another system would. Each method returns the new id. */
export class CatalogRows {
  constructor(private readonly database: TestDatabase) {}

  shop(columns: Columns = {}): Promise<string> {
    return this.insert('shops', { name: 'Ember & Iron', ...columns });
  }

  category(columns: Columns = {}): Promise<string> {
    return this.insert('categories', { name: 'Cookware', ...columns });
  }

  /** In a shop of its own, unless one is named. */
  async product(columns: Columns = {}): Promise<string> {
    const shop_id = columns.shop_id ?? (await this.shop());
    return this.insert('products', { name: 'Kettle', price: '48.00', ...columns, shop_id });
  }

  variant(product_id: string, columns: Columns = {}): Promise<string> {
    return this.insert('product_variants', { product_id, price: '48.00', ...columns });
  }

  review(product_id: string, columns: Columns = {}): Promise<string> {
    return this.insert('reviews', { product_id, rating: 5, ...columns });
  }

  /** Products with the ids from `first` to `last`. The lower the id, the more popular. */
  async products(first: number, last: number, categoryId?: string): Promise<void> {
    await this.database.query(
      `INSERT INTO products (id, shop_id, category_id, name, price, popularity)
       SELECT id, $3, $4, 'Product ' || id, 10, 10000000 - id FROM generate_series($1::int, $2) id`,
      [first, last, await this.shop(), categoryId],
    );
  }

  private async insert(table: string, columns: Columns): Promise<string> {
    const names = Object.keys(columns);
    const [row] = await this.database.query<{ id: string }>(
      `INSERT INTO ${table} (${names.join()}) VALUES (${names.map((_, index) => `$${index + 1}`).join()}) RETURNING id`,
      Object.values(columns),
    );
    return String(row?.id);
  }
}

export const idsFrom = (first: number, last: number) =>
  Array.from({ length: last - first + 1 }, (_, offset) => String(first + offset));

/** The freshness bound, and a little for the timer. What is read after this must show the commit. */
export const afterTheBound = () => new Promise((resolve) => setTimeout(resolve, 105));

/** An empty catalog for `countQueries`, on a server of the caller's own. */
export async function startCountedCatalog(): Promise<{ postgres: PostgresServer; database: TestDatabase }> {
  const postgres = await startPostgres({ settings: { shared_preload_libraries: 'pg_stat_statements' } });
  const database = await postgres.createDatabase({ catalog: true });
  await database.query('CREATE EXTENSION pg_stat_statements');
  return { postgres, database };
}

/** How many of the catalog's queries that match `pattern` Postgres ran during `work`. */
export async function countQueries(
  database: TestDatabase,
  pattern: string,
  work: () => Promise<unknown>,
): Promise<number> {
  await database.query('SELECT pg_stat_statements_reset()');
  await work();
  const [row] = await database.query<{ calls: number }>(
    `SELECT sum(calls)::int AS calls FROM pg_stat_statements WHERE query ~ $1 AND query !~ 'preheat'`,
    [pattern],
  );
  return row?.calls ?? 0;
}

/** For a service whose jobs must not load at moments of their own. */
export const NO_BACKGROUND_WORK = {
  WARMUP_BACKGROUND: '0',
  HOT_DETECTION: 'off',
  REFRESH_CRON: 'off',
  REFRESH_TIERS: 'off',
};
