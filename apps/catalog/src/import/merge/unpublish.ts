import type { Session } from './session.js';

const unpublish = (session: Session, condition: string) =>
  session.run(`UPDATE products p SET published = false WHERE published AND ${condition}`);

const NOT_STAGED = 'NOT EXISTS (SELECT FROM staged_products s WHERE s.id = p.id)';

/**
 * A row that takes its product off sale does so even if it cannot be imported: a draft needs no price.
 * It is then unstaged, so that the report does not count it as skipped.
 */
export async function withdraw(session: Session): Promise<{ rows: number; unpublished: number }> {
  const rows = 'staged_products WHERE id IS NOT NULL AND problem IS NOT NULL AND NOT published';
  const unpublished = await unpublish(session, `id IN (SELECT id FROM ${rows})`);
  await session.run(`DELETE FROM staged_variants WHERE product_line IN (SELECT line FROM ${rows})`);
  return { rows: await session.run(`DELETE FROM ${rows}`), unpublished };
}

/** They are now variants of another product, and would be on sale twice. */
export const unpublishFormerProducts = (session: Session): Promise<number> =>
  unpublish(
    session,
    `${NOT_STAGED} AND id IN (SELECT f.id FROM former_products f JOIN staged_products USING (line) WHERE problem IS NULL)`,
  );

/** Must run before the new products are inserted. One whose row was skipped is not missing. */
export const unpublishMissing = (session: Session, shopIds: string[]): Promise<number> =>
  unpublish(
    session,
    `shop_id = ANY('{${shopIds.join()}}') AND ${NOT_STAGED}
     AND NOT EXISTS (SELECT FROM staged_targets t WHERE t.product_id = p.id)`,
  );
