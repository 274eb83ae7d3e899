import { Controller, Param, Query } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { parseId } from '../http/ids.js';
import { parsePaging } from '../http/paging.js';
import { fixedAnswer, type QueryString, type Read, ReadRoute } from '../http/read-route.js';
import { NO_SUCH_PRODUCT } from '../products/products.controller.js';
import { BrowsePage } from './browse-page.js';
import { ProductPage } from './product-page.js';
import { ASSETS, PAGE_DELIVERY } from './views.js';

@Controller()
@ApiExcludeController()
export class StorefrontController {
  constructor(
    private readonly browsePage: BrowsePage,
    private readonly productPage: ProductPage,
  ) {}

  @ReadRoute('', {
    summary: 'A list of products',
    absent: 'No category or shop has this id.',
    ...PAGE_DELIVERY,
  })
  browse(@Query() query: QueryString): Read {
    return this.browsePage.read(query);
  }

  @ReadRoute('p/:id', { summary: 'A product’s page', absent: NO_SUCH_PRODUCT, ...PAGE_DELIVERY })
  product(@Param('id') id: string, @Query() query: QueryString): Read {
    return this.productPage.read(parseId(id), parsePaging({ page: query.page }).page);
  }

  @ReadRoute('assets/:name', { summary: 'The pages’ style sheets, scripts and icons' })
  asset(@Param('name') name: string): Read {
    return fixedAnswer(ASSETS.get(name));
  }
}
