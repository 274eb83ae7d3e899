import { Injectable } from '@nestjs/common';
import { type Answer, Composer, type ReadyAnswer, ReadyBody } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { itemsBody, type Paging, parsePaging } from '../http/paging.js';
import type { QueryString, Read } from '../http/read-route.js';
import { Products } from '../products/products.js';
import type { ProductDetail } from '../products/product.schemas.js';
import { dependsOnPrice, isWholeScope, listKey, type ListQuery, parseListQuery } from './list-query.js';
import { blockSizeOf, ListingCache, SearchCache } from './listing.caches.js';
import { memberIdsOf, offersOf } from './offers.js';

export interface ListingPage {
  ids: string[];
  products: Answer<ProductDetail>[];
  total: number;
  /** More products match than the list holds. */
  isCapped: boolean;
  /** What was searched for in place of `q`. */
  correctedQuery?: string;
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
      correctedQuery: parts[0]?.value?.correctedQuery,
      parts: [...parts, ...products],
    };
  }

  /** For each product, its members if it is a group. */
  membersOf(products: readonly Answer<ProductDetail>[]): Promise<Answer<ProductDetail>[][]> {
    return Promise.all(
      products.map(async ({ value }) => this.products.readMany(value ? memberIdsOf(value) : [])),
    );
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

    const { products, total, isCapped, correctedQuery, parts } = await this.page(query, paging);
    const goesByOffers = dependsOnPrice(query) || query.inStock !== undefined;
    const members = goesByOffers ? await this.membersOf(products) : [];
    return this.composer.compose(key, [...(found ? [found] : []), ...parts, ...members.flat()], () =>
      itemsBody(
        goesByOffers ? products.map((product, at) => withOffer(product, members[at] ?? [], query)) : products,
        { ...paging, total, totalCapped: isCapped || undefined, correctedQuery },
      ),
    );
  }
}

/** An item tells which offer the list went by, where that is not at the product's own price. */
function withOffer(
  { body, value }: Answer<ProductDetail>,
  members: readonly Answer<ProductDetail>[],
  query: ListQuery,
) {
  if (!body || !value) return { body };
  const [offer] = offersOf(
    value,
    members.flatMap((member) => member.value ?? []),
    query,
  );
  if (!offer || (offer.productId === value.id && Number(offer.price) === Number(value.price)))
    return { body };
  return {
    body: ReadyBody.join([body.slice(0, body.bytes.length - 1), `,"offer":${JSON.stringify(offer)}}`]),
  };
}
