import type { MigrationInterface, QueryRunner } from 'typeorm';
import { dropIndexes, replaceIndex } from './indexes.js';

const TERMS = 'listed, shop_id, category_id, price';

const INDEXES = [
  {
    from: 'product_listings_pkey',
    to: 'listings_by_product',
    before: 'product_listings (product_id, starts_at)',
    after: `product_listings (product_id, starts_at) INCLUDE (ends_at, available, on_sale, ${TERMS})`,
  },
  {
    from: 'listings_on_sale',
    to: 'listings_reduced',
    before: 'product_listings (ends_at) WHERE on_sale',
    after: `product_listings (ends_at) INCLUDE (product_id, starts_at, available, ${TERMS}) WHERE on_sale`,
  },
  {
    from: 'listings_sold_out',
    to: 'listings_unavailable',
    before: 'product_listings (product_id) WHERE NOT available',
    after: `product_listings (product_id) INCLUDE (starts_at, ends_at, on_sale, ${TERMS}) WHERE NOT available`,
  },
];

/** A search joins tens of thousands of listings through these indexes. They now spare it the table's rows. */
export class CoveringLookUps1798761600912 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    for (const { from, to, after } of INDEXES) await replaceIndex(runner, from, to, after);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE product_listings DROP CONSTRAINT IF EXISTS listings_by_product,
        DROP CONSTRAINT IF EXISTS product_listings_pkey, ADD PRIMARY KEY (product_id, starts_at)`);
    for (const { from, to, before } of INDEXES) {
      await dropIndexes(runner, { [to]: '' });
      await runner.query(`CREATE INDEX IF NOT EXISTS ${from} ON ${before}`);
    }
  }
}
