import { CategoryLinkCache } from './categories/category-link.cache.js';
import { CategoryTreeCache } from './categories/category-tree.cache.js';
import { CategoryCache } from './categories/category.cache.js';
import { ListingCache, SearchCache } from './listings/listing.caches.js';
import { HandleCache } from './products/handle.cache.js';
import { OfferCache } from './products/offer.cache.js';
import { ProductCache } from './products/product.cache.js';
import { DeepReviewCache, ReviewCache } from './reviews/review.cache.js';
import { ShopCategoriesCache } from './shops/shop-categories.cache.js';
import { ShopListCache } from './shops/shop-list.cache.js';
import { ShopCache } from './shops/shop.cache.js';

/** The module provides these, and the migration installs their triggers. */
export const caches = [
  ProductCache,
  OfferCache,
  HandleCache,
  ListingCache,
  SearchCache,
  ShopCache,
  ShopListCache,
  ShopCategoriesCache,
  CategoryCache,
  CategoryLinkCache,
  CategoryTreeCache,
  ReviewCache,
  DeepReviewCache,
];
