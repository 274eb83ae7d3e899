import type { Session } from './session.js';
import { OFFER_COLUMNS } from './staging.js';
import { completeVariants } from './variants.js';

const offerOf = (row: string) => OFFER_COLUMNS.map((column) => `${row}.${column}`).join(', ');

/** Puts the file's rows together: one staged product for each product, with its variants attached. Returns notes. */
export async function assemble(session: Session): Promise<string[]> {
  await resolveRefs(session);
  await skipRepeatedProducts(session);
  await addOwnRowsAsVariants(session);
  if (await session.has('staged_products WHERE children IS NOT NULL')) await adoptChildren(session);
  return completeVariants(session);
}

/** Picks one row for each name that other rows point at. A heading that was not picked only repeats its product. */
async function resolveRefs(session: Session): Promise<void> {
  await session.run(`
    INSERT INTO staged_refs
    SELECT DISTINCT ON (ref COLLATE "C") ref, line, option_names
    FROM staged_products, unnest(refs) WITH ORDINALITY AS named (ref, rank)
    WHERE ref <> ''
    ORDER BY ref COLLATE "C", is_heading NULLS FIRST, rank, line;
    ANALYZE staged_refs (ref, line);

    WITH repeats AS (
      DELETE FROM staged_products p WHERE is_heading AND NOT EXISTS (SELECT FROM staged_refs r WHERE r.line = p.line)
      RETURNING line, refs[1] AS ref
    )
    INSERT INTO settled_rows
    SELECT repeats.line, format('It only repeats the product of line %s.', r.line) FROM repeats JOIN staged_refs r USING (ref)
    WHERE NOT EXISTS (SELECT FROM staged_variants v WHERE v.line = repeats.line)
      AND NOT EXISTS (SELECT FROM staged_pictures pic WHERE pic.line = repeats.line)`);
}

/** If several rows have the same handle, id or SKU, all but the first are skipped. */
async function skipRepeatedProducts(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_products p SET problem = coalesce(p.problem, format('It has the same %s as line %s.', kind, first_line))
    FROM (
      SELECT unnest(array_agg(line)) AS line, min(line) AS first_line,
             CASE WHEN handle IS NOT NULL THEN 'handle' WHEN source_id IS NOT NULL THEN 'id' ELSE 'SKU' END AS kind
      FROM staged_products
      WHERE coalesce(handle, source_id, sku) IS NOT NULL
      GROUP BY shop_id, kind, coalesce(handle, source_id, sku) HAVING count(*) > 1
    ) r
    WHERE p.line = r.line AND r.line > r.first_line`);
}

/** A row that looked like a simple product, such as a "Default Title", is a variant if others follow it. */
async function addOwnRowsAsVariants(session: Session): Promise<void> {
  await session.run(`
    WITH own AS (
      SELECT * FROM staged_products
      WHERE own_options IS NOT NULL AND price IS NOT NULL AND problem IS NULL
        AND refs[1] IN (SELECT parent FROM staged_variants WHERE options <> '{}')
    ), variants AS (
      INSERT INTO staged_variants (line, parent, sku, name, options, picture, ${OFFER_COLUMNS.join(', ')})
      SELECT line, refs[1], sku, name, own_options, own_picture, ${offerOf('own')} FROM own
    ), details AS (
      UPDATE staged_details SET color = NULL, size = NULL WHERE line IN (SELECT line FROM own)
    )
    UPDATE staged_products SET sku = NULL, stock = NULL, sold_out = NULL WHERE line IN (SELECT line FROM own)`);
}

/** The rows that a product lists become its variants. One that is also shown by itself stays a product too. */
async function adoptChildren(session: Session): Promise<void> {
  await session.run(`
    INSERT INTO staged_variants (line, parent, sku, name, options, picture, published, problem, ${OFFER_COLUMNS.join(', ')})
    SELECT coalesce(child.line, p.line), p.sku, listed.sku, child.name, listed.options, d.pictures[1],
           child.published OR child.is_part IS TRUE,
           CASE WHEN child.line IS NULL THEN format('Its variant "%s" has no row in the file.', listed.sku) ELSE child.problem END,
           ${offerOf('child')}
    FROM staged_products p
    CROSS JOIN jsonb_to_recordset(p.children) AS listed (sku text, options jsonb)
    LEFT JOIN staged_refs r ON r.ref = listed.sku
    LEFT JOIN staged_products child ON child.line = r.line
    LEFT JOIN staged_details d ON d.line = r.line
    WHERE p.sku IS NOT NULL;

    DELETE FROM staged_products
    WHERE children IS NULL AND line IN (SELECT line FROM staged_variants) AND (published AND listed) IS NOT TRUE`);
}
