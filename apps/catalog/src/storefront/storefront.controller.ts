import { Controller, Param, Query } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { type Answer, Composer, type ReadyAnswer, UnavailableError } from 'nestjs-preheat';
import { NO_SUCH_CATEGORY } from '../categories/categories.controller.js';
import { CategoryListCache } from '../categories/category-list.cache.js';
import { CategoryCache } from '../categories/category.cache.js';
import type { CategoryDetail } from '../categories/category.schemas.js';
import { parseId } from '../http/ids.js';
import { parsePaging } from '../http/paging.js';
import { fixedAnswer, type Read, type QueryString, ReadRoute } from '../http/read-route.js';
import { Listings } from '../products/listings.js';
import { ProductCache } from '../products/product.cache.js';
import type { ProductDetail } from '../products/product.schemas.js';
import { NO_SUCH_PRODUCT } from '../products/products.controller.js';
import { ReviewCache } from '../reviews/review.cache.js';
import { cardView, productView } from './presentation.js';
import { ASSETS, PAGE_DELIVERY, renderPage } from './views.js';

/** Also ends the climb if plain SQL has made a cycle. */
const MAX_TRAIL = 8;

@Controller()
@ApiExcludeController()
export class StorefrontController {
  constructor(
    private readonly products: ProductCache,
    private readonly reviews: ReviewCache,
    private readonly categories: CategoryCache,
    private readonly categoryList: CategoryListCache,
    private readonly listings: Listings,
    private readonly composer: Composer,
  ) {}

  @ReadRoute('', { summary: 'The catalog, or one ?category=', absent: NO_SUCH_CATEGORY, ...PAGE_DELIVERY })
  async browse(@Query() query: QueryString): Promise<Answer<unknown>> {
    const paging = parsePaging({ page: query.page });
    const categoryId = query.category === undefined ? undefined : parseId(String(query.category), 'category');
    const key = `browse ${categoryId} ${paging.page}`;
    const recalled = this.composer.recall(key);
    if (recalled) return recalled;

    const trail = await this.trailTo(categoryId);
    const category = trail.at(-1);
    if (category && !category.body) return category;

    const [menu, { products, total, parts }] = await Promise.all([
      this.categoryList.read(0),
      this.listings.page(paging, categoryId ? { categoryId, reach: 'branch' } : undefined),
    ]);
    return this.composer.compose(key, [menu, ...trail, ...parts], () =>
      renderPage('browse', {
        menu: menu.value?.items.filter(({ parentId }) => parentId === null),
        trail: trail.flatMap(({ value }) => value ?? []),
        cards: products.flatMap(({ value }) => (value ? cardView(value) : [])),
        total,
        page: paging.page,
        pages: Math.ceil(total / paging.limit),
      }),
    );
  }

  @ReadRoute('p/:id', { summary: 'A product’s page', absent: NO_SUCH_PRODUCT, ...PAGE_DELIVERY })
  product(@Param('id') id: string): Read {
    const productId = parseId(id);
    const key = `page ${productId}`;
    return this.composer.recall(key) ?? this.productPage(key, productId);
  }

  @ReadRoute('assets/:name', { summary: 'The pages’ style sheet, script and icons' })
  asset(@Param('name') name: string): Read {
    return fixedAnswer(ASSETS.get(name));
  }

  private async productPage(key: string, productId: string): Promise<ReadyAnswer> {
    const product = await this.products.read(productId);
    if (!product.body) return product;

    const reviews = await this.reviews.read({ productId, block: 0 }).catch(doWithoutReviews);
    const render = () =>
      renderPage('product', {
        product: productView(product.value as ProductDetail),
        reviews: reviews?.value,
      });
    if (reviews) return this.composer.compose(key, [product, reviews], render);
    // Under a key of its own, or it would be recalled as the whole page.
    return { source: 'stale', body: this.composer.compose(`${key} without reviews`, [product], render).body };
  }

  /** The category's ancestors from the top down, then the category. */
  private async trailTo(categoryId: string | undefined): Promise<Answer<CategoryDetail>[]> {
    const trail: Answer<CategoryDetail>[] = [];
    for (let id = categoryId; id && trail.length < MAX_TRAIL; id = trail[0]?.value?.parentId ?? undefined) {
      trail.unshift(await this.categories.read(id));
    }
    return trail;
  }
}

/** In an outage, a page without its reviews is better than no page. */
function doWithoutReviews(error: unknown): undefined {
  if (!(error instanceof UnavailableError)) throw error;
}
