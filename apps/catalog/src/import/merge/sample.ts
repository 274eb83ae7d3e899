import type { Session } from './session.js';

/**
 * Removes the sample catalog, and returns whether there was one. A sample category with a product of the user's
 * becomes theirs. A sample shop with one is kept, but still marked as a sample, so that no import takes it for the user's only shop.
 */
export async function removeSample(session: Session): Promise<boolean> {
  if (!(await session.has('shops WHERE is_sample'))) return false;
  const removed = await session.run('DELETE FROM products WHERE is_sample');
  await session.run(`
    DELETE FROM shops s WHERE is_sample AND NOT EXISTS (SELECT FROM products WHERE shop_id = s.id);

    WITH RECURSIVE used (id) AS (
      SELECT id FROM categories WHERE NOT is_sample OR id IN (SELECT unnest(category_id || other_category_ids) FROM products)
      UNION SELECT parent_id FROM categories JOIN used USING (id)
    )
    UPDATE categories SET is_sample = false WHERE is_sample AND id IN (SELECT id FROM used);
    DELETE FROM categories WHERE is_sample`);
  return removed > 0;
}
