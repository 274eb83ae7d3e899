import type { MigrationInterface, QueryRunner } from 'typeorm';
import { dropIndexes, replaceIndex } from './indexes.js';

const TERMS = 'starts_at, ends_at, available, on_sale';

const INDEXES = [
  {
    from: 'listings_by_category',
    to: 'listings_in_category',
    on: (included: string) => `product_listings (category_id, product_id) ${included} WHERE listed`,
    before: 'INCLUDE (starts_at)',
    after: `INCLUDE (${TERMS}, shop_id, price)`,
  },
  {
    from: 'listings_by_shop',
    to: 'listings_in_shop',
    on: (included: string) => `product_listings (shop_id, category_id, product_id) ${included} WHERE listed`,
    before: 'INCLUDE (starts_at)',
    after: `INCLUDE (${TERMS}, price)`,
  },
  {
    from: 'listings_by_price',
    to: 'listings_in_price_order',
    on: (included: string) => `product_listings (price, product_id) ${included} WHERE listed`,
    before: 'INCLUDE (starts_at, ends_at, category_id)',
    after: `INCLUDE (${TERMS}, shop_id, category_id)`,
  },
  {
    from: 'products_by_popularity',
    to: 'products_in_popular_order',
    on: (included: string) => `products (popularity DESC NULLS LAST, id) ${included} WHERE published`,
    before: '',
    after: 'INCLUDE (shop_id, category_id, listed)',
  },
];

/** Each order's index now holds what lists filter by. To read a product's row costs many times a step along it. */
export class CoveringIndexes1798761600910 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    for (const { from, to, on, after } of INDEXES) await replaceIndex(runner, from, to, on(after));
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const { from, to, on, before } of INDEXES) {
      await dropIndexes(runner, { [to]: '' });
      await runner.query(`CREATE INDEX IF NOT EXISTS ${from} ON ${on(before)}`);
    }
  }
}
