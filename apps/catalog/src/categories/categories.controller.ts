import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { type Answer, Composer, type ReadyAnswer, ReadyBody } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { InvalidInputError } from '../http/faults.js';
import { parseId } from '../http/ids.js';
import { pageOf, type Paging, PAGING_QUERY, parsePaging } from '../http/paging.js';
import { type Read, type QueryString, ReadRoute } from '../http/read-route.js';
import type { CategoryScope } from '../products/listing.caches.js';
import { Listings } from '../products/listings.js';
import { productSchema } from '../products/product.schemas.js';
import { CATEGORY_BLOCK_SIZE, CategoryListCache } from './category-list.cache.js';
import { CategoryCache } from './category.cache.js';
import { categorySchema, listedCategorySchema } from './category.schemas.js';

export const NO_SUCH_CATEGORY = 'No category has this id.';

@Controller('categories')
@ApiTags('Categories')
export class CategoriesController {
  constructor(
    private readonly categories: CategoryCache,
    private readonly categoryList: CategoryListCache,
    private readonly listings: Listings,
    private readonly composer: Composer,
  ) {}

  @ReadRoute('', {
    summary: 'A page of categories, the top level first',
    schema: pageOf(listedCategorySchema),
    query: PAGING_QUERY,
  })
  async list(@Query() query: QueryString): Promise<Answer<never>> {
    const paging = parsePaging(query);
    const { items, total, parts } = await readPage(paging, CATEGORY_BLOCK_SIZE, (block) =>
      this.categoryList.read(block),
    );
    const render = () => new ReadyBody(JSON.stringify({ items, ...paging, total }));
    return this.composer.compose(`categories ${paging.page} ${paging.limit}`, parts, render);
  }

  @ReadRoute(':id', {
    summary: 'A category with its children',
    schema: categorySchema,
    absent: NO_SUCH_CATEGORY,
  })
  detail(@Param('id') id: string): Read {
    return this.categories.read(parseId(id));
  }

  @ReadRoute(':id/products', {
    summary: 'A page of the products in a category',
    schema: pageOf(productSchema),
    query: [
      { name: 'descendants', type: Boolean, description: 'Include the categories below it.' },
      ...PAGING_QUERY,
    ],
    absent: NO_SUCH_CATEGORY,
  })
  products(@Param('id') id: string, @Query() query: QueryString): Read {
    const scope = { categoryId: parseId(id), reach: parseReach(query) };
    const paging = parsePaging(query);
    const known = this.categories.peek(scope.categoryId);
    if (!known) return this.findAndList(paging, scope);
    return known.body ? this.listings.json(paging, scope) : known;
  }

  private async findAndList(paging: Paging, scope: CategoryScope): Promise<ReadyAnswer> {
    const category = await this.categories.read(scope.categoryId);
    if (!category.body) return category;

    const page = await this.listings.json(paging, scope);
    // A stale category may have been deleted since, and its empty list would hide the 404.
    return category.source === 'stale' ? { source: 'stale', body: page.body } : page;
  }
}

function parseReach({ descendants = 'false' }: QueryString): CategoryScope['reach'] {
  if (descendants === 'true') return 'branch';
  if (descendants === 'false') return 'own';
  throw new InvalidInputError({ field: 'descendants', message: 'must be true or false' });
}
