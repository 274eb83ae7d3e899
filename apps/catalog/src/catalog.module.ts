import { Module } from '@nestjs/common';
import { caches } from './caches.js';
import { AdminCategoriesController } from './categories/admin-categories.controller.js';
import { AdminCategoryListController } from './categories/admin-category-list.controller.js';
import { CategoriesController } from './categories/categories.controller.js';
import { Categories } from './categories/categories.js';
import { CategoryEditor } from './categories/category.editor.js';
import { AdminDatabase } from './database/admin-database.js';
import { Housekeeping } from './database/housekeeping.js';
import { AdminListingController } from './listings/admin-listing.controller.js';
import { ListingsController } from './listings/listings.controller.js';
import { Listings } from './listings/listings.js';
import { AdminProductsController } from './products/admin-products.controller.js';
import { AdminVariantsController } from './products/admin-variants.controller.js';
import { ProductEditor } from './products/product.editor.js';
import { ProductsController } from './products/products.controller.js';
import { Products } from './products/products.js';
import { ReviewsController } from './reviews/reviews.controller.js';
import { Reviews } from './reviews/reviews.js';
import { SampleController } from './sample/sample.controller.js';
import { AdminShopsController } from './shops/admin-shops.controller.js';
import { ShopEditor } from './shops/shop.editor.js';
import { ShopsController } from './shops/shops.controller.js';
import { StockController } from './stock/stock.controller.js';
import { Stock } from './stock/stock.js';
import { BrowsePage } from './storefront/browse-page.js';
import { ProductPage } from './storefront/product-page.js';
import { StorefrontController } from './storefront/storefront.controller.js';

@Module({
  controllers: [
    ProductsController,
    ReviewsController,
    ShopsController,
    CategoriesController,
    ListingsController,
    StorefrontController,
    SampleController,
    AdminProductsController,
    AdminVariantsController,
    AdminListingController,
    AdminShopsController,
    AdminCategoriesController,
    AdminCategoryListController,
    StockController,
  ],
  providers: [
    ...caches,
    Products,
    Reviews,
    Categories,
    Listings,
    BrowsePage,
    ProductPage,
    AdminDatabase,
    ProductEditor,
    ShopEditor,
    CategoryEditor,
    Stock,
    Housekeeping,
  ],
  exports: caches,
})
export class CatalogModule {}
