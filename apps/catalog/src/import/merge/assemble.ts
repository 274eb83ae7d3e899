import type { Session } from './session.js';

/** Of rows that claim to be one product the first counts. */
export async function skipRepeatedProducts(session: Session): Promise<void> {
  await session.run(`
    CREATE TEMP TABLE staged_repeats ON COMMIT DROP AS
    SELECT unnest(array_agg(line)) AS line, min(line) AS first_line,
           CASE WHEN handle IS NOT NULL THEN 'handle' WHEN source_id IS NOT NULL THEN 'id' ELSE 'SKU' END AS kind
    FROM staged_products
    WHERE coalesce(handle, source_id, sku) IS NOT NULL
    GROUP BY shop_id, kind, coalesce(handle, source_id, sku) HAVING count(*) > 1;

    -- Some Shopify files give the title again on each variant's row, which is no fault.
    DELETE FROM staged_products p USING staged_repeats r
    WHERE p.line = r.line AND r.line > r.first_line AND p.refs IS NOT NULL AND p.handle IS NOT NULL
      AND p.price IS NULL AND p.problem IS NULL;

    UPDATE staged_products p SET problem = format('It has the same %s as line %s.', r.kind, r.first_line)
    FROM staged_repeats r WHERE p.line = r.line AND r.line > r.first_line`);
}

/** Settles which product each ref means. */
export async function resolveRefs(session: Session): Promise<void> {
  await session.run(`
    CREATE TEMP TABLE staged_refs ON COMMIT DROP AS
    SELECT DISTINCT ON (ref COLLATE "C") ref, line, id, option_names
    FROM staged_products, unnest(refs) WITH ORDINALITY AS named (ref, rank)
    WHERE ref <> ''
    ORDER BY ref COLLATE "C", rank, line;
    ANALYZE staged_refs (ref)`);
}

export async function attachVariants(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_variants v
    SET product_line = r.line,
        product_id = r.id,
        problem = coalesce(v.problem, CASE WHEN v.price IS NULL THEN 'It has no price.' END),
        -- A row that lay apart from its product's first row knew its options only by number.
        options = CASE WHEN r.option_names IS NULL OR NOT v.options ?| '{Option 1,Option 2,Option 3}' THEN v.options
          ELSE (SELECT jsonb_object_agg(coalesce(r.option_names ->> key, key), value) FROM jsonb_each(v.options)) END
    FROM staged_refs r WHERE r.ref = v.parent;

    UPDATE staged_variants v
    SET problem = format('It has the same options and SKU as line %s.', r.first_line), options = NULL
    FROM (
      SELECT unnest(array_agg(line)) AS line, min(line) AS first_line FROM staged_variants
      WHERE problem IS NULL AND product_line IS NOT NULL
      GROUP BY product_line, options, sku HAVING count(*) > 1
    ) r
    WHERE v.line = r.line AND r.line > r.first_line`);
}

/** A row that could not be read may be any stored variant of its product, so none of those is removed. */
export async function keepVariantsInDoubt(session: Session): Promise<void> {
  await session.run(`
    INSERT INTO staged_variants (product_line, product_id, id, sku, options, price, compare_at_price, stock, picture)
    SELECT doubt.product_line, v.product_id, v.id, v.sku, v.options, v.price, v.compare_at_price, v.stock, v.picture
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

/** A product with variants costs what its cheapest one does, and so does a group with its members. */
export async function priceProducts(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_products p
    SET price = v.price,
        compare_at_price = v.compare_at_price,
        currency = coalesce(v.currency, p.currency),
        stock = CASE WHEN v.all_tracked THEN least(v.stock, 2147483647) ELSE p.stock END,
        problem = coalesce(p.problem, CASE WHEN v.mixes_currencies THEN 'Its variants differ in currency.' END)
    FROM (
      SELECT product_line, min(price) AS price,
             (min(ARRAY[price, compare_at_price]))[2] AS compare_at_price,
             max(currency) AS currency, min(currency) <> max(currency) AS mixes_currencies,
             sum(stock) AS stock, count(stock) = count(*) AS all_tracked
      FROM staged_variants WHERE problem IS NULL GROUP BY product_line
    ) v
    WHERE v.product_line = p.line;

    UPDATE staged_products p SET price = cheapest.price, currency = cheapest.currency
    FROM (
      SELECT DISTINCT ON (g.line) g.line, member.price, member.currency
      FROM (SELECT line, unnest(members) AS ref FROM staged_products WHERE members IS NOT NULL AND price IS NULL) g
      JOIN staged_refs r USING (ref)
      JOIN staged_products member ON member.line = r.line AND member.problem IS NULL
      ORDER BY g.line, member.price
    ) cheapest
    WHERE cheapest.line = p.line;

    UPDATE staged_products SET problem = 'It has no price.' WHERE price IS NULL AND problem IS NULL`);
}
