import { Category } from '../categories/category.entity.js';
import { ProductVariant } from '../products/product-variant.entity.js';
import { Product } from '../products/product.entity.js';
import { Review } from '../reviews/review.entity.js';
import { Shop } from '../shops/shop.entity.js';

export const entities = [Shop, Category, Product, ProductVariant, Review];
