import type { MigrationInterface, QueryRunner } from 'typeorm';

const BATCH = 2_000;

const QUEUE_A_BATCH = `
  SELECT max(id) AS last, count(queue_listing(id, false, true))
  FROM (SELECT id FROM products WHERE id > $1::bigint OR $1 IS NULL ORDER BY id LIMIT ${BATCH}) batch`;

/** Lists the products that exist already. Each batch is a transaction, so no writer waits for longer than one takes. */
export class FillListings1798761600201 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    let last: string | null = null;
    do [{ last }] = (await runner.query(QUEUE_A_BATCH, [last])) as [{ last: string | null }];
    while (last !== null);
    await runner.query('ANALYZE product_listings, product_words');
  }

  async down(): Promise<void> {}
}
