import { Injectable } from '@nestjs/common';
import { Composer, type ReadyAnswer, UnavailableError } from 'nestjs-preheat';
import { CategoryCache } from '../categories/category.cache.js';
import type { Read } from '../http/read-route.js';
import { memberIdsOf } from '../listings/offers.js';
import { Products } from '../products/products.js';
import { Reviews } from '../reviews/reviews.js';
import { trailTo, valuesOf } from './page-parts.js';
import { pagerView } from './pager.js';
import { productView } from './presentation.js';
import { renderPage } from './views.js';

const REVIEWS_A_PAGE = 10;

/** A product with its breadcrumbs and one page of its reviews. */
@Injectable()
export class ProductPage {
  constructor(
    private readonly products: Products,
    private readonly reviews: Reviews,
    private readonly categories: CategoryCache,
    private readonly composer: Composer,
  ) {}

  read(productId: string, page: number): Read {
    const key = `page ${productId} ${page}`;
    return this.composer.recall(key) ?? this.compose(key, productId, page);
  }

  private async compose(key: string, productId: string, page: number): Promise<ReadyAnswer> {
    const product = await this.products.read(productId);
    const { value } = product;
    if (!value) return product;

    const [category, members, reviews] = await Promise.all([
      this.categories.readMany(value.category ? [value.category.id] : []).catch(doWithout),
      this.products.readMany(memberIdsOf(value)),
      this.reviewsOf(productId, page).catch(doWithout),
    ]);
    const parts = [product, ...(category ?? []), ...members, ...(reviews?.parts ?? [])];
    const render = () =>
      renderPage('product', {
        product: productView(value, valuesOf(members)),
        trail: category ? trailTo(category[0]?.value) : [value.category],
        reviews,
      });
    // A page that lacks a part is not kept, or it would be recalled as the whole page.
    return category && reviews
      ? this.composer.compose(key, parts, render)
      : { source: 'stale', body: render() };
  }

  private async reviewsOf(productId: string, page: number) {
    const reviews = await this.reviews.page(productId, { page, limit: REVIEWS_A_PAGE });
    const urlOf = (number: number) => `/p/${productId}${number > 1 ? `?page=${number}` : ''}#reviews`;
    return { ...reviews, pager: pagerView(page, Math.ceil(reviews.total / REVIEWS_A_PAGE), urlOf) };
  }
}

/** In an outage, a page without its reviews or its breadcrumbs is better than no page. */
function doWithout(error: unknown): undefined {
  if (!(error instanceof UnavailableError)) throw error;
}
