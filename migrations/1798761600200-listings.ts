import type { MigrationInterface, QueryRunner } from 'typeorm';
import { TABLES } from './listings/tables-sql.js';
import { triggersSql } from './listings/triggers-sql.js';
import { wordsSql } from './listings/words-sql.js';

/** The tables that lists and searches read, and the triggers that keep them. The next migration fills them. */
export class Listings1798761600200 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    const [{ schema, isUnicode }] = (await runner.query(
      `SELECT quote_ident(current_schema()) AS schema, getdatabaseencoding() = 'UTF8' AS "isUnicode"`,
    )) as [{ schema: string; isUnicode: boolean }];
    await runner.query([TABLES, wordsSql(isUnicode), triggersSql(schema)].join(';'));
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP FUNCTION queue_products, queue_product_variants, queue_lagging_price, clear_listings,
        work_off_listing_queue, queue_listing, refresh_listings, refresh_words, search_words, without_markup
        CASCADE;
      DROP TABLE product_listings, product_words, listing_counts, listing_queue`);
  }
}
