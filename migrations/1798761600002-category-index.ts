import type { MigrationInterface, QueryRunner } from 'typeorm';

/**
 * Deleting a category must find its unpublished products too, which `products_by_category` leaves out.
 * With no id in it, Postgres stores equal entries once, so the index is small and quick to count.
 */
export class CategoryIndex1798761600002 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(
      'CREATE INDEX IF NOT EXISTS products_in_category ON products (category_id, published)',
    );
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP INDEX products_in_category');
  }
}
