import { Injectable } from '@nestjs/common';
import { type Answer, Composer, type ReadyAnswer } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { itemsBody, type Paging, parsePaging } from '../http/paging.js';
import type { QueryString, Read } from '../http/read-route.js';
import { Products } from '../products/products.js';
import type { ProductDetail } from '../products/product.schemas.js';
import { isWholeScope, listKey, type ListQuery, parseListQuery } from './list-query.js';
import { blockSizeOf, ListingCache, SearchCache } from './listing.caches.js';

export interface ListingPage {
  ids: string[];
  products: Answer<ProductDetail>[];
  total: number;
  /** More products match than the list holds. */
  isCapped: boolean;
  /** Every answer that the page is made of, the products included. */
  parts: Answer<unknown>[];
}

/** The shop or category that a route's path names. Its list exists only if it does. */
interface Owner {
  field: 'shop' | 'category';
  id: string;
  cache: { read(id: string): Promise<Answer<unknown>> };
}

/** Pages of products: ids from a listing, filled in from the product cache. */
@Injectable()
export class Listings {
  constructor(
    private readonly products: Products,
    private readonly listings: ListingCache,
    private readonly searches: SearchCache,
    private readonly composer: Composer,
  ) {}

  async page(query: ListQuery, paging: Paging): Promise<ListingPage> {
    const cache = isWholeScope(query) ? this.listings : this.searches;
    const size = blockSizeOf(query, paging);
    const { items, total, parts } = await readPage(paging, size, (block) =>
      cache.readBlock(query, size, block),
    );
    const products = await this.products.readMany(items);
    return {
      ids: items,
      products,
      total,
      isCapped: parts[0]?.value?.isCapped ?? false,
      parts: [...parts, ...products],
    };
  }

  json(given: QueryString, owner?: Owner): Read {
    const key = `list ${owner?.field} ${owner?.id} ${listKey(given)}`;
    return this.composer.recall(key) ?? this.compose(key, given, owner);
  }

  private async compose(key: string, given: QueryString, owner?: Owner): Promise<ReadyAnswer> {
    const query = parseListQuery(owner ? { ...given, [owner.field]: owner.id } : given);
    const paging = parsePaging(given);
    const found = await owner?.cache.read(owner.id);
    if (found && !found.body) return found;

    const { products, total, isCapped, parts } = await this.page(query, paging);
    return this.composer.compose(key, found ? [found, ...parts] : parts, () =>
      itemsBody(products, { ...paging, total, totalCapped: isCapped || undefined }),
    );
  }
}
