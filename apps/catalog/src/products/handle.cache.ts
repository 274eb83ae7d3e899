import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { PRODUCT_ROW } from './product.cache.js';
import { Product } from './product.entity.js';

const HANDLE_SQL = `
  SELECT p.id, key.position::int - 1 AS index
  FROM unnest($1::bigint[], $2::text[]) WITH ORDINALITY key(shop_id, handle, position)
  JOIN products p USING (shop_id, handle)`;

interface ShopHandle {
  shopId: string;
  handle: string;
}

/** The id of the product that has a handle. It shares the product cache's watch, and so adds no trigger. */
@Cached({
  name: 'handle',
  key: { shopId: 'id', handle: 'text' },
  joins: [PRODUCT_ROW],
  // A handle is unique, so no other product can take it unless this one changes.
  exact: true,
  shape: HANDLE_SQL,
  ttl: '1h',
})
export class HandleCache extends Cache<ShopHandle, string> {
  override async load(keys: readonly ShopHandle[], { query, dependsOn }: LoadContext<ShopHandle>) {
    const columns = [keys.map((key) => key.shopId), keys.map((key) => key.handle)];
    const found = new Map<ShopHandle, string>();
    for (const { id, index } of await query<{ id: string; index: number }>(HANDLE_SQL, columns)) {
      const key = keys[index] as ShopHandle;
      dependsOn(key, Product, id);
      found.set(key, id);
    }
    return found;
  }
}
