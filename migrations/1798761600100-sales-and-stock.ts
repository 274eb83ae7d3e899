import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Times are in milliseconds, as a cached price switches. */
const TERMS = {
  sale_price: 'numeric',
  sale_starts_at: 'timestamptz(3)',
  sale_ends_at: 'timestamptz(3)',
  sold_out: 'boolean NOT NULL DEFAULT false',
};

const COLUMNS = {
  products: { ...TERMS, listed: 'boolean NOT NULL DEFAULT true', options: 'jsonb', member_ids: 'bigint[]' },
  product_variants: TERMS,
};

/** Timed sales, more kinds of product, and the stock route's idempotency keys. No table is rewritten. */
export class SalesAndStock1798761600100 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    for (const [table, columns] of Object.entries(COLUMNS)) {
      const additions = Object.entries(columns).map(([name, type]) => `ADD ${name} ${type}`);
      await runner.query(`ALTER TABLE ${table} ${additions.join(', ')}`);
    }
    await runner.query(`
      CREATE TABLE stock_receipts (
        idempotency_key text PRIMARY KEY,
        digest text NOT NULL, -- of the changes, to notice a key that is reused for others
        outcome json NOT NULL,
        created_at timestamptz NOT NULL DEFAULT now()
      );
      CREATE INDEX stock_receipts_by_age ON stock_receipts (created_at)`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE stock_receipts');
    for (const [table, columns] of Object.entries(COLUMNS)) {
      const removals = Object.keys(columns).map((name) => `DROP ${name} CASCADE`);
      await runner.query(`ALTER TABLE ${table} ${removals.join(', ')}`);
    }
  }
}
