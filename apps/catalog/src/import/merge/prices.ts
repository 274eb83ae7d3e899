import { MAX_STOCK } from '../../products/terms.sql.js';
import type { Session } from './session.js';

/** A row that could not be read may be any stored variant of its product, so none of those is removed. */
export async function keepVariantsInDoubt(session: Session): Promise<void> {
  const kept = `product_id, id, sku, options, picture,
    price, compare_at_price, sale_price, sale_starts_at, sale_ends_at, stock, sold_out`;
  await session.run(`
    INSERT INTO staged_variants (product_line, ${kept})
    SELECT doubt.product_line, ${kept}
    FROM product_variants v
    JOIN (
      SELECT DISTINCT product_line, product_id FROM staged_variants WHERE problem IS NOT NULL AND options IS NOT NULL
    ) doubt USING (product_id)
    WHERE NOT EXISTS (SELECT FROM staged_variants s WHERE s.id = v.id)`);
}

/** A file that cannot speak of variants must not set a price that contradicts them. */
export async function skipProductsWithVariants(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_products SET problem = 'The product has variants, and the file does not give their prices.'
    WHERE problem IS NULL AND id IN (SELECT product_id FROM product_variants)`);
}

/**
 * A product with variants has their lowest price, and leaves sales and compare-at prices to them.
 * A group has no price, but the column needs one, and gets its cheapest member's.
 */
export async function priceProducts(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_products p
    SET price = v.price, compare_at_price = NULL, sale_price = NULL, sale_starts_at = NULL, sale_ends_at = NULL,
        currency = coalesce(v.currency, p.currency),
        stock = CASE WHEN v.all_tracked THEN least(v.stock, ${MAX_STOCK}) ELSE p.stock END,
        problem = coalesce(p.problem, CASE WHEN v.mixes_currencies THEN 'Its variants differ in currency.' END)
    FROM (
      SELECT product_line, min(price) AS price,
             max(currency) AS currency, min(currency) <> max(currency) AS mixes_currencies,
             sum(stock) AS stock, count(stock) = count(*) AS all_tracked
      FROM staged_variants WHERE problem IS NULL GROUP BY product_line
    ) v
    WHERE v.product_line = p.line;

    UPDATE staged_products SET published = false, problem = coalesce(problem, 'None of its variants is for sale.')
    WHERE line IN (SELECT product_line FROM staged_variants GROUP BY 1 HAVING count(options) = 0);

    CREATE TEMP TABLE staged_members ON COMMIT DROP AS
    SELECT g.line AS group_line, rank, member.line, member.price, member.currency,
           member.published IS FALSE AND member.is_part IS NOT TRUE AS is_draft
    FROM (SELECT line, members FROM staged_products WHERE members IS NOT NULL) g
    CROSS JOIN unnest(members) WITH ORDINALITY AS named (ref, rank)
    JOIN staged_refs r ON r.ref = named.ref
    JOIN staged_products member ON member.line = r.line AND member.problem IS NULL AND member.price IS NOT NULL;

    UPDATE staged_products p SET price = cheapest.price, currency = cheapest.currency
    FROM (SELECT DISTINCT ON (group_line) * FROM staged_members ORDER BY group_line, is_draft, price) cheapest
    WHERE cheapest.group_line = p.line;

    -- A member that is not shown by itself must still be reachable from its group.
    UPDATE staged_products SET published = true, listed = false
    WHERE is_part AND line IN (
      SELECT m.line FROM staged_members m JOIN staged_products g ON g.line = group_line AND g.published IS NOT FALSE
    );

    UPDATE staged_products SET problem = 'It has no price.' WHERE price IS NULL AND problem IS NULL`);
}
