import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { PLACEMENT_IN_SHOP } from '../listings/watches.js';

const IN_LISTS = 'shop_id = $1 AND listed AND NOT search_only';

/** Steps along the index from one first category to the next, so it costs the same however many products each has. */
const SHOP_CATEGORIES_SQL = `
  WITH RECURSIVE first_categories(id) AS (
    SELECT min(category_id) FROM product_listings WHERE ${IN_LISTS}
    UNION ALL
    SELECT (SELECT min(category_id) FROM product_listings WHERE ${IN_LISTS} AND category_id > previous.id)
    FROM first_categories previous WHERE previous.id IS NOT NULL
  )
  SELECT id::text FROM first_categories WHERE id IS NOT NULL
  UNION
  SELECT unnest(other_category_ids)::text FROM products WHERE ${IN_LISTS} AND published
    AND other_category_ids <> '{}'
  ORDER BY id`;

/** The ids of the categories in which a shop has a product to list. */
@Cached({
  name: 'shop-categories',
  key: 'id',
  joins: [PLACEMENT_IN_SHOP],
  // `product_listings` changes only along with `products`.
  exact: true,
  batchSize: 1,
  ttl: '1h',
  refresh: { onHit: true },
})
export class ShopCategoriesCache extends Cache<string, string[]> {
  override async load(shopIds: readonly string[], { query, dependsOn }: LoadContext<string>) {
    const found = new Map<string, string[]>();
    for (const shopId of shopIds) {
      const rows = await query<{ id: string }>(SHOP_CATEGORIES_SQL, [shopId]);
      dependsOn(shopId, PLACEMENT_IN_SHOP, shopId);
      found.set(
        shopId,
        rows.map(({ id }) => id),
      );
    }
    return found;
  }
}
