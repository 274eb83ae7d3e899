import { hasSku, MAX_STOCK, salePrice } from '../../products/terms.sql.js';
import { describeAssumption, type Lines } from '../rows/assumptions.js';
import type { Parts } from '../rows/entries.js';
import { UNCLEAR_CURRENCY } from '../values/currencies.js';
import { termsOf, updateDiffering, valuesOf } from './changes.js';
import type { Session } from './session.js';

// A row that gives no whole product changes the stored products and variants that it names: its targets.

const HAS_VARIANTS = 'EXISTS (SELECT FROM product_variants WHERE product_id = p.id)';

/** `rows` are staged products, as `s`. A variant's SKU wins over the same one on its product. */
const found = (rows: string) => ({
  variants: (code: string) => `
    SELECT s.line, p.shop_id, p.currency, p.id, v.id, 1
    FROM ${rows} JOIN product_variants v ON ${hasSku('v', code)} JOIN products p ON p.id = v.product_id`,
  products: (condition: string) => `
    SELECT s.line, p.shop_id, p.currency, p.id, NULL, CASE WHEN ${HAS_VARIANTS} THEN 2 ELSE 1 END
    FROM ${rows} JOIN products p ON ${condition}`,
});

const waiting = (condition: string) => `(SELECT * FROM staged_products WHERE id IS NULL AND ${condition}) s`;

/** In a file of whole products, a row that matches none may be a stored variant. */
export const findVariantsBySku = (session: Session): Promise<void> =>
  findTargets(session, [found(waiting('problem IS NULL')).variants('s.sku')]);

/** Each row is looked up by its SKU, or else by its id, or else by its handle. */
export async function findUpdated(session: Session): Promise<void> {
  const bySku = found(waiting('sku IS NOT NULL'));
  const byId = found(waiting('sku IS NULL AND source_id IS NOT NULL'));
  const byHandle = found(waiting('sku IS NULL AND source_id IS NULL'));
  await findTargets(session, [
    bySku.variants('s.sku'),
    bySku.products(hasSku('p', 's.sku')),
    byId.variants('s.source_id'),
    byId.products('p.source_id = s.source_id'),
    byHandle.products('p.handle = s.handle'),
  ]);
  await session.run(`
    UPDATE staged_products s
    SET problem = format('No product has the %s.', CASE
      WHEN sku IS NOT NULL THEN format('SKU "%s"', sku)
      WHEN source_id IS NOT NULL THEN format('id "%s" from an earlier import', source_id)
      ELSE format('handle "%s"', handle) END)
    WHERE problem IS NULL AND NOT EXISTS (SELECT FROM staged_targets t WHERE t.line = s.line)`);
}

async function findTargets(session: Session, searches: string[]): Promise<void> {
  await session.run(`
    INSERT INTO staged_targets
    SELECT line, shop_id, currency, product_id, variant_id, has_variants FROM (
      SELECT found.*, rank > 1 AS has_variants, min(rank) OVER (PARTITION BY line) AS best
      FROM (${searches.join(' UNION ALL ')}) found (line, shop_id, currency, product_id, variant_id, rank)
      JOIN staged_products s USING (line)
      WHERE s.shop_id IS NULL OR s.shop_id = found.shop_id
    ) ranked WHERE rank = best;
    ANALYZE staged_targets;

    UPDATE staged_products s SET problem = fault
    FROM (
      SELECT line, CASE
        WHEN min(t.shop_id) <> max(t.shop_id) THEN 'Several shops have such a product. Name one with --shop.'
        WHEN bool_or(s.sku IS NULL) AND count(*) > 1 THEN 'Several products have this id. Give the SKU.'
        WHEN min(first_line) < line THEN format('It is for the same product as line %s.', min(first_line))
        WHEN bool_or(nullif(s.currency, '${UNCLEAR_CURRENCY}') <> t.currency)
          THEN format('The product is priced in %s.', min(t.currency))
        WHEN bool_or(has_variants AND coalesce(s.price, s.compare_at_price, s.stock) IS NOT NULL)
          THEN 'The product has variants. Give each its price and stock by its own SKU.'
      END AS fault
      FROM (SELECT *, min(line) OVER (PARTITION BY product_id, variant_id) AS first_line FROM staged_targets) t
      JOIN staged_products s USING (line)
      GROUP BY line
    ) checked
    WHERE checked.line = s.line AND fault IS NOT NULL AND s.problem IS NULL`);
}

/** A row has one sale, so a later one would end the present one at once. */
export async function keepRunningSales(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_products s
    SET problem = 'Its sale starts later, and would end the one that holds now. End that first, with an empty sale price.'
    FROM staged_targets t JOIN products p ON p.id = t.product_id LEFT JOIN product_variants v ON v.id = t.variant_id
    WHERE t.line = s.line AND s.problem IS NULL AND s.sale_starts_at > now()
      AND CASE WHEN v.id IS NULL THEN ${salePrice('p')} < p.price ELSE ${salePrice('v')} < v.price END`);
}

/** An empty price or count changes nothing. An empty sale price ends the sale. */
export async function updateTargets(session: Session, gives: Parts): Promise<void> {
  const { compareAtPrice, sale } = termsOf('s');
  const from = 'staged_targets t JOIN staged_products s USING (line)';
  const terms = {
    price: 'coalesce(s.price, stored.price)',
    // "In stock", with no count, ends a count of 0.
    stock: 'coalesce(s.stock, CASE WHEN NOT s.sold_out THEN nullif(stored.stock, 0) ELSE stored.stock END)',
    ...valuesOf({ compareAtPrice, sale }, gives),
  };

  // A variant cannot be a draft, so one that the row hides is sold out until a row shows it again.
  const variant = {
    ...terms,
    sold_out: 'coalesce(s.sold_out OR NOT s.published, s.sold_out, NOT s.published, stored.sold_out)',
  };
  await updateDiffering(session, 'product_variants', variant, {
    from,
    where: 'stored.id = t.variant_id AND s.problem IS NULL',
  });
  if (gives.stock) await totalVariantStock(session);

  const product = {
    ...terms,
    sold_out: 'coalesce(s.sold_out, stored.sold_out)',
    published: 'coalesce(s.published, stored.published)',
    listed: 'coalesce(s.listed, stored.listed)',
    search_only: 'coalesce(s.search_only, stored.search_only)',
  };
  await updateDiffering(session, 'products', product, {
    from,
    where: 'stored.id = t.product_id AND t.variant_id IS NULL AND s.problem IS NULL',
  });
}

/** Where all of a product's variants are counted, its own stock is their total. */
const totalVariantStock = (session: Session) =>
  updateDiffering(
    session,
    'products',
    { stock: 'counted.total' },
    {
      from: `(
        SELECT product_id, least(sum(stock), ${MAX_STOCK}) AS total FROM product_variants
        WHERE product_id IN (SELECT id FROM changed_products) GROUP BY product_id HAVING every(stock IS NOT NULL)
      ) counted`,
      where: 'stored.id = counted.product_id',
    },
  );

/** A row that gives only a sale price cannot be checked against the regular one until its target is known. */
export async function noteDearSales(session: Session): Promise<string[]> {
  const found = await session.rows<Lines>(`
    SELECT min(line) AS "firstLine", count(DISTINCT line)::int AS rows
    FROM staged_targets t JOIN staged_products s USING (line)
    JOIN products p ON p.id = t.product_id LEFT JOIN product_variants v ON v.id = t.variant_id
    WHERE s.problem IS NULL AND NOT has_variants AND s.sale_price >= coalesce(v.price, p.price)
    HAVING count(*) > 0`);
  return found.map((lines) => describeAssumption('saleIsNoLower', lines));
}

export const countTargets = (session: Session): Promise<number> =>
  session.count(
    '(SELECT DISTINCT product_id FROM staged_targets JOIN staged_products USING (line) WHERE problem IS NULL) updated',
  );
