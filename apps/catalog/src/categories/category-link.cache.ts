import { Cache, Cached, type Json, type LoadContext } from 'nestjs-preheat';
import { jsonById, type JsonRow } from '../database/json-rows.js';
import { Category } from './category.entity.js';
import type { CategoryLink } from './category.schemas.js';

export const CATEGORY_LINK_FIELDS = 'c.id::text, c.name';

const CATEGORY_LINK_SQL = `
  SELECT c.id, row_to_json(answer)::text AS json
  FROM categories c, LATERAL (SELECT ${CATEGORY_LINK_FIELDS}) answer
  WHERE c.id = ANY($1::bigint[])`;

/** A category as a product's answer names it. */
@Cached({
  name: 'category-link',
  key: 'id',
  watch: Category,
  shape: CATEGORY_LINK_SQL,
  ttl: '1h',
  warmup: { blocking: 1_000 },
  refresh: { onHit: true },
})
export class CategoryLinkCache extends Cache<string, CategoryLink> {
  override async load(ids: readonly string[], { query }: LoadContext<string>): Promise<Map<string, Json>> {
    return jsonById(await query<JsonRow>(CATEGORY_LINK_SQL, [ids]));
  }
}
