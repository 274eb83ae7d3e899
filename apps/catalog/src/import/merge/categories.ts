import type { Session } from './session.js';

/** Finds or creates every category on the staged paths, a level at a time. Letter case does not count. */
export async function resolveCategories(session: Session): Promise<void> {
  await session.run(`
    CREATE TEMP TABLE staged_categories ON COMMIT DROP AS
    SELECT category, string_to_array(category, '>') AS names, min(line) AS first_line, NULL::bigint AS id
    FROM staged_details JOIN staged_products USING (line)
    WHERE category IS NOT NULL AND problem IS NULL GROUP BY category`);

  // Until its last level is done, a path's `id` is that of the ancestor it has reached.
  for (let level = 1; ; level++) {
    const name = `names[${level}]`;
    if (!(await session.has(`staged_categories WHERE ${name} IS NOT NULL`))) return;
    const isSame = `coalesce(c.parent_id, 0) = coalesce(s.id, 0) AND lower(c.name) = lower(${name})`;
    await session.run(`
      INSERT INTO categories (id, name, parent_id)
      SELECT ${await session.newId('categories')}, (array_agg(${name} ORDER BY first_line))[1], s.id
      FROM staged_categories s
      WHERE ${name} IS NOT NULL AND NOT EXISTS (SELECT FROM categories c WHERE ${isSame})
      GROUP BY s.id, lower(${name}) ORDER BY min(first_line);

      UPDATE staged_categories s SET id = c.id
      FROM (SELECT parent_id, lower(name) AS name, min(id) AS id FROM categories GROUP BY 1, 2) c WHERE ${isSame};
      DISCARD PLANS`);
  }
}
