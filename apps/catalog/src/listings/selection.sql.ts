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
  /** The instant whose prices count. */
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
    dependsOnPrice(query)
      ? `l.starts_at <= ${literal(at)} AND l.ends_at > ${literal(at)}`
      : `l.starts_at = '-infinity'`,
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

function passesFilters(selection: Selection): string {
  const { query, productIds } = selection;
  const visibility = allOf(is('published', query.published), is('listed', query.listed));
  return allOf(
    inScope(selection),
    inPriceRange(selection),
    is('l.available', query.inStock),
    is('l.on_sale', query.onSale),
    productIds && `l.product_id = ANY(${ids(productIds)})`,
    (query.published === false || query.listed === false) && 'NOT l.listed',
    visibility && `(SELECT ${visibility} FROM products WHERE id = l.product_id)`,
  );
}

/** Whether all that is asked of a product's listing is that it be listed. */
const isUnfiltered = (selection: Selection) => !selection.query.withHidden && !passesFilters(selection);

/** Hidden products are few and have an index of their own, so this is quicker than to look at each listing. */
const isListed = (id: string) =>
  `NOT EXISTS (SELECT FROM product_listings WHERE product_id = ${id} AND NOT listed)`;

const hasWords = (tsquery: string) => `w.words @@ ${literal(tsquery)}::tsquery`;
const slice = ({ offset, limit }: Range) => `OFFSET ${offset} LIMIT ${limit}`;

/** Ids become text last, since Postgres would also convert each one that it skips. */
const idArray = (select: string) => `to_json(ARRAY(${select})::text[])`;

/** The products along the index that has them in order, with only the conditions that this index can test. */
function alongTheIndex(selection: Selection, isBackwards = false): string {
  const { query, order } = selection;
  const orderBy = `ORDER BY ${ORDERS[order][isBackwards ? 1 : 0]}`;
  if (order === 'popular' && isUnfiltered(selection))
    return `SELECT id AS product_id FROM products p ${where('published', isListed('p.id'))} ${orderBy}`;

  const popularity = `JOIN (
    SELECT id, popularity FROM products ${where(!query.withHidden && 'published')}) p ON p.id = l.product_id`;
  return `
    SELECT l.* FROM product_listings l ${order === 'popular' ? popularity : ''}
    ${where(oneRowEach(selection), order === 'category' && inScope(selection), order.endsWith('price') && inPriceRange(selection))}
    ${orderBy}`;
}

/** Reads a range of a list that one index holds in order. */
export const indexedSql = (selection: Selection, range: Range, isBackwards: boolean) =>
  `SELECT ${idArray(`SELECT product_id FROM (${alongTheIndex(selection, isBackwards)} ${slice(range)}) l`)} AS ids`;

/** Goes through the products in order, and tests each. It stops, with too few ids, after `budget` products. */
export function walkSql(selection: Selection, range: Range, budget: number): string {
  const { tsquery } = selection;
  const words =
    tsquery && `(SELECT ${hasWords(tsquery)} FROM product_words w WHERE product_id = l.product_id)`;
  return `SELECT ${idArray(`
    SELECT product_id FROM (${alongTheIndex(selection)} LIMIT ${budget}) l
    ${where(passesFilters(selection), words)} ${slice(range)}`)} AS ids`;
}

/** The matches in any order, and what must be joined to them, as `m`, to sort them. */
function matchesOf(selection: Selection): { select: string; join: string } {
  const { order, tsquery } = selection;
  const popularity = `, LATERAL (SELECT id, popularity FROM products WHERE id = m.product_id OFFSET 0) p`;
  const join = order === 'popular' ? popularity : '';

  if (tsquery && isUnfiltered(selection)) {
    const price = `, LATERAL (
      SELECT price FROM product_listings l ${where('product_id = m.product_id', oneRowEach(selection))} OFFSET 0) l`;
    return {
      select: `SELECT product_id FROM product_words w ${where(hasWords(tsquery), isListed('w.product_id'))}`,
      join: order.endsWith('price') ? price : join,
    };
  }
  return {
    select: `
      SELECT l.product_id, l.category_id, l.price
      FROM product_listings l ${tsquery ? `JOIN product_words w USING (product_id)` : ''}
      ${where(oneRowEach(selection), passesFilters(selection), tsquery && hasWords(tsquery))}`,
    join,
  };
}

/** Finds the matches and then sorts them. Given a budget, it stops with no ids once it has found more. */
export function gatherSql(selection: Selection, range: Range, budget?: number): string {
  const { select, join } = matchesOf(selection);
  const sorted = idArray(
    `SELECT product_id FROM matches m ${join} ORDER BY ${ORDERS[selection.order][0]} ${slice(range)}`,
  );
  if (budget === undefined) return `WITH matches AS MATERIALIZED (${select}) SELECT ${sorted} AS ids`;
  return `
    WITH matches AS MATERIALIZED (${select} LIMIT ${budget + 1})
    SELECT found, CASE WHEN found <= ${budget} THEN ${sorted} END AS ids
    FROM (SELECT count(*)::int AS found FROM matches) counted`;
}
