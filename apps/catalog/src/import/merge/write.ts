import type { Parts } from '../rows/entries.js';
import { UNCLEAR_CURRENCY } from '../values/currencies.js';
import {
  columnsOf,
  noteChanges,
  sqlOf,
  termsOf,
  updateDiffering,
  valuesOf,
  type ValuesByPart,
} from './changes.js';
import type { Session } from './session.js';
import { listChoices } from './variants.js';

/** Each staged product as `s`, with all that belongs to it. */
const STAGED_PRODUCTS = `
  staged_products s
  JOIN staged_details d USING (line)
  LEFT JOIN staged_placements placed USING (categories)
  LEFT JOIN staged_choices choices USING (line)
  LEFT JOIN staged_groups grouped USING (line)
  LEFT JOIN (
    SELECT line, array_agg(url ORDER BY position, place) AS urls
    FROM (
      SELECT r.line, url, min(position) AS position, min(pic.line::bigint << 32 | number) AS place
      FROM staged_pictures pic JOIN staged_refs r ON r.ref = pic.parent GROUP BY r.line, url
    ) distinct_pictures GROUP BY line
  ) gallery USING (line)`;

const PRODUCT_PARTS: ValuesByPart = {
  ...termsOf('s'),
  category: { category_id: 'placed.ids[1]', other_category_ids: `nullif(placed.ids[2:], '{}')` },
  color: { color: 'd.color' },
  description: { description: 'd.description' },
  members: { member_ids: 'grouped.member_ids' },
  pictures: { pictures: `coalesce(gallery.urls, d.pictures, '{}')` },
  popularity: { popularity: 'coalesce(d.popularity, 0)' },
  service: { service: 'd.service' },
  size: { size: 'd.size' },
  specification: { specification: 'd.specification' },
  tags: { tags: 'd.tags' },
  variants: { options: 'choices.options' },
};

const VARIANT_PARTS: ValuesByPart = { ...termsOf('v'), variantPicture: { picture: 'v.picture' } };

/** Works out what the writes below need. New products get their ids here, in the order of the file. */
export async function prepareWrites(session: Session): Promise<void> {
  await session.run(`
    CREATE TEMP TABLE new_products ON COMMIT DROP AS
    SELECT line, ${await session.newId('products')} AS id
    FROM staged_products WHERE id IS NULL AND problem IS NULL ORDER BY line;

    CREATE TEMP TABLE staged_groups ON COMMIT DROP AS
    SELECT group_line AS line, array_agg(coalesce(s.id, n.id) ORDER BY rank) AS member_ids
    FROM staged_members JOIN staged_products s USING (line) LEFT JOIN new_products n USING (line) GROUP BY 1;
    ANALYZE new_products (line), staged_groups (line)`);
  await listChoices(session);
}

export async function updateProducts(
  session: Session,
  gives: Parts,
  source: number,
  republish: boolean,
): Promise<void> {
  const product = {
    name: 's.name',
    price: 's.price',
    handle: 'coalesce(s.handle, stored.handle)',
    source: `CASE WHEN s.source_id IS NULL OR s.source_id = stored.source_id THEN stored.source ELSE ${source} END`,
    source_id: 'coalesce(s.source_id, stored.source_id)',
    // A SKU that has moved to a variant is no longer the product's.
    sku: 'coalesce(s.sku, CASE WHEN stored.id NOT IN (SELECT id FROM former_products) THEN stored.sku END)',
    currency: `coalesce(nullif(s.currency, '${UNCLEAR_CURRENCY}'), stored.currency)`,
    published: `coalesce(s.published, ${republish ? 'true' : 'stored.published'})`,
    listed: 'coalesce(s.listed, stored.listed)',
    search_only: 'coalesce(s.search_only, stored.search_only)',
    ...valuesOf(PRODUCT_PARTS, gives),
    // Sorting the rows of a file changes no product. Containment ignores order.
    ...(gives.variants && {
      options: `CASE WHEN NOT choices.is_listed AND stored.options @> choices.options AND stored.options <@ choices.options
        THEN stored.options ELSE choices.options END`,
    }),
  };
  const where = 'stored.id = s.id AND s.problem IS NULL';
  await updateDiffering(session, 'products', product, { from: STAGED_PRODUCTS, where });
}

/** Removes the variants that the file no longer has, and changes the others. */
export async function updateVariants(session: Session, gives: Parts): Promise<void> {
  const imported = 'SELECT id FROM staged_products WHERE problem IS NULL';
  await noteChanges(
    session,
    `DELETE FROM product_variants t
     WHERE product_id IN (${imported}) AND NOT EXISTS (SELECT FROM staged_variants v WHERE v.id = t.id)
     RETURNING product_id`,
  );
  const variant = {
    options: 'v.options',
    price: 'v.price',
    sku: 'coalesce(v.sku, stored.sku)',
    ...valuesOf(VARIANT_PARTS, gives),
  };
  const where = `stored.id = v.id AND stored.product_id IN (${imported})`;
  await updateDiffering(session, 'product_variants', variant, { from: 'staged_variants v', where });
  await session.run(`
    INSERT INTO changed_products
    SELECT product_id FROM staged_variants WHERE id IS NULL AND problem IS NULL AND product_id IN (${imported})`);
}

/** Gives the currencies that it assumed for products whose rows name none: their shop's, or else dollars. */
export async function assumeCurrencies(session: Session): Promise<string[]> {
  const unnamed = 'staged_products WHERE id IS NULL AND problem IS NULL AND currency IS NULL';
  await session.run(`
    CREATE TEMP TABLE assumed_currencies ON COMMIT DROP AS
    SELECT shop_id, CASE WHEN min(currency) = max(currency) THEN min(currency) ELSE 'USD' END AS currency
    FROM (SELECT DISTINCT shop_id FROM ${unnamed}) shops LEFT JOIN products USING (shop_id) GROUP BY shop_id`);
  const rows = await session.rows<{ currency: string }>(
    'SELECT DISTINCT currency FROM assumed_currencies ORDER BY 1',
  );
  return rows.map(({ currency }) => currency);
}

/** Gives the number of new products. */
export async function insertProducts(session: Session, source: number): Promise<number> {
  await session.run(`
    -- A handle made from a name goes to the first product that wants it, unless a given handle has it.
    CREATE TEMP TABLE taken_slugs ON COMMIT DROP AS
    SELECT line FROM (
      SELECT line, shop_id, slug, min(line) OVER (PARTITION BY shop_id, slug COLLATE "C") AS first_line
      FROM staged_products WHERE id IS NULL AND problem IS NULL AND handle IS NULL
    ) wanted
    LEFT JOIN (
      SELECT shop_id, handle AS slug FROM products UNION ALL SELECT shop_id, handle FROM staged_products
    ) held USING (shop_id, slug)
    WHERE line > first_line OR held.slug IS NOT NULL GROUP BY line;
    ANALYZE taken_slugs`);

  const product = {
    id: 'n.id',
    shop_id: 's.shop_id',
    name: 's.name',
    price: 's.price',
    handle: `coalesce(s.handle, CASE WHEN taken.line IS NULL THEN s.slug ELSE s.slug || '--' || n.id END)`,
    source: `CASE WHEN coalesce(s.source_id, s.handle) IS NOT NULL THEN ${source} END`,
    source_id: 's.source_id',
    sku: 's.sku',
    currency: `nullif(coalesce(s.currency, assumed.currency), '${UNCLEAR_CURRENCY}')`,
    published: 'coalesce(s.published, true)',
    listed: 'coalesce(s.listed, true)',
    search_only: 'coalesce(s.search_only, false)',
    ...valuesOf(PRODUCT_PARTS),
  };
  // A foreign key's cached plan may date from when its table was tiny, and scan all of it for every row.
  await session.run('DISCARD PLANS');
  return session.run(`
    INSERT INTO products (${columnsOf(product)})
    SELECT ${sqlOf(product)}
    FROM ${STAGED_PRODUCTS}
    JOIN new_products n USING (line)
    LEFT JOIN taken_slugs taken USING (line)
    LEFT JOIN assumed_currencies assumed ON assumed.shop_id = s.shop_id`);
}

export async function insertVariants(session: Session): Promise<void> {
  const variant = {
    id: await session.newId('product_variants'),
    product_id: 'coalesce(s.id, n.id)',
    sku: 'v.sku',
    options: 'v.options',
    price: 'v.price',
    ...valuesOf(VARIANT_PARTS),
  };
  // Their products already have the price and the stock that the trigger would work out.
  await session.run(`
    DISCARD PLANS;
    SET LOCAL catalog.follow_variants = off;
    INSERT INTO product_variants (${columnsOf(variant)})
    SELECT ${sqlOf(variant)}
    FROM staged_variants v
    JOIN staged_products s ON s.line = v.product_line AND s.problem IS NULL
    LEFT JOIN new_products n ON n.line = s.line
    WHERE v.id IS NULL AND v.problem IS NULL
    ORDER BY v.line, v.rank;
    SET LOCAL catalog.follow_variants = on`);
}
