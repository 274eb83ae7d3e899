import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { type Answer, Composer, ReadyBody } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { parseId } from '../http/ids.js';
import { pageOf, PAGING_QUERY, parsePaging } from '../http/paging.js';
import { type Read, type QueryString, ReadRoute } from '../http/read-route.js';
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
}
