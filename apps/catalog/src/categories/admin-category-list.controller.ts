import { Controller, Get, Query } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { AdminDatabase } from '../database/admin-database.js';
import { AdminOnly } from '../http/admin.guard.js';
import { ApiProblems, ApiQueries } from '../http/openapi.js';
import { pageOf, PAGING_QUERY, parsePaging } from '../http/paging.js';
import type { QueryString } from '../http/read-route.js';
import { CATEGORY_ORDER, LISTED_CATEGORY_FIELDS } from './category-tree.js';
import { type ListedCategory, listedCategorySchema } from './category.schemas.js';

const PAGE_SQL = `
  SELECT (SELECT count(*)::int FROM categories) AS total, to_json(ARRAY(
    SELECT item FROM categories c, LATERAL (SELECT ${LISTED_CATEGORY_FIELDS}) item
    ORDER BY ${CATEGORY_ORDER} OFFSET $1 LIMIT $2
  )) AS items`;

@Controller('admin/categories')
@ApiTags('Admin')
@AdminOnly()
export class AdminCategoryListController {
  constructor(private readonly database: AdminDatabase) {}

  @Get()
  @ApiOperation({ summary: 'A page of categories from the database, those that hold only drafts too' })
  @ApiQueries(PAGING_QUERY)
  @ApiResponse({ status: 200, description: 'The page.', standardSchema: pageOf(listedCategorySchema) })
  @ApiProblems({ 400: 'A parameter is malformed.', 503: 'The database is out of reach.' })
  async list(@Query() query: QueryString) {
    const { page, limit } = parsePaging(query);
    const [{ items, total }] = await this.database.read((manager) =>
      manager.query<[{ items: ListedCategory[]; total: number }]>(PAGE_SQL, [(page - 1) * limit, limit]),
    );
    return { items, page, limit, total };
  }
}
