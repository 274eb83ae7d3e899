import { type Answer, Cache, Cached, Json, type LoadContext, type QueryContext } from 'nestjs-preheat';
import { CategoryLinkCache } from '../categories/category-link.cache.js';
import type { JsonRow } from '../database/json-rows.js';
import { ShopCache } from '../shops/shop.cache.js';
import { referencesOf } from './product-parts.js';
import { ProductVariant } from './product-variant.entity.js';
import { Product } from './product.entity.js';
import type { ProductDetail } from './product.schemas.js';
import { CHANGES_AHEAD, LOAD_PRODUCTS } from './product.sql.js';

export const PRODUCT_ROW = { entity: Product, ignore: ['popularity'], visible: { published: true } };

export type BareProduct = Omit<ProductDetail, 'shop' | 'category'> & {
  shop: string;
  category: string | null;
};

/** A published product with its variants, and with the prices that its coming sales will give it. See `Products`. */
@Cached({
  name: 'product',
  key: 'id',
  watch: [PRODUCT_ROW, { entity: ProductVariant, by: 'productId' }],
  // The loader is one function, which reads these two tables. A check of its SQL could find nothing more.
  exact: true,
  shape: LOAD_PRODUCTS.name,
  ttl: '10m',
  guards: { existenceFilter: true },
  warmup: { blocking: 1_000, background: 10_000, ratePerSecond: 5_000, detectHot: true },
  refresh: { cron: '0 */5 * * * *', onHit: true, tiers: true },
})
export class ProductCache extends Cache<string, BareProduct> {
  constructor(
    private readonly shops: ShopCache,
    private readonly categories: CategoryLinkCache,
  ) {
    super();
  }

  override async load(
    ids: readonly string[],
    { query, expireAt }: LoadContext<string>,
  ): Promise<Map<string, Json>> {
    const rows = await query<JsonRow & { since: number | null }>(LOAD_PRODUCTS.call, [ids]);
    const products = new Map<string, Json>();
    let changes = 0;
    for (const { id, since, json } of rows) {
      changes = since === null ? 0 : changes + 1;
      if (since === null) products.set(id, new Json(json));
      // We do not know how long the last value lasts, so the entry ends where that one begins.
      else expireAt(id, new Date(since), changes > CHANGES_AHEAD ? undefined : new Json(json));
    }
    return products;
  }

  override async hotKeys(limit: number, { query }: QueryContext): Promise<string[]> {
    const rows = await query<{ id: string }>(
      'SELECT id FROM products WHERE published ORDER BY popularity DESC NULLS LAST, id LIMIT $1',
      [limit],
    );
    return rows.map(({ id }) => id);
  }

  override afterWarmup(products: readonly Answer<BareProduct>[]): Promise<unknown> {
    const [shopIds, categoryIds] = [new Set<string>(), new Set<string>()];
    for (const { json } of products) {
      const { shopId, categoryId } = referencesOf(json as Buffer);
      shopIds.add(shopId);
      if (categoryId !== undefined) categoryIds.add(categoryId);
    }
    return Promise.all([this.shops.warm([...shopIds]), this.categories.warm([...categoryIds])]);
  }
}
