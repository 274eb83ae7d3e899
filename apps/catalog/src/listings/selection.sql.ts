import pg from 'pg';
import type { IdSet } from './id-set.js';
import { dependsOnPrice, type ListQuery, type Sort } from './list-query.js';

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
  /** The products that have the SKU. */
  productIds?: readonly string[];
  tsquery?: string;
  /** In place of `tsquery`, the products that were found to match it. */
  among?: IdSet;
  /** The matches that also match this come first. */
  firstTsquery?: string;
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

/** One row for each product. */
const oneRowEach = ({ query, at }: Selection) =>
  allOf(
    !query.withHidden && 'l.listed',
    dependsOnPrice(query) ? `l.starts_at <= ${at} AND l.ends_at > ${at}` : `l.starts_at = '-infinity'`,
  );

const inPriceRange = ({ query: { minPrice, maxPrice } }: Selection) =>
  allOf(minPrice && `l.price >= ${literal(minPrice)}`, maxPrice && `l.price <= ${literal(maxPrice)}`);

/** With one value, `=` lets Postgres see that the rest of the index is in order. */
const inScope = ({ query: { shop }, categoryIds }: Selection) =>
  allOf(
    shop && `l.shop_id = ${literal(shop)}`,
    categoryIds &&
      `l.category_id = ${categoryIds.length === 1 ? literal(String(categoryIds)) : `ANY(${ids(categoryIds)})`}`,
  );

/** The filters but for the words and the scope. */
export function hasTerms(selection: Selection): string {
  const { query, productIds } = selection;
  const visibility = allOf(is('published', query.published), is('listed', query.listed));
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
const slice = ({ offset, limit }: Range) => `OFFSET ${offset} LIMIT ${limit}`;

/** Ids become text last, since Postgres would also convert each one that it skips. */
const idArray = (select: string) => `to_json(ARRAY(${select})::text[])`;

/** The products as `l`, along the index that has them in order, with only the conditions that bound its scan. */
function alongTheIndex(selection: Selection, isBackwards = false): string {
  const { query, order } = selection;
  const orderBy = `ORDER BY ${ORDERS[order][isBackwards ? 1 : 0]}`;
  if (order === 'popular') {
    return `
      SELECT id AS product_id, shop_id, category_id FROM products
      ${where(!query.withHidden && 'published AND listed')} ${orderBy}`;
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
    SELECT ${terms} FROM (SELECT l.product_id AS id) walked, product_listings l
    ${where('l.product_id = walked.id', oneRowEach(selection))})`;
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
  const { tsquery, among, firstTsquery, lastId } = selection;
  const upTo = (table: string) => lastId && `${table}.product_id <= ${literal(lastId)}`;
  const isFirst = firstTsquery ? `, ${hasWords(firstTsquery)} AS is_first` : '';
  // Hidden products are few and have an index of their own, so this is quicker than to look at each listing.
  if (tsquery && isUnfiltered(selection)) {
    return `
      SELECT product_id ${isFirst} FROM product_words w ${where(hasWords(tsquery), upTo('w'))}
      AND NOT EXISTS (SELECT FROM product_listings WHERE product_id = w.product_id AND NOT listed)`;
  }
  const isAmong =
    among && (isUnfiltered(selection) ? `l.product_id = ANY(${among.array})` : among.has('l.product_id'));
  return `
    SELECT l.product_id, l.category_id, l.price ${isFirst}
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
  const order = `${selection.firstTsquery ? 'is_first DESC,' : ''} ${ORDERS[selection.order][0]}`;
  return idArray(`SELECT product_id FROM matches m ${sortJoin(selection)} ORDER BY ${order} ${slice(range)}`);
}

/** Finds the matches and then sorts them. */
export const gatherSql = (selection: Selection, range: Range) =>
  `WITH matches AS (${matchesSql(selection)} OFFSET 0) SELECT ${sorted(selection, range)} AS ids`;

export interface Counted {
  found: number;
  /** Null unless every match was found and sorted. */
  ids?: string[] | null;
  /** With `firstTsquery`: enough of its matches have this id or a lower one to fill the range. */
  lastId?: string | null;
}

/** Counts the matches, and stops at one more than `most`. */
export function countSql(selection: Selection, range: Range, most: number): string {
  const { among, firstTsquery } = selection;
  if (among && isUnfiltered(selection)) {
    return `
      SELECT ${among.size} - count(DISTINCT product_id)::int AS found
      FROM product_listings WHERE NOT listed AND ${among.has('product_id')}`;
  }
  const lastId = `(
    SELECT product_id FROM matches WHERE is_first ORDER BY product_id OFFSET ${range.offset + range.limit - 1} LIMIT 1)`;
  return `
    WITH matches AS MATERIALIZED (${matchesSql(selection)} LIMIT ${most + 1})
    SELECT found, CASE WHEN found <= ${most} THEN ${sorted(selection, range)} END AS ids,
      ${firstTsquery ? lastId : 'NULL'}::text AS "lastId"
    FROM (SELECT count(*)::int AS found FROM matches) counted`;
}
