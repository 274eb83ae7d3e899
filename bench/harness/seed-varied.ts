import type { TestDatabase } from '../../test/support/index.js';
import { zipfIds } from './keys.js';
import { CATEGORIES, fillListings, SHOPS, switchTriggers } from './seed.js';

const SYLLABLES = 'ba de fi go ku la me ni po ru sa te vi wo zu an el in or ul'.split(' ');
const VOCABULARY = 20_000;
const PIECES = 10_007;

/** A made-up word. Rank 1 is in nearly every description, rank 100 in one of 16, and rank 10,000 in one of 1,000. */
export function word(rank: number): string {
  const digits = (rank + 400).toString(SYLLABLES.length).split('');
  return digits.map((digit) => SYLLABLES[parseInt(digit, SYLLABLES.length)]).join('');
}

/** What the products of a category are called. The later the category, the dearer they are. */
export const noun = (category: number) => word(VOCABULARY + category);

/**
 * A catalog in which searches differ as in a real one. Words follow Zipf's law, a name tells of the price, and
 * the last tenth of the products are a "collection". Some are Chinese, on sale, sold out or drafts.
 */
export async function seedVariedCatalog(database: TestDatabase, products: number): Promise<void> {
  const words = zipfIds(20 * PIECES, VOCABULARY).map((rank) => word(Number(rank)));
  const pieces = Array.from({ length: PIECES }, (_, at) => words.slice(20 * at, 20 * at + 20).join(' '));

  await switchTriggers(database, 'off');
  await database.query(`
    SET LOCAL session_replication_role = replica; -- skips the foreign key checks

    INSERT INTO shops (id, name) SELECT id, 'Workshop ' || id FROM generate_series(1, ${SHOPS}) id;
    INSERT INTO categories (id, name) SELECT id, 'Shelf ' || id FROM generate_series(1, ${CATEGORIES}) id;
    SELECT name_owner('s', id, name) FROM shops UNION ALL SELECT name_owner('c', id, name) FROM categories;

    CREATE TEMPORARY TABLE pieces (number int PRIMARY KEY, piece text) ON COMMIT DROP;
    INSERT INTO pieces SELECT number - 1, piece FROM unnest('{${pieces.join()}}'::text[]) WITH ORDINALITY list(piece, number);
    ANALYZE pieces;

    INSERT INTO products (id, shop_id, category_id, sku, name, description, price, stock, popularity, published,
      sale_price, sale_starts_at, sale_ends_at)
    SELECT id, 1 + id / 1000 % ${SHOPS}, category, 'SKU-' || id,
      concat_ws(' ', split_part(a.piece, ' ', 1), split_part(b.piece, ' ', 1),
        ('{${Array.from({ length: CATEGORIES }, (_, at) => noun(at + 1)).join()}}'::text[])[category],
        CASE WHEN id % 21 = 0 THEN '陶瓷茶杯' END, CASE WHEN id > ${products * 0.9} THEN 'collection' END),
      '<p>' || a.piece || '. ' || b.piece || '.</p><p>' || c.piece || '.</p>',
      price, id % 23, abs(hashint4(id)) % 100000, id % 53 <> 0,
      CASE WHEN id % 11 = 0 THEN price * 0.8 END,
      CASE WHEN id % 22 = 0 THEN now() + interval '1 day' END, CASE WHEN id % 11 = 0 THEN now() + interval '2 days' END
    FROM (
      SELECT id, 1 + id % ${CATEGORIES} AS category, 5 * (1 + id % ${CATEGORIES}) + id % 997 * 0.01 AS price
      FROM generate_series(1, ${products}) id
    ) numbers
    ${['a', 'b', 'c'].map((alias, salt) => `JOIN pieces ${alias} ON ${alias}.number = abs(hashint4(id + ${salt * products})) % ${PIECES}`).join(' ')};

    INSERT INTO product_variants (id, product_id, sku, options, price, stock)
    SELECT 2 * id + step, id, sku || '-' || step, jsonb_build_object('Size', step::text), price + step, stock
    FROM products, generate_series(0, 1) step WHERE id % 7 = 0`);
  await fillListings(database, products, { withWords: true });
  await switchTriggers(database, 'on');
  await database.query('VACUUM (FREEZE, ANALYZE)');
}
