import type { MigrationInterface, QueryRunner } from 'typeorm';
import { Listings1798761600200 } from './1798761600200-listings.js';
import { CoveringIndexes1798761600910 } from './1798761600910-covering-indexes.js';
import { CheaperListings1798761600911 } from './1798761600911-cheaper-listings.js';
import { CoveringLookUps1798761600912 } from './1798761600912-covering-look-ups.js';
import { addIndexes, dropIndexes, replaceIndex } from './indexes.js';
import { NEW_INDEXES, TABLES, WIDER_INDEXES } from './offers/tables-sql.js';
import { triggersSql } from './offers/triggers-sql.js';
import { indexSql, trigramIndexSql } from './search/index-sql.js';
import { wordsSql } from './search/words-sql.js';

/** `fillPendingListings` then works every product out again, after the commit. */
const REFILL = 'UPDATE listing_backfill SET next_id = (SELECT min(id) FROM products)';

/** Lists go by each variant's and member's offer, and a search by all the words of a product's page. */
export class OffersAndSearch1798761601250 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    const [trigrams, unaccent] = [await install(runner, 'pg_trgm'), await install(runner, 'unaccent')];
    const [{ schema, isUnicode }] = (await runner.query(
      `SELECT quote_ident(current_schema()) AS schema, getdatabaseencoding() = 'UTF8' AS "isUnicode"`,
    )) as [{ schema: string; isUnicode: boolean }];
    await runner.query(TABLES);
    await dropIndexes(runner, { listings_by_product: '' }); // a key that was yet to be built
    await addIndexes(runner, NEW_INDEXES);
    for (const [from, [to, definition]] of Object.entries(WIDER_INDEXES))
      await replaceIndex(runner, from, to, definition);
    await runner.query(
      [
        wordsSql(isUnicode, unaccent),
        indexSql(schema, isUnicode, trigrams),
        triggersSql(schema),
        REFILL,
      ].join(';'),
    );
  }

  /** All of it is derived from the products, so the earlier tables are made anew. The extensions stay. */
  async down(runner: QueryRunner): Promise<void> {
    const wider = Object.fromEntries(Object.values(WIDER_INDEXES));
    await dropIndexes(runner, { ...NEW_INDEXES, ...wider });
    await runner.query(`
      DROP FUNCTION queue_products, queue_product_variants, queue_relatives, clear_listings, postpone_listings,
        work_off_listing_queue, queue_listing, refresh_listings, refresh_words, search_words, without_markup,
        name_owner, rename_owner, similar_words CASCADE;
      DROP TABLE product_listings, product_words, listing_counts, listing_queue, linked_categories,
        search_vocabulary, owner_words;
      ${REFILL}`);
    for (const Earlier of [
      Listings1798761600200,
      CoveringIndexes1798761600910,
      CheaperListings1798761600911,
      CoveringLookUps1798761600912,
    ])
      await new Earlier().up(runner);
  }
}

/** A dump of one schema has no extensions, so its restore also lacks the index that needs one. */
export async function restoreSearchExtensions(runner: QueryRunner): Promise<void> {
  await install(runner, 'unaccent');
  await runner.query(trigramIndexSql(await install(runner, 'pg_trgm')));
}

/** Returns the extension's schema, which need not be on the search path if it was there before. */
async function install(runner: QueryRunner, extension: string): Promise<string> {
  try {
    await runner.query(`CREATE EXTENSION IF NOT EXISTS ${extension}`);
  } catch (cause) {
    throw new Error(
      `Search needs the Postgres extension ${extension}, which could not be created (${(cause as Error).message}). ` +
        `Install Postgres's contrib package, or have an administrator run CREATE EXTENSION ${extension}.`,
      { cause },
    );
  }
  const [{ schema }] = (await runner.query(
    'SELECT extnamespace::regnamespace::text AS schema FROM pg_extension WHERE extname = $1',
    [extension],
  )) as [{ schema: string }];
  return schema;
}
