import { Cache, Cached, type Json, type LoadContext, type QueryContext } from 'nestjs-preheat';
import { Category } from '../categories/category.entity.js';
import { jsonById, type JsonRow } from '../database/json-rows.js';
import { Shop } from '../shops/shop.entity.js';
import { ProductVariant } from './product-variant.entity.js';
import { Product } from './product.entity.js';
import type { ProductDetail } from './product.schemas.js';
import { PRODUCT_SQL } from './product.sql.js';

export const PRODUCT_ROW = { entity: Product, ignore: ['popularity'], visible: { published: true } };

type ProductRow = JsonRow & Pick<Product, 'shopId' | 'categoryId'>;

/** A published product with its variants, shop and category. */
@Cached({
  name: 'product',
  key: 'id',
  watch: [PRODUCT_ROW, { entity: ProductVariant, by: 'productId' }],
  joins: [Shop, Category],
  shape: PRODUCT_SQL,
  ttl: '10m',
  guards: { existenceFilter: true },
  warmup: { blocking: 1_000, background: 10_000, ratePerSecond: 5_000, detectHot: true },
  refresh: { cron: '0 */5 * * * *', onHit: true, tiers: true },
})
export class ProductCache extends Cache<string, ProductDetail> {
  override async load(
    ids: readonly string[],
    { manager, dependsOn }: LoadContext<string>,
  ): Promise<Map<string, Json>> {
    const rows = await manager.query<ProductRow[]>(PRODUCT_SQL, [ids]);
    for (const { id, shopId, categoryId } of rows) {
      dependsOn(id, Shop, shopId);
      dependsOn(id, Category, categoryId);
    }
    return jsonById(rows);
  }

  override async hotKeys(limit: number, { manager }: QueryContext): Promise<string[]> {
    const rows = await manager.query<{ id: string }[]>(
      'SELECT id FROM products WHERE published ORDER BY popularity DESC NULLS LAST, id LIMIT $1',
      [limit],
    );
    return rows.map(({ id }) => id);
  }
}
