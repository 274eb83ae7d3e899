import { hasSku } from '../products/terms.sql.js';
import { estimate, type Run } from './estimates.js';
import { findMatches, MAX_MATCHES } from './find-matches.js';
import { dependsOnPrice, isWholeScope, type ListQuery } from './list-query.js';
import { search, type Searched } from './search/search.js';
import { type Typed, typedSql } from './search/typed-words.js';
import {
  gatherSql,
  indexedSql,
  literal,
  matchesSql,
  type Order,
  type Range,
  type Selection,
} from './selection.sql.js';
import { idsOf, sortMatches } from './sort-matches.js';

/** To sort so few is as quick as to choose a way. */
const FEW_MATCHES = 1_000;

/**
 * For the transaction that these queries run in. To compile one, or to start workers for it, takes longer than it
 * does. The costs favour the index of words: the planner would rather scan until it has enough matches, which
 * takes long when they all lie at the table's end.
 */
export const PLANNER_SETTINGS = `SELECT ${Object.entries({
  jit: 'off',
  max_parallel_workers_per_gather: 0,
  work_mem: '32MB',
  enable_mergejoin: 'off',
  random_page_cost: 1.1,
  cpu_index_tuple_cost: 0.001,
  cpu_tuple_cost: 0.05,
})
  .map(([name, value]) => `set_config('${name}', '${value}', true)`)
  .join()}`;

export interface Found extends Searched {
  isCapped: boolean;
  /** The categories that the list covers, if it names one. */
  categoryIds?: string[];
  /** Whether it can depend on products whose first category is none of those. */
  isLinked: boolean;
  /** For a list that depends on prices: until then, no sale starts or ends. */
  pricesHoldUntil: Date | null;
}

interface Groundwork {
  at: string;
  pricesHoldUntil: Date | null;
  categoryIds: string[] | null;
  productIds: string[] | null;
  typed: Typed | null;
  /** Null where none of the categories is in `linked_categories`. */
  hasGuests: boolean | null;
  total: number | null;
  ids: string[] | null;
}

/** At most a day ahead, since a `Date` cannot hold every time that Postgres can. */
const NEXT_PRICE_CHANGE = `least(
  (SELECT min(starts_at) FROM product_listings WHERE starts_at > '-infinity' AND starts_at > now()),
  now() + interval '1 day')`;

function groundworkSql(query: ListQuery, idsSql = 'SELECT NULL'): string {
  const { q, sku, shop, category, descendants } = query;
  const withSku = (given: string) => `ARRAY(
    SELECT id FROM products p WHERE ${hasSku('p', given)}
    UNION SELECT product_id FROM product_variants v WHERE ${hasSku('v', given)})::text[]`;
  const categoriesOf = (top: string) =>
    descendants
      ? `ARRAY(
          WITH RECURSIVE below(id) AS (
            SELECT ${top}::bigint UNION SELECT c.id FROM categories c JOIN below ON c.parent_id = below.id
          ) TABLE below)::text[]`
      : `ARRAY[${top}]`;
  const scopes = category
    ? `ARRAY(SELECT 'category ' || unnest("categoryIds"))`
    : `ARRAY[${literal(shop ? `shop ${shop}` : 'all')}]`;
  const total = `(SELECT coalesce(sum(products), 0)::int FROM listing_counts WHERE scope = ANY(${scopes}))`;

  const hasGuests = `(SELECT bool_or(has_guests) FROM linked_categories WHERE category_id = ANY("categoryIds"::bigint[]))`;

  return `
    SELECT *, ${category ? hasGuests : 'NULL'} AS "hasGuests",
      ${isWholeScope(query) ? total : 'NULL'} AS total, to_json(now()) AS at,
      ${dependsOnPrice(query) ? NEXT_PRICE_CHANGE : 'NULL'} AS "pricesHoldUntil", (${idsSql}) AS ids
    FROM (
      SELECT ${sku ? withSku(literal(sku)) : 'NULL'} AS "productIds",
        ${category ? categoriesOf(literal(category)) : 'NULL'} AS "categoryIds",
        ${q ? typedSql(q) : 'NULL'} AS typed
      OFFSET 0
    ) named`;
}

const isInOneIndex = ({ shop, category, sort }: ListQuery) => !sort || (shop ?? category) === undefined;

/** First pages are loaded again after each new product. Where nothing must be looked up first, one statement does it. */
function firstIdsSql(query: ListQuery, order: Order, range: Range): string | undefined {
  if (range.offset > 0 || !isWholeScope(query) || !isInOneIndex(query) || query.descendants) return undefined;
  const categoryIds = query.category === undefined ? undefined : [query.category];
  return indexedSql({ query, order, at: 'now()', categoryIds }, range, false);
}

/** The ids in one range of a list, and its total. */
export async function findProducts(run: Run, query: ListQuery, range: Range): Promise<Found> {
  const order = query.sort ?? (query.withHidden ? 'newest' : 'category');
  const [groundwork] = (await run(groundworkSql(query, firstIdsSql(query, order, range)))) as [Groundwork];
  const { at, pricesHoldUntil, typed, hasGuests } = groundwork;
  const categoryIds = groundwork.categoryIds ?? undefined;
  const selection: Selection = {
    query,
    at: literal(at),
    // Within one category that order goes by id, which guests must follow too.
    order: hasGuests && order === 'category' && categoryIds?.length === 1 ? 'oldest' : order,
    categoryIds,
    hasGuests: hasGuests ?? false,
    productIds: groundwork.productIds ?? undefined,
  };
  const facts = { pricesHoldUntil, categoryIds, isLinked: hasGuests !== null };

  if (groundwork.total !== null) {
    // A product that is in two of the categories is in the totals of both.
    const total = hasGuests && categoryIds?.length !== 1 ? await countAll(run, selection) : groundwork.total;
    const ids = (hasGuests ? null : groundwork.ids) ?? (await fromWholeScope(run, selection, range, total));
    // Pages are cut off at the total too, and the first ids know it better where they are the whole list.
    const isWhole = range.offset === 0 && ids.length < range.limit;
    return { ...facts, ids, total: isWhole ? ids.length : Math.max(total, ids.length), isCapped: false };
  }
  const limit = Math.min(range.offset + range.limit, MAX_MATCHES);
  const matches = await (typed ? search(run, selection, typed, limit) : findMatches(run, selection, limit));
  return {
    ...facts,
    ...matches,
    ids: matches.ids.slice(range.offset),
    total: Math.min(matches.total, MAX_MATCHES),
    isCapped: matches.total > MAX_MATCHES,
  };
}

async function countAll(run: Run, selection: Selection): Promise<number> {
  const [{ total }] = (await run(
    `SELECT count(*)::int AS total FROM (${matchesSql(selection)}) matches`,
  )) as [{ total: number }];
  return total;
}

/**
 * The total is a statement older than the ids, so a read from the start is not cut off at it:
 *
 *     the total is 10 → a product enters the list → the first 10 ids leave out one that was there all along
 */
async function fromWholeScope(run: Run, selection: Selection, { offset, limit }: Range, total: number) {
  const range = { offset, limit: Math.min(limit, total - offset) };
  if (range.limit <= 0) return [];
  if (selection.hasGuests || !isInOneIndex(selection.query))
    return total > FEW_MATCHES
      ? sortMatches(run, selection, range, await estimate(run, selection), total)
      : idsOf(run, gatherSql(selection, { offset, limit }));

  // The last page is as quick as the first, when read from the end.
  const following = total - offset - range.limit;
  if (offset <= following) return idsOf(run, indexedSql(selection, { offset, limit }, false));
  return (await idsOf(run, indexedSql(selection, { ...range, offset: following }, true))).reverse();
}
