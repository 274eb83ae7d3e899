import type { WatchOptions } from 'nestjs-preheat';
import { Category } from '../categories/category.entity.js';
import { ProductVariant } from '../products/product-variant.entity.js';
import { Product } from '../products/product.entity.js';
import { Shop } from '../shops/shop.entity.js';
import { dependsOnPrice, isSearch, type ListQuery } from './list-query.js';

/**
 * A list holds ids only, and depends on just the columns that decide which they are. So a change of stock
 * reloads one product, and no list but those that filter by `inStock`.
 */

const ofProducts = (...columns: string[]) => ({ entity: Product, by: 'categoryId', columns });
const ofVariants = (...columns: string[]) => ({ entity: ProductVariant, by: 'productId', columns });

const PRICES = ['price', 'compareAtPrice', 'salePrice', 'saleStartsAt', 'saleEndsAt'];
/** A group sells those of its members that are published. */
const MEMBERSHIP = ['memberIds', 'published'];
const TEXTS = ['name', 'description', 'sku', 'tags', 'specification', 'color', 'size', 'options'];

export const PLACE = ['categoryId', 'otherCategoryIds', 'published', 'listed', 'searchOnly'];

/** A row is added before a category's lists first depend on a product that has another first category. */
export const LINKS = { table: 'linked_categories', by: 'category_id' };
export const PLACEMENT = ofProducts('id', 'shopId', ...PLACE);
export const PLACEMENT_IN_SHOP = {
  entity: Product,
  by: 'shopId',
  columns: ['id', ...PLACE],
};

const isByShopAlone = ({ shop, category }: ListQuery) => shop !== undefined && category === undefined;
const hasWords = ({ q }: ListQuery) => q !== undefined;
const hasStock = ({ inStock }: ListQuery) => inStock !== undefined;

/** Each watch, and the lists that it concerns. */
export const LIST_WATCHES = new Map<WatchOptions, (query: ListQuery) => boolean>([
  [PLACEMENT, (query) => !isByShopAlone(query)],
  [PLACEMENT_IN_SHOP, isByShopAlone],
  [LINKS, ({ category }) => category !== undefined],
  [ofProducts('popularity'), ({ sort }) => sort === 'popular'],
  [ofProducts(...PRICES, ...MEMBERSHIP), dependsOnPrice],
  [ofVariants(...PRICES), dependsOnPrice],
  [ofProducts(...TEXTS), isSearch],
  [ofVariants('sku', 'options'), isSearch],
  [{ entity: Category, columns: ['name', 'parentId'] }, hasWords],
  [{ entity: Shop, columns: ['name'] }, hasWords],
  [ofProducts('stock', 'soldOut', ...MEMBERSHIP), hasStock],
  [ofVariants('stock', 'soldOut'), hasStock],
]);
