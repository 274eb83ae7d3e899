import { Cache, Cached, Clock, type LoadContext } from 'nestjs-preheat';
import { Category } from '../categories/category.entity.js';
import type { Block } from '../http/blocks.js';
import type { Paging } from '../http/paging.js';
import { MAX_MATCHES } from './find-matches.js';
import { findProducts, PLANNER_SETTINGS } from './find-products.js';
import { isWholeScope, type ListQuery } from './list-query.js';
import { SearchPace } from './search-pace.js';
import { LIST_WATCHES } from './watches.js';

interface BlockKey {
  q: string;
  sku: string;
  /** The rest of the `ListQuery`, as JSON. With the texts escaped in it, it could be too long for a key. */
  rest: string;
  size: number;
  block: number;
}

export interface ListBlock extends Block<string> {
  isCapped: boolean;
  correctedQuery?: string;
}

const BLOCK_SIZE = { small: 120, large: 1_000 };
const SEARCH_SIZES = [BLOCK_SIZE.small, 600, 3_000];

/**
 * The first pages are reloaded most, and in a sorted or filtered list each id may cost a look at many products.
 * A search finds a page only by finding all before it, so it has one block, which reaches past the page.
 */
export function blockSizeOf(query: ListQuery, { page, limit }: Paging): number {
  const end = page * limit;
  if (!isWholeScope(query)) return SEARCH_SIZES.find((size) => end <= size) ?? MAX_MATCHES;
  return end > BLOCK_SIZE.small && !query.sort ? BLOCK_SIZE.large : BLOCK_SIZE.small;
}

const CATEGORY_TREE = { entity: Category, by: 'parentId', columns: ['id'] };

const SHARED_OPTIONS = {
  key: { q: 'text', sku: 'text', rest: 'text', size: 'integer', block: 'integer' },
  joins: [...LIST_WATCHES.keys(), CATEGORY_TREE],
  // The side tables that lists are read from change only along with the joined ones.
  exact: true,
  batchSize: 1,
} as const;

/** The ids of a list of products, in blocks. */
abstract class ListBlocks extends Cache<BlockKey, ListBlock> {
  readBlock({ q = '', sku = '', ...rest }: ListQuery, size: number, block: number) {
    return this.read({ q, sku, rest: JSON.stringify(rest), size, block });
  }

  override async load(keys: readonly BlockKey[], context: LoadContext<BlockKey>) {
    const blocks = new Map<BlockKey, ListBlock>();
    for (const key of keys) blocks.set(key, await loadBlock(key, context));
    return blocks;
  }
}

async function loadBlock(key: BlockKey, { query: run, dependsOn, expireAt }: LoadContext<BlockKey>) {
  const query = { ...(JSON.parse(key.rest) as ListQuery), q: key.q || undefined, sku: key.sku || undefined };
  const range = { offset: key.block * key.size, limit: key.size };
  const found = await findProducts((sql) => run(`${PLANNER_SETTINGS}; ${sql}`), query, range);

  const rowsBy: Record<string, string[] | undefined> = {
    category_id: found.categoryIds,
    categoryId: found.isLinked || found.isReread ? undefined : found.categoryIds,
    shopId: query.shop === undefined || found.isReread ? undefined : [query.shop],
  };
  for (const [watch, concerns] of LIST_WATCHES) {
    const rows = concerns(query) ? rowsBy[String(watch.by)] : [null];
    for (const row of rows ?? []) dependsOn(key, watch, row);
  }
  for (const parent of (query.descendants && found.categoryIds) || [null])
    dependsOn(key, CATEGORY_TREE, parent);
  if (found.pricesHoldUntil) expireAt(key, found.pricesHoldUntil);

  const { ids: items, isCapped, correctedQuery } = found;
  return { items, total: key.block === 0 ? found.total : null, isCapped, correctedQuery };
}

/** All the products of the catalog, a shop or a category, in any order. */
@Cached({ name: 'listing', ...SHARED_OPTIONS, ttl: '10m', concurrency: 2, refresh: { onHit: true } })
export class ListingCache extends ListBlocks {}

/**
 * Searched and filtered lists. There is no end to them, and most are asked for once. So they are loaded one at a
 * time, are paced and then refused when many wait, and stay out of Redis.
 */
@Cached({
  name: 'search',
  ...SHARED_OPTIONS,
  ttl: '10m',
  concurrency: 1,
  guards: { queue: 64 },
  shared: false,
})
export class SearchCache extends ListBlocks {
  private readonly pace: SearchPace;

  constructor(clock: Clock) {
    super();
    this.pace = new SearchPace(clock);
  }

  override readBlock(query: ListQuery, size: number, block: number) {
    return this.pace.count(super.readBlock(query, size, block));
  }

  override load(keys: readonly BlockKey[], context: LoadContext<BlockKey>) {
    return this.pace.run(() => super.load(keys, context));
  }
}
