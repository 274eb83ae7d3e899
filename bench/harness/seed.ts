import type { TestDatabase } from '../../test/support/index.js';
import { zipfIds } from './keys.js';

export const CATEGORIES = 100;
export const SHOPS = 50;
const REVIEWED_PRODUCTS = 1_000;

const WORDS =
  `the and with for from solid oak steel linen cotton handle finish lasts years daily kitchen table light
  warm grey natural oiled turned woven cast polished recycled sturdy folds flat wipes clean dishwasher safe workshop
  small batches every piece differs slightly gift boxed repair spare parts balanced weight smooth edge keeps heat
  evenly stacks neatly travel garden winter morning coffee bread guests shelf hook strap pocket lining stitched brass
  copper glazed stoneware tested guarantee delivered assembled measures holds litres colour deepens patina`.split(
    /\s+/,
  );

/** Descriptions are cut from this, so that they compress like prose and not like one repeated line. */
const PROSE = zipfIds(800, WORDS.length)
  .map((rank) => WORDS[Number(rank) - 1])
  .join(' ');

export const describing = (characters: number) =>
  `'<p>' || substr(repeat('${PROSE}', ${Math.ceil(characters / 2_000)}), 1 + (id * 37 % 2000)::int, ${characters}) || '</p>'`;

/** Products 1 to `products`, most popular first, each with two variants and about 1.8 kB of JSON. */
export async function seedCatalog(database: TestDatabase, products: number): Promise<void> {
  await switchTriggers(database, 'off');
  await database.query(`
    SET LOCAL session_replication_role = replica; -- skips the foreign key checks

    INSERT INTO shops (id, name, level, good_comment_rate)
    SELECT id, 'Workshop ' || id, 1 + id % 5, 0.97 FROM generate_series(1, ${SHOPS}) id;

    INSERT INTO categories (id, name) SELECT id, 'Shelf ' || id FROM generate_series(1, ${CATEGORIES}) id;

    INSERT INTO products (id, shop_id, category_id, handle, name, description, price, compare_at_price, stock,
      pictures, specification, service, color, size, popularity)
    SELECT id, 1 + id % ${SHOPS}, 1 + id % ${CATEGORIES}, 'bowl-' || id, 'Serving bowl ' || id, ${describing(900)},
      10.99 + id % 90, 120.00, 1 + id % 40,
      ARRAY['https://shop.example/' || md5(id::text) || '.jpg', 'https://shop.example/' || md5(id || 'b') || '.jpg'],
      '{"Material": "Ash", "Weight": "400 g", "Origin": "Portugal"}', 'Free returns for 30 days', 'Natural', '24 cm',
      ${products} - id
    FROM generate_series(1, ${products}) id;

    INSERT INTO product_variants (id, product_id, sku, options, price, stock)
    SELECT id, id / 2, 'B-' || id, (ARRAY['{"Size": "Small"}', '{"Size": "Large"}']::jsonb[])[1 + id % 2],
      10.99 + id / 2 % 90 + id % 2, id % 40
    FROM generate_series(2, ${2 * products + 1}) id;

    INSERT INTO reviews (id, product_id, rating, body, created_at)
    SELECT id, id / 3, 3 + id % 3, 'Well made, and it came quickly.', timestamptz '2025-01-01Z' + id * interval '1 hour'
    FROM generate_series(3, ${3 * Math.min(products, REVIEWED_PRODUCTS) + 2}) id`);
  await fillListings(database, products, { withWords: false });
  await switchTriggers(database, 'on');
  await database.query('VACUUM (FREEZE, ANALYZE)');
}

/** Does the work of the catalog's own triggers, on two cores. Words take longest, and only a search needs them. */
export async function fillListings(database: TestDatabase, products: number, { withWords = false }) {
  const fill = (half: number) =>
    database.query(`
      SET LOCAL gin_pending_list_limit = '256MB'; SET LOCAL work_mem = '256MB';
      SELECT refresh_listings(ids) ${withWords ? ', refresh_words(ids)' : ''}
      FROM generate_series(${1 + half * 2_000}, ${products}, 4000) first,
        LATERAL (SELECT ARRAY(SELECT generate_series(first::bigint, first + 1999)) AS ids OFFSET 0) batch`);
  await Promise.all([fill(0), fill(1)]);
}

/** The change log's triggers. Those of the foreign keys stay. */
export async function switchTriggers(database: TestDatabase, state: 'on' | 'off'): Promise<void> {
  const statements = await database.query<{ sql: string }>(
    `SELECT format('ALTER TABLE %s %s TRIGGER %I', tgrelid::regclass, $1::text, tgname) AS sql
     FROM pg_trigger WHERE NOT tgisinternal`,
    [state === 'on' ? 'ENABLE ALWAYS' : 'DISABLE'],
  );
  await database.query(statements.map(({ sql }) => sql).join(';'));
}
