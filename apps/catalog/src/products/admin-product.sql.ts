import { CATEGORY_LINK_FIELDS } from '../categories/category-link.cache.js';
import { isoTime } from '../database/json-rows.js';
import { SHOP_FIELDS } from '../shops/shop.cache.js';
import { DESCRIPTION, productAt, REFERENCES, VARIANT_DESCRIPTION } from './product.sql.js';
import { variantIsAvailable } from './terms.sql.js';

/** Joins the records `shop` and `category` of the product `p`. */
export const OWNERS = `
  LEFT JOIN LATERAL (SELECT ${SHOP_FIELDS} FROM shops s WHERE s.id = p.shop_id) shop ON true
  LEFT JOIN LATERAL (SELECT ${CATEGORY_LINK_FIELDS} FROM categories c WHERE c.id = p.category_id) category ON true`;

/** As they are stored, so that an admin who sends them back during a sale does not make the sale price the regular one. */
const storedTerms = (row: string, compareAtPrice = `${row}.compare_at_price`, stock = `${row}.stock`) => `
  ${row}.price::text, ${compareAtPrice}::text AS "compareAtPrice", ${row}.sale_price::text AS "salePrice",
  ${isoTime(`${row}.sale_starts_at`)} AS "saleStartsAt", ${isoTime(`${row}.sale_ends_at`)} AS "saleEndsAt",
  ${stock}, ${row}.sold_out AS "soldOut"`;

const COMPARE_AT_PRICE = `coalesce(
  (SELECT compare_at_price FROM product_variants WHERE product_id = p.id ORDER BY price, id LIMIT 1),
  p.compare_at_price)`;

const STORED_VARIANTS = `ARRAY(
  SELECT variant
  FROM product_variants v,
    LATERAL (SELECT ${VARIANT_DESCRIPTION}, ${storedTerms('v')}, ${variantIsAvailable('v', 'p')} AS available) variant
  WHERE v.product_id = p.id ORDER BY v.id)`;

/** What an admin can write but a public answer does not show. Null if there is nothing of the kind. */
const UNSEEN = `nullif(concat(
  CASE WHEN NOT p.published THEN 'draft' END, CASE WHEN NOT p.listed THEN 'unlisted' END,
  CASE WHEN p.search_only THEN 'search only' END,
  (SELECT string_agg(terms::text, '' ORDER BY id) FROM (
    SELECT NULL::bigint AS id, p.price, p.compare_at_price, p.sale_price, p.sale_starts_at, p.sale_ends_at, p.sold_out
    UNION ALL
    SELECT id, price, compare_at_price, sale_price, sale_starts_at, sale_ends_at, sold_out
    FROM product_variants WHERE product_id = p.id
  ) terms WHERE sold_out OR num_nonnulls(sale_price, sale_starts_at, sale_ends_at) > 0)), '')`;

export interface AdminProductRow {
  id: string;
  /** The admin's answer. */
  json: string;
  /** The parts of the public answer. */
  product: string;
  shop: string | null;
  category: string | null;
  published: boolean;
  unseen: string | null;
}

/** Drafts included. */
export const ADMIN_PRODUCT_SQL = `
  SELECT p.id, row_to_json(stored)::text AS json, row_to_json(answer)::text AS product,
    stored.shop::text, stored.category::text, p.published, ${UNSEEN} AS unseen
  FROM products p ${OWNERS}, ${productAt('now()', REFERENCES)},
    LATERAL (
      SELECT ${DESCRIPTION},
        ${storedTerms('p', COMPARE_AT_PRICE, 'answer.stock')}, answer.available, ${STORED_VARIANTS} AS variants,
        row_to_json(shop.*) AS shop, row_to_json(category.*) AS category, p.published, p.listed,
        p.search_only AS "searchOnly", p.popularity::text
    ) stored
  WHERE p.id = ANY($1::bigint[])`;
