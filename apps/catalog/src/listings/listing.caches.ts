import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { Category } from '../categories/category.entity.js';
import type { Block } from '../http/blocks.js';
import { findProducts, PLANNER_SETTINGS } from './find-products.js';
import { dependsOnPrice, isWholeScope, type ListQuery } from './list-query.js';
import { LIST_WATCHES } from './watches.js';

interface BlockKey {
  q: string;
  sku: string;
  /** The rest of the `ListQuery`, as JSON. With the texts escaped in it, it could be too long for a key. */
  rest: string;
  block: number;
}

export interface ListBlock extends Block<string> {
  isCapped: boolean;
}

/** Ids come cheap in the default order. In any other, each costs a look at many products. */
export const blockSizeOf = (query: ListQuery) => (isWholeScope(query) && !query.sort ? 1_000 : 120);

const CATEGORY_TREE = { entity: Category, by: 'parentId', columns: ['id'] };

const SHARED_OPTIONS = {
  key: { q: 'text', sku: 'text', rest: 'text', block: 'integer' },
  joins: [...LIST_WATCHES.keys(), CATEGORY_TREE],
  // The side tables that lists are read from change only along with the joined ones.
  exact: true,
  batchSize: 1,
} as const;

/** The ids of a list of products, in blocks. */
abstract class ListBlocks extends Cache<BlockKey, ListBlock> {
  readBlock({ q = '', sku = '', ...rest }: ListQuery, block: number) {
    return this.read({ q, sku, rest: JSON.stringify(rest), block });
  }

  override async load(keys: readonly BlockKey[], context: LoadContext<BlockKey>) {
    const blocks = new Map<BlockKey, ListBlock>();
    for (const key of keys) blocks.set(key, await loadBlock(key, context));
    return blocks;
  }
}

async function loadBlock(key: BlockKey, { query: run, dependsOn, expireAt }: LoadContext<BlockKey>) {
  const query = { ...(JSON.parse(key.rest) as ListQuery), q: key.q || undefined, sku: key.sku || undefined };
  const limit = blockSizeOf(query);
  const found = await findProducts((sql) => run(`${PLANNER_SETTINGS}; ${sql}`), query, {
    offset: key.block * limit,
    limit,
  });

  const rowsBy: Record<string, string[] | undefined> = {
    categoryId: found.categoryIds,
    shopId: query.shop === undefined ? undefined : [query.shop],
  };
  for (const [watch, concerns] of LIST_WATCHES) {
    const rows = concerns(query) ? rowsBy[String(watch.by)] : [null];
    for (const row of rows ?? []) dependsOn(key, watch, row);
  }
  for (const parent of (query.descendants && found.categoryIds) || [null])
    dependsOn(key, CATEGORY_TREE, parent);
  if (dependsOnPrice(query)) expireAt(key, found.pricesHoldUntil);

  return { items: found.ids, total: found.total, isCapped: found.isCapped };
}

/** All the products of the catalog, a shop or a category, in any order. */
@Cached({ name: 'listing', ...SHARED_OPTIONS, ttl: '10m', concurrency: 2, refresh: { onHit: true } })
export class ListingCache extends ListBlocks {}

/**
 * Searched and filtered lists. There is no end to them, and most are asked for once. So they are loaded one at a
 * time, are refused when many wait, and stay out of Redis.
 */
@Cached({
  name: 'search',
  ...SHARED_OPTIONS,
  ttl: '10m',
  concurrency: 1,
  guards: { queue: 64 },
  shared: false,
})
export class SearchCache extends ListBlocks {}
