import type { Session } from './session.js';

interface Pass {
  /** The columns that must be equal. */
  by: string[];
  staged?: string;
  stored?: string;
}

/** As a file's codes are read: `10.0` is `10`. */
const code = (column: string) =>
  `CASE WHEN ${column} LIKE '%0' THEN regexp_replace(${column}, '^(\\d+)[.,]00?$', '\\1') ELSE ${column} END AS ${column}`;

export const STORED_PRODUCTS = `(
  SELECT id, shop_id, name, price, handle, handle AS slug, source IS NOT NULL AS has_source,
         coalesce(source, 0) AS source, ${code('source_id')}, ${code('sku')}
  FROM products)`;

const NO_HANDLE = 'handle IS NULL';
const NO_CODE = 'sku IS NULL AND source_id IS NULL';

/** From the surest sign to the weakest. A name alone matches only a product that has nothing better. */
const productPasses = (sources: number[]): Pass[] => [
  { by: ['handle'] },
  { by: ['source_id'], stored: `source = ANY('{${sources.join()}}')` },
  { by: ['sku'], staged: NO_HANDLE },
  { by: ['sku', 'name'] },
  { by: ['name', 'price'], staged: NO_HANDLE, stored: NO_CODE },
  { by: ['name'], staged: NO_HANDLE, stored: NO_CODE },
  // The stored handle was made from the name, and the file now gives the real one. `mug-2` is another mug's.
  {
    by: ['name', 'slug'],
    staged: `NOT starts_with(handle, slug || '-')`,
    stored: `${NO_CODE} AND NOT has_source`,
  },
];

const VARIANT_PASSES: Pass[] = [['options', 'sku'], ['options'], ['sku']].map((by) => ({
  by,
  staged: 'problem IS NULL',
}));

/** Gives each staged product the id of the stored one that it stands for, if there is one. */
export async function matchProducts(session: Session, sources: number[]): Promise<void> {
  await match(
    session,
    { staged: 'staged_products', stored: STORED_PRODUCTS, within: 'shop_id' },
    productPasses(sources),
  );
  await matchFormerProducts(session);
}

/** Variants may have been imported as products before. The oldest becomes their product; the rest are unpublished later. */
async function matchFormerProducts(session: Session): Promise<void> {
  await session.run(`
    INSERT INTO former_products
    SELECT p.id, s.line
    FROM staged_variants v
    JOIN staged_products s ON s.line = v.product_line
    JOIN ${STORED_PRODUCTS} p ON (p.shop_id, p.name, coalesce(p.sku, p.source_id)) = (s.shop_id, v.name, v.sku)
    WHERE v.name IS NOT NULL
      AND NOT EXISTS (SELECT FROM staged_products taken WHERE taken.id = p.id)
      AND NOT EXISTS (SELECT FROM product_variants WHERE product_id = p.id);

    UPDATE staged_products s SET id = oldest.id
    FROM (
      SELECT min(line) AS line, id FROM (SELECT line, min(id) AS id FROM former_products GROUP BY line) wanted GROUP BY id
    ) oldest
    WHERE s.line = oldest.line AND s.id IS NULL`);
}

export async function matchVariants(session: Session): Promise<void> {
  await session.run(`
    UPDATE staged_variants v SET product_id = p.id FROM staged_products p WHERE p.line = v.product_line AND p.id IS NOT NULL`);
  await match(
    session,
    { staged: 'staged_variants', stored: 'product_variants', within: 'product_id' },
    VARIANT_PASSES,
  );
}

/** Pairs one to one: where several rows are alike, the first in the file gets the oldest in the table. */
async function match(
  session: Session,
  { staged, stored, within }: { staged: string; stored: string; within: string },
  passes: Pass[],
): Promise<void> {
  for (const pass of passes) {
    const columns = [within, ...pass.by];
    const key = columns.join(', ');
    const isWaiting = [
      'id IS NULL',
      ...columns.map((column) => `${column} IS NOT NULL`),
      pass.staged ?? 'true',
    ];
    const waiting = `${staged} WHERE ${isWaiting.join(' AND ')}`;
    if (!(await session.has(waiting))) continue;
    await session.run(`
      UPDATE ${staged} s SET id = theirs.id
      FROM (SELECT line, ${key}, row_number() OVER (PARTITION BY ${key} ORDER BY line) AS nth FROM ${waiting}) ours
      JOIN (
        SELECT id, ${key}, row_number() OVER (PARTITION BY ${key} ORDER BY id) AS nth FROM ${stored} t
        WHERE (${key}) IN (SELECT ${key} FROM ${waiting}) AND ${pass.stored ?? 'true'}
          AND NOT EXISTS (SELECT FROM ${staged} taken WHERE taken.id = t.id)
      ) theirs USING (${key}, nth)
      WHERE s.line = ours.line AND ${columns.map((column) => `s.${column} = ours.${column}`).join(' AND ')}`);
  }
}
