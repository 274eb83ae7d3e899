import pg from 'pg';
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
function hasTerms(selection: Selection): string {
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
const isUnfiltered = (selection: Selection) =>
  !selection.query.withHidden && !inScope(selection) && !hasTerms(selection);

const hasWords = (tsquery: string) => `w.words @@ ${literal(tsquery)}::tsquery`;
const withWords = (tsquery: string) => `SELECT product_id FROM product_words w WHERE ${hasWords(tsquery)}`;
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

const alongWhere = (selection: Selection, range: Range, budget: number, ...tests: Condition[]) =>
  idArray(
    `SELECT product_id FROM (${alongTheIndex(selection)} LIMIT ${budget}) l ${where(...tests)} ${slice(range)}`,
  );

/** Whether a walk must look each product up in another table, since the order's index cannot tell if it matches. */
export const walkLooksUp = (selection: Selection) =>
  Boolean(selection.tsquery || (selection.order === 'popular' && hasTerms(selection)));

/** Goes through the products in order, and tests each. It stops, with too few ids, after `budget` products. */
export function walkSql(selection: Selection, range: Range, budget: number): string {
  const { tsquery, order } = selection;
  const terms = hasTerms(selection);
  const listing = `(
    SELECT ${terms} FROM (SELECT l.product_id AS id) walked, product_listings l
    ${where('l.product_id = walked.id', oneRowEach(selection))})`;
  const words =
    tsquery && `(SELECT ${hasWords(tsquery)} FROM product_words w WHERE product_id = l.product_id)`;
  const tests = [inScope(selection), terms && (order === 'popular' ? listing : terms), words];
  return `SELECT ${alongWhere(selection, range, budget, ...tests)} AS ids`;
}

/** The matches, in any order. */
export function matchesSql(selection: Selection): string {
  const { tsquery } = selection;
  // Hidden products are few and have an index of their own, so this is quicker than to look at each listing.
  if (tsquery && isUnfiltered(selection)) {
    return `${withWords(tsquery)}
      AND NOT EXISTS (SELECT FROM product_listings WHERE product_id = w.product_id AND NOT listed)`;
  }
  return `
    SELECT l.product_id, l.category_id, l.price
    FROM product_listings l ${tsquery ? `JOIN product_words w USING (product_id)` : ''}
    ${where(oneRowEach(selection), inScope(selection), hasTerms(selection), tsquery && hasWords(tsquery))}`;
}

/** What must be joined to the matches, as `m`, to sort them. */
export function sortJoin(selection: Selection): string {
  const { order, tsquery } = selection;
  if (order === 'popular')
    return `, LATERAL (SELECT id, popularity FROM products WHERE id = m.product_id OFFSET 0) p`;
  if (!order.endsWith('price') || !tsquery || !isUnfiltered(selection)) return '';
  return `, LATERAL (
    SELECT price FROM product_listings l ${where('product_id = m.product_id', oneRowEach(selection))} OFFSET 0) l`;
}

const sorted = (selection: Selection, range: Range) =>
  idArray(
    `SELECT product_id FROM matches m ${sortJoin(selection)} ORDER BY ${ORDERS[selection.order][0]} ${slice(range)}`,
  );

/** Finds the matches and then sorts them. */
export const gatherSql = (selection: Selection, range: Range) =>
  `WITH matches AS (${matchesSql(selection)} OFFSET 0) SELECT ${sorted(selection, range)} AS ids`;

/** Finds the matches and then picks them out along the order's index. It too stops after `budget` products. */
export function sieveSql(selection: Selection, range: Range, budget: number): string {
  const { tsquery } = selection;
  const matches = tsquery && isUnfiltered(selection) ? withWords(tsquery) : matchesSql(selection);
  // IS TRUE keeps it from becoming a join, which need not keep the order.
  const isMatch = `(product_id IN (SELECT product_id FROM (${matches}) m)) IS TRUE`;
  return `SELECT ${alongWhere(selection, range, budget, isMatch)} AS ids`;
}

/** Counts the matches, and stops at one more than `most`. If it has them all, it sorts them too. */
export const countSql = (selection: Selection, range: Range, most: number) => `
  WITH matches AS MATERIALIZED (${matchesSql(selection)} LIMIT ${most + 1})
  SELECT found, CASE WHEN found <= ${most} THEN ${sorted(selection, range)} END AS ids
  FROM (SELECT count(*)::int AS found FROM matches) counted`;
