import pg from 'pg';
import type { IdSet } from './id-set.js';
import { dependsOnPrice, isSearch, type ListQuery, type Sort } from './list-query.js';

/** Values are written into the text, because the best plan depends on them, and settings can then go in the same message. */
export const literal = pg.escapeLiteral;
const ids = (values: readonly string[]) => `${literal(`{${values.join()}}`)}::bigint[]`;

export type Order = Sort | 'category' | 'oldest';

/** A list's query, with what Postgres first had to look up for it. */
export interface Selection {
  query: ListQuery;
  order: Order;
  /** SQL for the instant whose prices count. */
  at: string;
  categoryIds?: readonly string[];
  /** Whether some products are in one of those besides their first category. */
  hasGuests?: boolean;
  /** The products that have the SKU. */
  productIds?: readonly string[];
  tsquery?: string;
  /** In place of `tsquery`, the products that were found to match it. */
  among?: IdSet;
  /** Narrower queries than `tsquery`, the narrowest first. A match ranks by the first of them that it matches. */
  betterTsqueries?: readonly string[];
  /** Of the matches of `tsquery`, none with a higher id is wanted. */
  lastId?: string;
}

export interface Range {
  offset: number;
  limit: number;
}

/** Each has an index, which can be read in either direction. */
const ORDERS: Record<Order, [forwards: string, backwards: string]> = {
  category: ['category_id, product_id', 'category_id DESC, product_id DESC'],
  oldest: ['product_id', 'product_id DESC'],
  newest: ['product_id DESC', 'product_id'],
  price: ['price, product_id', 'price DESC, product_id DESC'],
  '-price': ['price DESC, product_id DESC', 'price, product_id'],
  popular: ['popularity DESC NULLS LAST, id', 'popularity NULLS FIRST, id DESC'],
};

type Condition = string | false | undefined;
const allOf = (...conditions: Condition[]) => conditions.filter(Boolean).join(' AND ');
const where = (...conditions: Condition[]) => `WHERE ${allOf(...conditions) || 'true'}`;
const is = (column: string, wanted?: boolean) => wanted !== undefined && `${wanted ? '' : 'NOT '}${column}`;

const leavesOutSearchOnly = (query: ListQuery) => !query.withHidden && !isSearch(query);

/** Picks the row of a product's cheapest offer that passes the filters. The table's migration explains `cheaper`. */
function isCheapestPassing(query: ListQuery): string {
  const { minPrice, maxPrice, inStock, onSale } = query;
  if (!dependsOnPrice(query) || !(minPrice ?? maxPrice ?? (inStock || onSale))) return 'l.rank = 0';
  const next = `l.cheaper[${1 + Number(inStock === true) + 2 * Number(onSale === true)}]`;
  return `(l.cheaper IS NULL OR ${minPrice ? `(${next} < ${literal(minPrice)}) IS NOT FALSE` : `${next} IS NULL`})`;
}

/** At most one row for each product. */
const oneRowEach = ({ query, at }: Selection) =>
  allOf(
    !query.withHidden && 'l.listed',
    leavesOutSearchOnly(query) && 'NOT l.search_only',
    dependsOnPrice(query) ? `l.starts_at <= ${at} AND l.ends_at > ${at}` : `l.starts_at = '-infinity'`,
    isCheapestPassing(query),
  );

const inPriceRange = ({ query: { minPrice, maxPrice } }: Selection) =>
  allOf(minPrice && `l.price >= ${literal(minPrice)}`, maxPrice && `l.price <= ${literal(maxPrice)}`);

/** With one value, `=` lets Postgres see that the rest of the index is in order. */
function inCategories(categoryIds: readonly string[], hasGuests = false): string {
  const first = `l.category_id = ${categoryIds.length === 1 ? literal(String(categoryIds)) : `ANY(${ids(categoryIds)})`}`;
  return hasGuests ? `(${first} OR l.other_category_ids && ${ids(categoryIds)})` : first;
}

const inScope = ({ query: { shop }, categoryIds, hasGuests }: Selection) =>
  allOf(shop && `l.shop_id = ${literal(shop)}`, categoryIds && inCategories(categoryIds, hasGuests));

/** The filters but for the words and the scope. */
export function hasTerms(selection: Selection): string {
  const { query, productIds } = selection;
  const visibility = allOf(
    is('published', query.published),
    is('listed', query.listed),
    is('search_only', query.searchOnly),
  );
  return allOf(
    inPriceRange(selection),
    is('l.available', query.inStock),
    is('l.on_sale', query.onSale),
    productIds && `l.product_id = ANY(${ids(productIds)})`,
    (query.published === false || query.listed === false) && 'NOT l.listed',
    visibility && `(SELECT ${visibility} FROM products WHERE id = l.product_id)`,
  );
}

/** Whether all that is asked of a product's listing is that it be listed. */
export const isUnfiltered = (selection: Selection) =>
  !selection.query.withHidden && !inScope(selection) && !hasTerms(selection);

const hasWords = (tsquery: string) => `w.words @@ ${literal(tsquery)}::tsquery`;
export const withWordsSql = (tsquery: string) =>
  `SELECT product_id FROM product_words w WHERE ${hasWords(tsquery)}`;
/** For `w`. Hidden products are few and have an index of their own, so this is quicker than to look at each listing. */
export const IS_SHOWN =
  'NOT EXISTS (SELECT FROM product_listings WHERE product_id = w.product_id AND NOT listed)';

/** The place in `tsqueries` of the first that `w` matches, found by halves. */
function tierSql(tsqueries: readonly string[], from = 0, to = tsqueries.length): string {
  if (from === to) return String(from);
  const middle = Math.floor((from + to) / 2);
  return `CASE WHEN ${hasWords(tsqueries[middle] as string)}
    THEN ${tierSql(tsqueries, from, middle)} ELSE ${tierSql(tsqueries, middle + 1, to)} END`;
}

const slice = ({ offset, limit }: Range) => `OFFSET ${offset} LIMIT ${limit}`;

/** Ids become text last, since Postgres would also convert each one that it skips. */
const idArray = (select: string) => `to_json(ARRAY(${select})::text[])`;

/** The products as `l`, along the index that has them in order, with only the conditions that bound its scan. */
function alongTheIndex(selection: Selection, isBackwards = false): string {
  const { query, order } = selection;
  const orderBy = `ORDER BY ${ORDERS[order][isBackwards ? 1 : 0]}`;
  if (order === 'popular') {
    return `
      SELECT id AS product_id, shop_id, category_id, other_category_ids FROM products
      ${where(!query.withHidden && 'published AND listed', leavesOutSearchOnly(query) && 'NOT search_only')} ${orderBy}`;
  }
  return `
    SELECT l.* FROM product_listings l
    ${where(oneRowEach(selection), order === 'category' && inScope(selection), order.endsWith('price') && inPriceRange(selection))}
    ${orderBy}`;
}

/** Reads a range of a list that one index holds in order. */
export const indexedSql = (selection: Selection, range: Range, isBackwards: boolean) =>
  `SELECT ${idArray(`SELECT product_id FROM (${alongTheIndex(selection, isBackwards)} ${slice(range)}) l`)} AS ids`;

/** With a `budget`, it stops after so many products, with too few ids. */
function alongWhere(selection: Selection, range: Range, budget: number | undefined, ...tests: Condition[]) {
  const products = `${alongTheIndex(selection)} ${budget ? `LIMIT ${budget}` : ''}`;
  return `SELECT ${idArray(`SELECT product_id FROM (${products}) l ${where(...tests)} ${slice(range)}`)} AS ids`;
}

/** Goes through the products in order, and tests each. */
export function walkSql(selection: Selection, range: Range, budget?: number): string {
  const { tsquery, among, order } = selection;
  const terms = hasTerms(selection);
  const listing = `(
    SELECT true FROM (SELECT l.product_id AS id) walked, product_listings l
    ${where('l.product_id = walked.id', oneRowEach(selection), terms)})`;
  const words =
    tsquery && `(SELECT ${hasWords(tsquery)} FROM product_words w WHERE product_id = l.product_id)`;
  const isFound = among?.has('l.product_id') ?? words;
  // Words go first, since they seldom let as many through as a filter does.
  const tests =
    terms && order === 'popular' ? [`CASE WHEN ${isFound ?? true} THEN ${listing} END`] : [terms, isFound];
  return alongWhere(selection, range, budget, inScope(selection), ...tests);
}

/** Picks the matches out along the order's index. */
export const sieveSql = (selection: Selection, range: Range, budget: number | undefined, matches: IdSet) =>
  alongWhere(selection, range, budget, matches.has('l.product_id'));

/** The matches, in any order. */
export function matchesSql(selection: Selection): string {
  const { tsquery, among, betterTsqueries, lastId } = selection;
  const upTo = (table: string) => lastId && `${table}.product_id <= ${literal(lastId)}`;
  const ranking = betterTsqueries ? `, ${tierSql(betterTsqueries)} AS tier, w.name_length` : '';
  if (tsquery && isUnfiltered(selection))
    return `SELECT product_id ${ranking} FROM product_words w ${where(hasWords(tsquery), upTo('w'), IS_SHOWN)}`;
  const isAmong =
    among && (isUnfiltered(selection) ? `l.product_id = ANY(${among.array})` : among.has('l.product_id'));
  return `
    SELECT l.product_id, l.category_id, l.price ${ranking}
    FROM product_listings l ${tsquery ? `JOIN product_words w USING (product_id)` : ''}
    ${where(isAmong, oneRowEach(selection), inScope(selection), hasTerms(selection), upTo('l'))}
    ${tsquery ? `AND ${allOf(hasWords(tsquery), upTo('w'))}` : ''}`;
}

/** What must be joined to the matches, as `m`, to sort them. */
export function sortJoin(selection: Selection): string {
  const { order, tsquery } = selection;
  if (order === 'popular')
    return `, LATERAL (SELECT product_id, (SELECT popularity FROM products WHERE id = product_id)) p(id, popularity)`;
  if (!order.endsWith('price') || !tsquery || !isUnfiltered(selection)) return '';
  return `, LATERAL (
    SELECT price FROM product_listings l ${where('product_id = m.product_id', oneRowEach(selection))} OFFSET 0) l`;
}

function sorted(selection: Selection, range: Range): string {
  const order = `${selection.betterTsqueries ? 'tier, name_length,' : ''} ${ORDERS[selection.order][0]}`;
  return idArray(`SELECT product_id FROM matches m ${sortJoin(selection)} ORDER BY ${order} ${slice(range)}`);
}

/** Finds the matches and then sorts them. */
export const gatherSql = (selection: Selection, range: Range) =>
  `WITH matches AS (${matchesSql(selection)} OFFSET 0) SELECT ${sorted(selection, range)} AS ids`;

export interface Counted {
  found: number;
  /** Null unless every match was found and sorted. */
  ids?: string[] | null;
  /** For each of `betterTsqueries`: enough of its matches have this id or a lower one to fill the range. */
  lastIds?: (string | null)[] | null;
}

/** Counts the matches, and stops at one more than `most`. */
export function countSql(selection: Selection, range: Range, most: number): string {
  const { among, betterTsqueries = [] } = selection;
  if (among && isUnfiltered(selection)) {
    return `
      SELECT ${among.size} - count(DISTINCT product_id)::int AS found
      FROM product_listings WHERE NOT listed AND ${among.has('product_id')}`;
  }
  const lastIds = betterTsqueries.map(
    (_, tier) => `(
      SELECT product_id FROM matches WHERE tier <= ${tier} ORDER BY product_id OFFSET ${range.offset + range.limit - 1} LIMIT 1)`,
  );
  return `
    WITH matches AS MATERIALIZED (${matchesSql(selection)} LIMIT ${most + 1})
    SELECT found, CASE WHEN found <= ${most} THEN ${sorted(selection, range)} END AS ids,
      CASE WHEN found > ${most} THEN to_json(ARRAY[${lastIds.join()}]::text[]) END AS "lastIds"
    FROM (SELECT count(*)::int AS found FROM matches) counted`;
}
