import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { type Answer, Composer } from 'nestjs-preheat';
import { z } from 'zod';
import { InvalidInputError } from '../http/faults.js';
import { parseId } from '../http/ids.js';
import { itemsBody } from '../http/paging.js';
import { type Read, type QueryString, ReadRoute } from '../http/read-route.js';
import { describeList, productPageOf } from '../listings/list-query.js';
import { listedProductSchema } from '../listings/offers.js';
import { Listings } from '../listings/listings.js';
import { OfferCache } from './offer.cache.js';
import { Products } from './products.js';
import { offerSchema, productSchema } from './product.schemas.js';

const MAX_BATCH = 200;

export const NO_SUCH_PRODUCT = 'No published product has this id.';

const batchSchema = z.object({ items: z.array(productSchema), missing: z.array(z.string()) });

@Controller('products')
@ApiTags('Products')
export class ProductsController {
  constructor(
    private readonly products: Products,
    private readonly offers: OfferCache,
    private readonly listings: Listings,
    private readonly composer: Composer,
  ) {}

  @ReadRoute(':id', {
    summary: 'A product with its variants, shop and category',
    schema: productSchema,
    absent: NO_SUCH_PRODUCT,
  })
  detail(@Param('id') id: string): Read {
    return this.products.read(parseId(id));
  }

  @ReadRoute(':id/offer', {
    summary: 'Price and stock for a checkout, checked against the database on every request',
    schema: offerSchema,
    absent: NO_SUCH_PRODUCT,
    sharing: 'never',
  })
  offer(@Param('id') id: string): Read {
    return this.offers.read(parseId(id));
  }

  @ReadRoute('', {
    summary: 'The products named by ids, in that order, or else a page of a list or search',
    schema: z.union([batchSchema, productPageOf(listedProductSchema)]),
    query: [
      { name: 'ids', type: String, description: `Up to ${MAX_BATCH}, such as 1,2,3.` },
      ...describeList('public'),
    ],
  })
  list(@Query() query: QueryString): Read {
    if (query.ids === undefined) return this.listings.json(query);
    const key = `batch ${String(query.ids)}`;
    return this.composer.recall(key) ?? this.batch(key, parseIds(query.ids));
  }

  private batch(key: string, ids: string[]): Read {
    const compose = (products: Answer<unknown>[]) =>
      this.composer.compose(key, products, () =>
        itemsBody(products, { missing: ids.filter((_, index) => !products[index]?.body) }),
      );
    const products = this.products.readMany(ids);
    return products instanceof Promise ? products.then(compose) : compose(products);
  }
}

/** Takes `ids=1,2` and `ids=1&ids=2` alike. An id that is repeated keeps its first place. */
function parseIds(given: string | string[]): string[] {
  const ids = String(given).split(',');
  if (ids.length > MAX_BATCH) {
    throw new InvalidInputError({
      field: 'ids',
      message: `must list at most ${MAX_BATCH} ids, not ${ids.length}`,
    });
  }
  return [...new Set(ids.map((id) => parseId(id.trim(), 'ids')))];
}
