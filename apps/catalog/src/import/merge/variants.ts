import { describeAssumption, type Lines } from '../rows/assumptions.js';
import type { Session } from './session.js';

/** Gives each variant its product, and whatever its row leaves to the product's row. Returns notes. */
export async function completeVariants(session: Session): Promise<string[]> {
  if (await session.has('staged_products WHERE combines')) await combineChoices(session);
  await inheritTerms(session);
  await attachVariants(session);
  await switchOffHiddenVariants(session);
  return tellApart(session);
}

/** A product that lists its options' values has a variant for each combination, unless rows give its variants. */
async function combineChoices(session: Session): Promise<void> {
  await session.run(`
    -- Variants that speak of their own stock must not draw on the 0 that is then in their product's row.
    UPDATE staged_products SET stock = NULL, sold_out = NULL
    WHERE combines AND refs[1] IN (SELECT parent FROM staged_variants WHERE stock IS NOT NULL OR sold_out IS NOT NULL);

    WITH RECURSIVE combined (line, rest, rank, options) AS (
      SELECT line, choices, 0::bigint, '{}'::jsonb FROM staged_products p JOIN staged_details USING (line)
      WHERE combines AND problem IS NULL AND NOT EXISTS (SELECT FROM staged_variants WHERE parent = p.refs[1])
        AND line IN (SELECT line FROM staged_refs)
      UNION ALL
      SELECT line, rest - 0, rank * jsonb_array_length(rest #> '{0,values}') + nth - 1,
             options || jsonb_build_object(rest #> '{0,name}' #>> '{}', value)
      FROM combined, jsonb_array_elements(rest #> '{0,values}') WITH ORDINALITY AS listed (value, nth)
    )
    INSERT INTO staged_variants (line, rank, parent, options, sku, surcharge)
    SELECT line, rank, refs[1], options, variant_skus[rank + 1], 0
    FROM combined JOIN staged_products USING (line) WHERE rest = '[]'`);
}

/** A variant with a surcharge takes its product's price and discount. One with a sale but no dates takes its dates. */
async function inheritTerms(session: Session): Promise<void> {
  const ofProduct = 'FROM staged_refs r JOIN staged_products p USING (line) WHERE r.ref = v.parent';
  await session.run(`
    UPDATE staged_variants v
    SET price = p.price + surcharge, compare_at_price = p.compare_at_price + surcharge, currency = p.currency,
        sale_price = coalesce(
          round((p.price + surcharge) * (100 - p.percent_off) / 100, p.coin_decimals) + 0.00, p.sale_price + surcharge),
        problem = coalesce(v.problem, CASE
          WHEN p.price + surcharge < 0 OR (p.percent_off IS NULL AND p.sale_price + surcharge < 0)
          THEN 'Its surcharge takes its price below 0.' END)
    ${ofProduct} AND v.price IS NULL AND surcharge IS NOT NULL;

    UPDATE staged_variants v SET sale_starts_at = p.sale_starts_at, sale_ends_at = p.sale_ends_at
    ${ofProduct} AND v.sale_price IS NOT NULL AND coalesce(v.sale_starts_at, v.sale_ends_at) IS NULL
      AND p.own_options IS NULL AND coalesce(p.sale_starts_at, p.sale_ends_at) IS NOT NULL`);
}

async function attachVariants(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_variants v
    SET product_line = r.line,
        problem = coalesce(v.problem, CASE WHEN v.price IS NULL THEN 'It has no price.' END),
        -- A row that lay apart from its product's first row knew its options only by number.
        options = CASE WHEN r.option_names IS NULL OR v.options::text NOT LIKE '%"Option %' THEN v.options
          ELSE (SELECT jsonb_object_agg(coalesce(r.option_names ->> key, key), value) FROM jsonb_each(v.options)) END
    FROM staged_refs r WHERE r.ref = v.parent`);
}

/** A draft keeps its variants, which are hidden with it. In a group each row speaks only for itself. */
async function switchOffHiddenVariants(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_products SET published = true
    WHERE NOT published AND source_id LIKE 'group %' AND line IN (SELECT product_line FROM staged_variants WHERE published);

    UPDATE staged_variants v SET problem = 'The variant is switched off.', options = NULL
    FROM staged_products p
    WHERE NOT v.published AND v.options IS NOT NULL AND p.line = v.product_line AND p.published IS NOT FALSE`);
}

/** Of two variants with the same options a shopper could pick only the first, so their SKUs become an option. */
async function tellApart(session: Session): Promise<string[]> {
  const alike = (columns: string) => `(
    SELECT unnest(array_agg(line)) AS line, product_line, min(line) AS first_line FROM staged_variants
    WHERE problem IS NULL AND product_line IS NOT NULL GROUP BY product_line, ${columns} HAVING count(*) > 1
  ) r WHERE v.line = r.line AND v.product_line = r.product_line`;
  if (!(await session.has(`staged_variants v, ${alike('options')}`))) return [];
  await session.run(`
    UPDATE staged_variants v
    SET problem = format('It has the same options and SKU as line %s.', r.first_line), options = NULL
    FROM ${alike('options, sku')} AND r.line > r.first_line`);
  const found = await session.rows<Lines>(`
    WITH told AS (
      UPDATE staged_variants v SET options = options || jsonb_build_object('SKU', coalesce(sku, 'None'))
      FROM ${alike('options')} AND options <> '{}' RETURNING v.line
    )
    SELECT min(line) AS "firstLine", count(*)::int AS rows FROM told HAVING count(*) > 0`);
  return found.map((lines) => describeAssumption('sameOptions', lines));
}

/**
 * What a shopper picks from, in the order of the file: the options that a variant mentions, with the values
 * that the product's row lists or else those that its variants have.
 */
export async function listChoices(session: Session): Promise<void> {
  await session.run(`
    CREATE TEMP TABLE staged_choices ON COMMIT DROP AS
    WITH mentions AS (
      SELECT product_line, line, key AS name, value FROM staged_variants, jsonb_each_text(options)
      WHERE problem IS NULL AND jsonb_typeof(options) = 'object'
      UNION ALL
      SELECT product_line, line, unnest(any_of), NULL FROM staged_variants WHERE problem IS NULL
    ), seen AS (
      SELECT product_line AS line, name, min(line) AS first_line,
             jsonb_agg(value ORDER BY line) FILTER (WHERE value IS NOT NULL) AS values
      FROM (SELECT product_line, name, value, min(line) AS line FROM mentions GROUP BY 1, 2, 3) once GROUP BY 1, 2
    ), declared AS (
      SELECT DISTINCT ON (1, 2) line, choice ->> 'name' AS name, rank, choice -> 'values' AS values
      FROM staged_details, jsonb_array_elements(choices) WITH ORDINALITY AS listed (choice, rank)
      WHERE choices IS NOT NULL ORDER BY 1, 2, rank DESC
    )
    SELECT line, jsonb_agg(
      jsonb_build_object('name', name, 'values', coalesce(declared.values, seen.values)) ORDER BY rank, first_line, name
    ) AS options, every(declared.values IS NOT NULL) AS is_listed
    FROM seen LEFT JOIN declared USING (line, name)
    WHERE coalesce(declared.values, seen.values) IS NOT NULL GROUP BY line;
    ANALYZE staged_choices (line)`);
}
