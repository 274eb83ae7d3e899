import { Cache, Cached, type Json, type LoadContext, type QueryContext } from 'nestjs-preheat';
import { jsonById, type JsonRow } from '../database/json-rows.js';
import { Category } from './category.entity.js';
import type { CategoryDetail } from './category.schemas.js';

/** `seen` ends the climb if plain SQL has made a cycle. */
export const CATEGORY_SQL = `
  SELECT c.id, line.ids AS "ancestorIds", row_to_json(answer)::text AS json
  FROM categories c,
    LATERAL (
      WITH RECURSIVE up(id, name, parent_id, seen) AS (
        SELECT c.id, c.name, c.parent_id, ARRAY[c.id]
        UNION ALL
        SELECT parent.id, parent.name, parent.parent_id, seen || parent.id
        FROM up JOIN categories parent ON parent.id = up.parent_id WHERE parent.id <> ALL(seen)
      )
      SELECT coalesce(array_agg(link ORDER BY cardinality(seen) DESC), '{}') AS links, array_agg(up.id) AS ids
      FROM up, LATERAL (SELECT up.id::text, up.name) link WHERE up.id <> c.id
    ) line,
    LATERAL (
      SELECT c.id::text, c.name, c.parent_id::text AS "parentId", line.links AS ancestors, ARRAY(
        SELECT child FROM (SELECT id::text, name FROM categories WHERE parent_id = c.id ORDER BY name, id) child
      ) AS children
    ) answer
  WHERE c.id = ANY($1::bigint[])`;

/** Ranks by the best sellers alone, so that start-up never reads the whole catalog. */
const HOT_CATEGORIES_SQL = `
  SELECT c.id
  FROM categories c
  LEFT JOIN (
    SELECT category_id, sum(popularity) AS popularity
    FROM (
      SELECT category_id, popularity FROM products WHERE published
      ORDER BY popularity DESC NULLS LAST, id LIMIT 10000
    ) best_sellers
    GROUP BY category_id
  ) demand ON demand.category_id = c.id
  ORDER BY demand.popularity DESC NULLS LAST, c.id
  LIMIT $1`;

export const CHILDREN = { entity: Category, by: 'parentId' };

/** A category with its ancestors and its direct children. */
@Cached({
  name: 'category',
  key: 'id',
  watch: [Category, CHILDREN],
  joins: [Category],
  exact: true,
  shape: CATEGORY_SQL,
  ttl: '1h',
  guards: { existenceFilter: true },
  warmup: { blocking: 100 },
  refresh: { onHit: true },
})
export class CategoryCache extends Cache<string, CategoryDetail> {
  override async load(
    ids: readonly string[],
    { query, dependsOn }: LoadContext<string>,
  ): Promise<Map<string, Json>> {
    const rows = await query<JsonRow & { ancestorIds: string[] | null }>(CATEGORY_SQL, [ids]);
    for (const id of ids) dependsOn(id, Category, null);
    for (const { id, ancestorIds } of rows) {
      for (const ancestorId of ancestorIds ?? []) dependsOn(id, Category, ancestorId);
    }
    return jsonById(rows);
  }

  override async hotKeys(limit: number, { query }: QueryContext): Promise<string[]> {
    const rows = await query<{ id: string }>(HOT_CATEGORIES_SQL, [limit]);
    return rows.map(({ id }) => id);
  }
}
