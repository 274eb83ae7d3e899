import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { type Block, blockSql, byPosition } from '../http/blocks.js';
import { Category } from './category.entity.js';
import type { ListedCategory } from './category.schemas.js';

export const CATEGORY_BLOCK_SIZE = 1_000;

const CATEGORY_LIST_SQL = `
  SELECT list.*
  FROM unnest($1::bigint[]) WITH ORDINALITY key(block, position),
    LATERAL (${blockSql({
      item: `json_build_object('id', c.id::text, 'name', c.name, 'parentId', c.parent_id::text)`,
      source: 'FROM categories c',
      order: 'c.parent_id NULLS FIRST, c.name, c.id',
      blockSize: CATEGORY_BLOCK_SIZE,
    })}) list
  ORDER BY key.position`;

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
