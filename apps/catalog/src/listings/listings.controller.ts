import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { NO_SUCH_CATEGORY } from '../categories/categories.controller.js';
import { CategoryCache } from '../categories/category.cache.js';
import { parseId } from '../http/ids.js';
import { type QueryString, type Read, ReadRoute } from '../http/read-route.js';
import { ShopCache } from '../shops/shop.cache.js';
import { NO_SUCH_SHOP } from '../shops/shops.controller.js';
import { describeList, productPageOf } from './list-query.js';
import { Listings } from './listings.js';
import { listedProductSchema } from './offers.js';

const schema = productPageOf(listedProductSchema);

@Controller()
@ApiTags('Products')
export class ListingsController {
  constructor(
    private readonly listings: Listings,
    private readonly categories: CategoryCache,
    private readonly shops: ShopCache,
  ) {}

  @ReadRoute('categories/:id/products', {
    summary: 'A page of the products in a category',
    schema,
    query: describeList('public', 'category'),
    absent: NO_SUCH_CATEGORY,
  })
  ofCategory(@Param('id') id: string, @Query() query: QueryString): Read {
    return this.listings.json(query, { field: 'category', id: parseId(id), cache: this.categories });
  }

  @ReadRoute('shops/:id/products', {
    summary: 'A page of the products of a shop',
    schema,
    query: describeList('public', 'shop'),
    absent: NO_SUCH_SHOP,
  })
  ofShop(@Param('id') id: string, @Query() query: QueryString): Read {
    return this.listings.json(query, { field: 'shop', id: parseId(id), cache: this.shops });
  }
}
