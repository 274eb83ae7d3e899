import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { CHILDREN } from '../categories/category.cache.js';
import { Category } from '../categories/category.entity.js';
import { type Block, blockSql, byPosition } from '../http/blocks.js';
import { Product } from './product.entity.js';

/**
 * Listings hold ids only, and watch just the columns that decide where a product is listed. So a change of
 * price or stock reloads one product, and no list.
 */
const PLACEMENT = { entity: Product, by: 'categoryId', columns: ['id', 'published'] };

export const LISTING_BLOCK_SIZE = 1_000;

/** One block can mean counting a million rows, and a dearer query would also set off Postgres's JIT. */
const BLOCKS_A_QUERY = 8;

/**
 * Both listings follow the indexes on `category_id`, so counting and skipping never read the table.
 * Ids become text afterwards, since Postgres would also convert each one that it skips.
 */
const listingSql = (filter: string) => `
  SELECT to_json(ARRAY(SELECT json_array_elements_text(items))) AS items, total
  FROM (${blockSql({
    item: 'p.id',
    source: `FROM products p WHERE p.published ${filter}`,
    order: 'p.category_id, p.id',
    blockSize: LISTING_BLOCK_SIZE,
  })}) block`;

const CATEGORY_LISTING_SQL = `
  SELECT listing.*, branch.ids AS "categoryIds"
  FROM unnest($1::bigint[], $2::text[], $3::bigint[]) WITH ORDINALITY key(category_id, reach, block, position),
    LATERAL (
      WITH RECURSIVE below(id) AS (
        SELECT key.category_id
        UNION SELECT c.id FROM categories c JOIN below ON c.parent_id = below.id WHERE key.reach = 'branch'
      )
      SELECT array_agg(id) AS ids FROM below
    ) branch,
    LATERAL (${listingSql('AND p.category_id = ANY(branch.ids)')}) listing
  ORDER BY key.position`;

const FULL_LISTING_SQL = `
  SELECT listing.*
  FROM unnest($1::bigint[]) WITH ORDINALITY key(block, position), LATERAL (${listingSql('')}) listing
  ORDER BY key.position`;

export interface CategoryScope {
  categoryId: string;
  /** `branch` takes in every category below it. */
  reach: 'own' | 'branch';
}

type CategoryBlock = CategoryScope & { block: number };
type CategoryListingRow = Block<string> & { categoryIds: string[] };

/** The published products of a category. It depends on the products and children of each category it covers. */
@Cached({
  name: 'category-listing',
  key: { categoryId: 'id', reach: 'text', block: 'integer' },
  joins: [PLACEMENT, CHILDREN],
  shape: CATEGORY_LISTING_SQL,
  ttl: '10m',
  batchSize: BLOCKS_A_QUERY,
  refresh: { onHit: true },
})
export class CategoryListingCache extends Cache<CategoryBlock, Block<string>> {
  override async load(keys: readonly CategoryBlock[], { manager, dependsOn }: LoadContext<CategoryBlock>) {
    const columns = [
      keys.map((key) => key.categoryId),
      keys.map((key) => key.reach),
      keys.map((key) => key.block),
    ];
    const rows = await manager.query<CategoryListingRow[]>(CATEGORY_LISTING_SQL, columns);

    const blocks = new Map<CategoryBlock, Block<string>>();
    for (const [key, { categoryIds, ...block }] of byPosition(keys, rows)) {
      for (const id of categoryIds) {
        dependsOn(key, Product, id);
        dependsOn(key, Category, key.reach === 'branch' ? id : null);
      }
      blocks.set(key, block);
    }
    return blocks;
  }
}

/** Every published product, category by category. */
@Cached({
  name: 'listing',
  key: 'integer',
  joins: [PLACEMENT],
  shape: FULL_LISTING_SQL,
  ttl: '10m',
  batchSize: BLOCKS_A_QUERY,
  refresh: { onHit: true },
})
export class FullListingCache extends Cache<number, Block<string>> {
  override async load(blocks: readonly number[], { manager }: LoadContext<number>) {
    return byPosition(blocks, await manager.query<Block<string>[]>(FULL_LISTING_SQL, [blocks]));
  }
}
