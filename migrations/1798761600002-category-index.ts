import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addIndexes, dropIndexes } from './indexes.js';

const INDEXES = { products_in_category: 'products (category_id, published)' };

/**
 * Deleting a category must find its unpublished products too, which `products_by_category` leaves out.
 * With no id in it, Postgres stores equal entries once, so the index is small and quick to count.
 */
export class CategoryIndex1798761600002 implements MigrationInterface {
  up(runner: QueryRunner): Promise<void> {
    return addIndexes(runner, INDEXES);
  }

  down(runner: QueryRunner): Promise<void> {
    return dropIndexes(runner, INDEXES);
  }
}
