import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addIndexes, dropIndexes } from './indexes.js';

const INDEXES = {
  // An index refuses a long value, and no write may fail for that. `hasSku` searches by the same expression.
  products_by_sku: 'products ((left(sku, 255)) COLLATE "C") WHERE sku IS NOT NULL',
  product_variants_by_sku: 'product_variants ((left(sku, 255)) COLLATE "C") WHERE sku IS NOT NULL',
  product_variants_on_sale: `product_variants (product_id)
    INCLUDE (sale_price, sale_starts_at, sale_ends_at) WHERE sale_price IS NOT NULL`,
};

export class SkuAndSaleIndexes1798761600103 implements MigrationInterface {
  up(runner: QueryRunner): Promise<void> {
    return addIndexes(runner, INDEXES);
  }

  down(runner: QueryRunner): Promise<void> {
    return dropIndexes(runner, INDEXES);
  }
}
