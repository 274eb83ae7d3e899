import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { type Answer, Composer, ReadyBody } from 'nestjs-preheat';
import { z } from 'zod';
import { parseId } from '../http/ids.js';
import { pageOf, PAGING_QUERY, parsePaging } from '../http/paging.js';
import { type QueryString, ReadRoute } from '../http/read-route.js';
import { ProductCache } from '../products/product.cache.js';
import { NO_SUCH_PRODUCT } from '../products/products.controller.js';
import { reviewSchema } from './review.cache.js';
import { Reviews } from './reviews.js';

@Controller('products')
@ApiTags('Products')
export class ReviewsController {
  constructor(
    private readonly products: ProductCache,
    private readonly reviews: Reviews,
    private readonly composer: Composer,
  ) {}

  @ReadRoute(':id/reviews', {
    summary: 'A page of reviews, newest first, at most 5 seconds old',
    schema: pageOf(reviewSchema).extend({ averageRating: z.number().nullable() }),
    query: PAGING_QUERY,
    absent: NO_SUCH_PRODUCT,
    sharing: 'revalidate',
  })
  async list(@Param('id') id: string, @Query() query: QueryString): Promise<Answer<unknown>> {
    const productId = parseId(id);
    const paging = parsePaging(query);
    const product = await this.products.read(productId);
    if (!product.body) return product;

    const { items, total, averageRating, parts } = await this.reviews.page(productId, paging);
    const render = () => new ReadyBody(JSON.stringify({ items, ...paging, total, averageRating }));
    return this.composer.compose(
      `reviews ${productId} ${paging.page} ${paging.limit}`,
      [product, ...parts],
      render,
    );
  }
}
