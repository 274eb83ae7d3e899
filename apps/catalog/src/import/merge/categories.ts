import type { Session } from './session.js';

/** Finds or creates every category on the staged paths, a level at a time. Letter case does not count. */
export async function resolveCategories(session: Session): Promise<void> {
  await session.run(`
    CREATE TEMP TABLE staged_categories ON COMMIT DROP AS
    SELECT categories, rank, string_to_array(path, '>') AS names, first_line::bigint << 32 | rank AS place, NULL::bigint AS id
    FROM (
      SELECT categories, min(line) AS first_line FROM staged_details JOIN staged_products USING (line)
      WHERE categories IS NOT NULL AND problem IS NULL GROUP BY categories
    ) cells, unnest(string_to_array(categories, E'\\n')) WITH ORDINALITY AS listed (path, rank)`);

  // Until its last level is done, a path's `id` is that of the ancestor it has reached.
  for (let level = 1; ; level++) {
    const name = `names[${level}]`;
    if (!(await session.has(`staged_categories WHERE ${name} IS NOT NULL`))) break;
    const isSame = `coalesce(c.parent_id, 0) = coalesce(s.id, 0) AND lower(c.name) = lower(${name})`;
    await session.run(`
      INSERT INTO categories (id, name, parent_id)
      SELECT ${await session.newId('categories')}, (array_agg(${name} ORDER BY place))[1], s.id
      FROM staged_categories s
      WHERE ${name} IS NOT NULL AND NOT EXISTS (SELECT FROM categories c WHERE ${isSame})
      GROUP BY s.id, lower(${name}) ORDER BY min(place);

      UPDATE staged_categories s SET id = c.id
      FROM (SELECT parent_id, lower(name) AS name, min(id) AS id FROM categories GROUP BY 1, 2) c WHERE ${isSame};
      DISCARD PLANS`);
  }
  await session.run(`
    CREATE TEMP TABLE staged_placements ON COMMIT DROP AS
    SELECT categories, array_agg(id ORDER BY rank) AS ids
    FROM (SELECT categories, id, min(rank) AS rank FROM staged_categories GROUP BY 1, 2) once GROUP BY categories`);
}
