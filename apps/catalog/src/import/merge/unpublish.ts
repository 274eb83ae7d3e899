import type { Session } from './session.js';
import { settle } from './skips.js';

const unpublish = (session: Session, condition: string) =>
  session.run(`UPDATE products p SET published = false WHERE published AND ${condition}`);

const NOT_STAGED = 'NOT EXISTS (SELECT FROM staged_products s WHERE s.id = p.id)';

/**
 * A row that takes its product off sale does so even if it cannot be imported: a draft needs no price.
 * It is then unstaged, so that the report does not count it as skipped.
 */
export async function withdraw(session: Session): Promise<{ rows: number; unpublished: number }> {
  const hides = 'id IS NOT NULL AND problem IS NOT NULL AND NOT published';
  const unpublished = await unpublish(session, `id IN (SELECT id FROM staged_products WHERE ${hides})`);
  await session.run(`
    WITH variants AS (
      DELETE FROM staged_variants WHERE product_line IN (SELECT line FROM staged_products WHERE ${hides}) RETURNING line
    )
    INSERT INTO settled_rows SELECT line FROM variants WHERE line IS NOT NULL`);
  return { rows: await settle(session, hides), unpublished };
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
