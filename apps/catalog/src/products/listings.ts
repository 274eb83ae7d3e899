import { Injectable } from '@nestjs/common';
import { type Answer, Composer } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { itemsBody, type Paging } from '../http/paging.js';
import { CategoryListingCache, FullListingCache, LISTING_BLOCK_SIZE } from './listing.caches.js';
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

  /** With no category, the whole catalog. */
  async page(paging: Paging, categoryId?: string): Promise<ListingPage> {
    const { items, total, parts } = await readPage(paging, LISTING_BLOCK_SIZE, (block) =>
      categoryId === undefined ? this.all.read(block) : this.byCategory.read({ categoryId, block }),
    );
    const products = await this.products.readMany(items);
    return { products, total, parts: [...parts, ...products] };
  }

  async json(paging: Paging, categoryId?: string): Promise<Answer<never>> {
    const { products, total, parts } = await this.page(paging, categoryId);
    return this.composer.compose(`listing ${categoryId} ${paging.page} ${paging.limit}`, parts, () =>
      itemsBody(products, { ...paging, total }),
    );
  }
}
