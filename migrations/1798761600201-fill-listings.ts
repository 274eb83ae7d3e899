import type { DataSource, EntityManager, MigrationInterface, QueryRunner } from 'typeorm';

const BATCH = 1_000;

/** After the last batch, the cursor is null. */
const QUEUE_A_BATCH = `
  WITH queued AS (
    SELECT id, queue_listing(id, false, true) FROM (SELECT id FROM products WHERE id >= $1 ORDER BY id LIMIT ${BATCH}) batch
  )
  UPDATE listing_backfill SET next_id = (SELECT min(id) FROM products WHERE id > (SELECT max(id) FROM queued))`;

/**
 * To list the products that exist already takes minutes in a large catalog, and the migrations' transaction
 * holds locks. So this only notes where to begin, and `fillPendingListings` does the work after the commit.
 */
export class FillListings1798761600201 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE listing_backfill AS SELECT min(id) AS next_id FROM products;
      ALTER TABLE listing_backfill REPLICA IDENTITY FULL`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE listing_backfill');
  }
}

/** Each batch is a transaction, so no writer waits for longer than one takes, and an interrupted run goes on. */
export async function fillPendingListings(dataSource: DataSource): Promise<void> {
  let batches = 0;
  while (await dataSource.transaction('READ COMMITTED', queueNextBatch)) batches++;
  if (batches > 0) await dataSource.query('ANALYZE product_listings, product_words, search_vocabulary');
}

/** Instances that start together take turns at the cursor's lock. */
async function queueNextBatch(manager: EntityManager): Promise<boolean> {
  const [cursor] = await manager.query<{ next_id: string }[]>(
    'SELECT next_id FROM listing_backfill WHERE next_id IS NOT NULL FOR UPDATE',
  );
  if (cursor) await manager.query(QUEUE_A_BATCH, [cursor.next_id]);
  return cursor !== undefined;
}
