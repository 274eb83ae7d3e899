import { Controller, Get, Header, Query } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { AdminDatabase } from '../database/admin-database.js';
import { AdminOnly } from '../http/admin.guard.js';
import { ApiProblems, ApiQueries } from '../http/openapi.js';
import { parsePaging } from '../http/paging.js';
import type { QueryString } from '../http/read-route.js';
import { ProductEditor } from '../products/product.editor.js';
import { adminProductSchema } from '../products/product.schemas.js';
import { findProducts, PLANNER_SETTINGS } from './find-products.js';
import { describeList, parseAdminListQuery, productPageOf } from './list-query.js';

@Controller('admin/products')
@ApiTags('Admin')
@AdminOnly()
export class AdminListingController {
  constructor(
    private readonly database: AdminDatabase,
    private readonly editor: ProductEditor,
  ) {}

  @Get()
  @Header('Content-Type', 'application/json; charset=utf-8')
  @ApiOperation({
    summary: 'A page of products from the database, newest first, drafts and unlisted ones too',
  })
  @ApiQueries(describeList('admin'))
  @ApiResponse({ status: 200, description: 'The page.', standardSchema: productPageOf(adminProductSchema) })
  @ApiProblems({ 400: 'A parameter is malformed.', 503: 'The database is out of reach.' })
  list(@Query() given: QueryString): Promise<string> {
    const query = parseAdminListQuery(given);
    const { page, limit } = parsePaging(given);
    return this.database.read(async (manager) => {
      await manager.query(PLANNER_SETTINGS);
      const range = { offset: (page - 1) * limit, limit };
      const { ids, total, isCapped, correctedQuery } = await findProducts(
        (sql) => manager.query(sql),
        query,
        range,
      );
      const items = await this.editor.showMany(manager, ids);
      const rest = { page, limit, total, totalCapped: isCapped || undefined, correctedQuery };
      return `{"items":[${items.join()}],${JSON.stringify(rest).slice(1)}`;
    });
  }
}
