import { Injectable } from '@nestjs/common';
import { type Answer, Composer } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { itemsBody, type Paging } from '../http/paging.js';
import {
  CategoryListingCache,
  type CategoryScope,
  FullListingCache,
  LISTING_BLOCK_SIZE,
} from './listing.caches.js';
import { ProductCache } from './product.cache.js';
import type { ProductDetail } from './product.schemas.js';

export interface ListingPage {
  products: Answer<ProductDetail>[];
  total: number;
  /** Every answer that the page is made of, the products included. */
  parts: Answer<unknown>[];
}

/** Pages of products: ids from a listing, filled in from the product cache. */
@Injectable()
export class Listings {
  constructor(
    private readonly products: ProductCache,
    private readonly byCategory: CategoryListingCache,
    private readonly all: FullListingCache,
    private readonly composer: Composer,
  ) {}

  /** With no scope, the whole catalog. */
  async page(paging: Paging, scope?: CategoryScope): Promise<ListingPage> {
    const { items, total, parts } = await readPage(paging, LISTING_BLOCK_SIZE, (block) =>
      scope ? this.byCategory.read({ ...scope, block }) : this.all.read(block),
    );
    const products = await this.products.readMany(items);
    return { products, total, parts: [...parts, ...products] };
  }

  json(paging: Paging, scope?: CategoryScope): Answer<never> | Promise<Answer<never>> {
    const key = `listing ${scope?.categoryId} ${scope?.reach} ${paging.page} ${paging.limit}`;
    return (
      this.composer.recall(key) ??
      this.page(paging, scope).then(({ products, total, parts }) =>
        this.composer.compose(key, parts, () => itemsBody(products, { ...paging, total })),
      )
    );
  }
}
