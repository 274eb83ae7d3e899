import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { parseId } from '../http/ids.js';
import { pageOf, PAGING_QUERY, parsePaging } from '../http/paging.js';
import { type Read, type QueryString, ReadRoute } from '../http/read-route.js';
import { Categories } from './categories.js';
import { categorySchema, listedCategorySchema } from './category.schemas.js';

export const NO_SUCH_CATEGORY = 'No category has this id.';

@Controller('categories')
@ApiTags('Categories')
export class CategoriesController {
  constructor(private readonly categories: Categories) {}

  @ReadRoute('', {
    summary: 'A page of categories, the top level first',
    schema: pageOf(listedCategorySchema),
    query: PAGING_QUERY,
  })
  list(@Query() query: QueryString): Read {
    return this.categories.page(parsePaging(query));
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
