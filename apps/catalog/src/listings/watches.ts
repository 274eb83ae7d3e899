import type { WatchOptions } from 'nestjs-preheat';
import { ProductVariant } from '../products/product-variant.entity.js';
import { Product } from '../products/product.entity.js';
import { dependsOnPrice, type ListQuery } from './list-query.js';

/**
 * A list holds ids only, and depends on just the columns that decide which they are. So a change of stock
 * reloads one product, and no list but those that filter by `inStock`.
 */

const ofProducts = (...columns: string[]) => ({ entity: Product, by: 'categoryId', columns });
const ofVariants = (...columns: string[]) => ({ entity: ProductVariant, by: 'productId', columns });

const PRICES = ['price', 'compareAtPrice', 'salePrice', 'saleStartsAt', 'saleEndsAt'];

export const PLACEMENT = ofProducts('id', 'shopId', 'published', 'listed');
export const PLACEMENT_IN_SHOP = {
  entity: Product,
  by: 'shopId',
  columns: ['id', 'categoryId', 'published', 'listed'],
};

const isByShopAlone = ({ shop, category }: ListQuery) => shop !== undefined && category === undefined;
const hasText = ({ q, sku }: ListQuery) => (q ?? sku) !== undefined;
const hasStock = ({ inStock }: ListQuery) => inStock !== undefined;

/** Each watch, and the lists that it concerns. */
export const LIST_WATCHES = new Map<WatchOptions, (query: ListQuery) => boolean>([
  [PLACEMENT, (query) => !isByShopAlone(query)],
  [PLACEMENT_IN_SHOP, isByShopAlone],
  [ofProducts('popularity'), ({ sort }) => sort === 'popular'],
  [ofProducts(...PRICES), dependsOnPrice],
  [ofVariants(...PRICES), dependsOnPrice],
  [ofProducts('name', 'description', 'sku'), hasText],
  [ofVariants('sku'), hasText],
  [ofProducts('stock', 'soldOut'), hasStock],
  [ofVariants('stock', 'soldOut'), hasStock],
]);
