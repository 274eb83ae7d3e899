import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { tableBlocksSql } from '../database/block.sql.js';
import { type Block, byPosition } from '../http/blocks.js';
import { Category } from './category.entity.js';
import type { ListedCategory } from './category.schemas.js';

export const CATEGORY_BLOCK_SIZE = 1_000;

const CATEGORY_LIST_SQL = tableBlocksSql({
  table: 'categories c',
  order: 'c.parent_id NULLS FIRST, c.name, c.id',
  fields: 'c.id::text, c.name, c.parent_id::text AS "parentId"',
  blockSize: CATEGORY_BLOCK_SIZE,
});

/** Every category: the top level first, and siblings together by name. */
@Cached({
  name: 'category-list',
  key: 'integer',
  joins: [Category],
  shape: CATEGORY_LIST_SQL,
  ttl: '1h',
  refresh: { onHit: true },
})
export class CategoryListCache extends Cache<number, Block<ListedCategory>> {
  override async load(blocks: readonly number[], { manager }: LoadContext<number>) {
    return byPosition(blocks, await manager.query<Block<ListedCategory>[]>(CATEGORY_LIST_SQL, [blocks]));
  }
}
