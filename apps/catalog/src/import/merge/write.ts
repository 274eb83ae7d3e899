import { UNCLEAR_CURRENCY } from '../formats/currencies.js';
import type { Part, Parts } from '../formats/entries.js';
import type { Session } from './session.js';

/** Column by column, the SQL of the value to write. */
type Values = Record<string, string>;

/** Each staged product as `s`, with all that belongs to it. */
const STAGED_PRODUCTS = `
  staged_products s
  JOIN staged_details d USING (line)
  LEFT JOIN staged_categories c USING (category)
  LEFT JOIN (
    SELECT line, array_agg(url ORDER BY position, first_line) AS urls
    FROM (
      SELECT r.line, url, min(position) AS position, min(pic.line) AS first_line
      FROM staged_pictures pic JOIN staged_refs r ON r.ref = pic.parent GROUP BY r.line, url
    ) distinct_pictures GROUP BY line
  ) gallery ON gallery.line = s.line`;

const PRODUCT_PARTS: Partial<Record<Part, Values>> = {
  category: { category_id: 'c.id' },
  color: { color: 'd.color' },
  compareAtPrice: { compare_at_price: 's.compare_at_price' },
  description: { description: 'd.description' },
  pictures: { pictures: `coalesce(gallery.urls, d.pictures, '{}')` },
  popularity: { popularity: 'coalesce(d.popularity, 0)' },
  service: { service: 'd.service' },
  size: { size: 'd.size' },
  specification: { specification: 'd.specification' },
  stock: { stock: 's.stock' },
};

const VARIANT_PARTS: Partial<Record<Part, Values>> = {
  compareAtPrice: { compare_at_price: 'v.compare_at_price' },
  stock: { stock: 'v.stock' },
  variantPicture: { picture: 'v.picture' },
};

/** The values of the parts that the file gives, or of all. */
const valuesOf = (parts: Partial<Record<Part, Values>>, gives?: Parts): Values =>
  Object.fromEntries(
    Object.entries(parts).flatMap(([part, values]) =>
      !gives || gives[part as Part] ? Object.entries(values) : [],
    ),
  );

const columnsOf = (values: Values, prefix = '') =>
  Object.keys(values)
    .map((column) => prefix + column)
    .join(', ');
const sqlOf = (values: Values) => Object.values(values).join(', ');

/** Runs a write, and notes in `changed_products` the products that it returns. */
const noteChanges = (session: Session, write: string) =>
  session.run(`WITH written (id) AS (${write}) INSERT INTO changed_products SELECT id FROM written`);

/** Writes only the rows that differ, so that the caches lose only what changed. */
export async function updateStored(session: Session, gives: Parts, republish: boolean): Promise<void> {
  const product = {
    name: 's.name',
    price: 's.price',
    handle: 'coalesce(s.handle, p.handle)',
    source_id: 'coalesce(s.source_id, p.source_id)',
    sku: 'coalesce(s.sku, p.sku)',
    currency: `coalesce(nullif(s.currency, '${UNCLEAR_CURRENCY}'), p.currency)`,
    published: `coalesce(d.published, ${republish ? 'true' : 'p.published'})`,
    ...valuesOf(PRODUCT_PARTS, gives),
  };
  await noteChanges(
    session,
    `UPDATE products p SET (${columnsOf(product)}) = (${sqlOf(product)})
     FROM ${STAGED_PRODUCTS}
     WHERE p.id = s.id AND s.problem IS NULL AND (${columnsOf(product, 'p.')}) IS DISTINCT FROM (${sqlOf(product)})
     RETURNING p.id`,
  );
  if (!gives.variants) return;

  const variant = {
    options: 'v.options',
    price: 'v.price',
    sku: 'coalesce(v.sku, t.sku)',
    ...valuesOf(VARIANT_PARTS, gives),
  };
  const imported = 'SELECT id FROM staged_products WHERE problem IS NULL';
  await noteChanges(
    session,
    `DELETE FROM product_variants t
     WHERE product_id IN (${imported}) AND NOT EXISTS (SELECT FROM staged_variants v WHERE v.id = t.id)
     RETURNING product_id`,
  );
  await noteChanges(
    session,
    `UPDATE product_variants t SET (${columnsOf(variant)}) = (${sqlOf(variant)})
     FROM staged_variants v
     WHERE t.id = v.id AND t.product_id IN (${imported})
       AND (${columnsOf(variant, 't.')}) IS DISTINCT FROM (${sqlOf(variant)})
     RETURNING t.product_id`,
  );
  await session.run(`
    INSERT INTO changed_products
    SELECT product_id FROM staged_variants WHERE id IS NULL AND problem IS NULL AND product_id IN (${imported})`);
}

/** Gives the number of new products. Ids follow the order of the file. */
export async function insertNew(session: Session): Promise<number> {
  await session.run(`
    CREATE TEMP TABLE new_products ON COMMIT DROP AS
    SELECT line, ${await session.newId('products')} AS id
    FROM staged_products WHERE id IS NULL AND problem IS NULL ORDER BY line;

    -- A handle made from a name goes to the first product that wants it, unless a given handle has it.
    CREATE TEMP TABLE taken_slugs ON COMMIT DROP AS
    SELECT line FROM (
      SELECT line, shop_id, slug, min(line) OVER (PARTITION BY shop_id, slug COLLATE "C") AS first_line
      FROM staged_products s JOIN staged_details USING (line) WHERE id IS NULL AND problem IS NULL AND handle IS NULL
    ) wanted
    LEFT JOIN (
      SELECT shop_id, handle AS slug FROM products UNION ALL SELECT shop_id, handle FROM staged_products
    ) held USING (shop_id, slug)
    WHERE line > first_line OR held.slug IS NOT NULL GROUP BY line;
    ANALYZE new_products (line), taken_slugs`);

  const product = {
    id: 'n.id',
    shop_id: 's.shop_id',
    name: 's.name',
    price: 's.price',
    handle: `coalesce(s.handle, CASE WHEN taken.line IS NULL THEN d.slug ELSE d.slug || '--' || n.id END)`,
    source_id: 's.source_id',
    sku: 's.sku',
    currency: `nullif(coalesce(s.currency, shop.currency, 'USD'), '${UNCLEAR_CURRENCY}')`,
    published: 'coalesce(d.published, true)',
    ...valuesOf(PRODUCT_PARTS),
  };
  // A foreign key's cached plan may date from when its table was tiny, and scan all of it for every row.
  await session.run('DISCARD PLANS');
  const added = await session.run(`
    INSERT INTO products (${columnsOf(product)})
    SELECT ${sqlOf(product)}
    FROM ${STAGED_PRODUCTS}
    JOIN new_products n ON n.line = s.line
    LEFT JOIN taken_slugs taken ON taken.line = s.line
    LEFT JOIN (
      SELECT shop_id, min(currency) AS currency FROM products WHERE shop_id IN (SELECT shop_id FROM staged_products)
      GROUP BY shop_id HAVING min(currency) = max(currency)
    ) shop ON shop.shop_id = s.shop_id`);

  await session.run(`
    DISCARD PLANS;
    INSERT INTO product_variants (id, product_id, sku, options, price, compare_at_price, stock, picture)
    SELECT ${await session.newId('product_variants')}, coalesce(s.id, n.id),
           v.sku, v.options, v.price, v.compare_at_price, v.stock, v.picture
    FROM staged_variants v
    JOIN staged_products s ON s.line = v.product_line AND s.problem IS NULL
    LEFT JOIN new_products n ON n.line = s.line
    WHERE v.id IS NULL AND v.problem IS NULL
    ORDER BY v.line`);
  return added;
}

/** Must run before the new products are inserted. One whose row was skipped is not missing. */
export const unpublishMissing = (session: Session): Promise<number> =>
  session.run(`
    UPDATE products p SET published = false
    WHERE published AND shop_id IN (SELECT shop_id FROM staged_products)
      AND NOT EXISTS (SELECT FROM staged_products s WHERE s.id = p.id)`);
