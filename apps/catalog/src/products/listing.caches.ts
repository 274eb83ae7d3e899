import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { type Block, blockSql, byPosition } from '../http/blocks.js';
import { Product } from './product.entity.js';

/**
 * Listings hold ids only, and watch just the columns that decide where a product is listed. So a change of
 * price or stock reloads one product, and no list.
 */
const PLACEMENT = { entity: Product, by: 'categoryId', columns: ['id', 'published'] };

export const LISTING_BLOCK_SIZE = 1_000;

/** Both listings follow the index `products_by_category`, so counting and skipping never read the table. */
const listingSql = (filter: string) =>
  blockSql({
    item: 'p.id::text',
    source: `FROM products p WHERE p.published ${filter}`,
    order: 'p.category_id, p.id',
    blockSize: LISTING_BLOCK_SIZE,
  });

const CATEGORY_LISTING_SQL = `
  SELECT listing.*
  FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY key(category_id, block, position),
    LATERAL (${listingSql('AND p.category_id = key.category_id')}) listing
  ORDER BY key.position`;

const FULL_LISTING_SQL = `
  SELECT listing.*
  FROM unnest($1::bigint[]) WITH ORDINALITY key(block, position), LATERAL (${listingSql('')}) listing
  ORDER BY key.position`;

interface CategoryBlock {
  categoryId: string;
  block: number;
}

/** The published products of one category. */
@Cached({
  name: 'category-listing',
  key: { categoryId: 'id', block: 'integer' },
  watch: PLACEMENT,
  shape: CATEGORY_LISTING_SQL,
  ttl: '10m',
  refresh: { onHit: true },
})
export class CategoryListingCache extends Cache<CategoryBlock, Block<string>> {
  override async load(keys: readonly CategoryBlock[], { manager }: LoadContext<CategoryBlock>) {
    const columns = [keys.map((key) => key.categoryId), keys.map((key) => key.block)];
    return byPosition(keys, await manager.query<Block<string>[]>(CATEGORY_LISTING_SQL, columns));
  }
}

/** Every published product, category by category. */
@Cached({
  name: 'listing',
  key: 'integer',
  joins: [PLACEMENT],
  shape: FULL_LISTING_SQL,
  ttl: '10m',
  refresh: { onHit: true },
})
export class FullListingCache extends Cache<number, Block<string>> {
  override async load(blocks: readonly number[], { manager }: LoadContext<number>) {
    return byPosition(blocks, await manager.query<Block<string>[]>(FULL_LISTING_SQL, [blocks]));
  }
}
