import type { MigrationInterface, QueryRunner } from 'typeorm';

const TABLES = ['shops', 'categories', 'products', 'product_variants', 'reviews'];

const alterIdFunctions = (change: string) =>
  TABLES.map((table) => `ALTER FUNCTION next_${table}_id() ${change}`).join(';');

/**
 * A default id is looked up before it is used, and Postgres keeps the plan of that look-up. One that was made
 * while the table was small scanned the whole table for each new row.
 */
export class IndexedIdCheck1798761600101 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(alterIdFunctions('SET enable_seqscan = off'));
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(alterIdFunctions('RESET enable_seqscan'));
  }
}
