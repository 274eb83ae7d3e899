import type { Session } from './session.js';

/** Tells whether there was a sample. A sample shop or category that holds something of the user's becomes theirs. */
export async function removeSample(session: Session): Promise<boolean> {
  if ((await session.count('shops WHERE is_sample')) === 0) return false;
  await session.run(`
    DELETE FROM products WHERE is_sample;
    UPDATE shops SET is_sample = false WHERE is_sample AND id IN (SELECT shop_id FROM products);
    DELETE FROM shops WHERE is_sample;

    WITH RECURSIVE used (id) AS (
      SELECT id FROM categories WHERE NOT is_sample OR id IN (SELECT category_id FROM products)
      UNION SELECT parent_id FROM categories JOIN used USING (id)
    )
    UPDATE categories SET is_sample = false WHERE is_sample AND id IN (SELECT id FROM used);
    DELETE FROM categories WHERE is_sample`);
  return true;
}
