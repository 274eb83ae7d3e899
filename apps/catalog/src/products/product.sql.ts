import { simpleProductIsAvailable, variantIsAvailable } from './terms.sql.js';

/**
 * Answers are serialized by Postgres and passed on unparsed. `row_to_json` over nested records is the
 * quickest way to do that in bulk: `json_build_object` looks up every argument's type again for each row.
 */

/** The price and stock fields of the product or variant `row`. */
const terms = (row: string, available: string) => `
  ${row}.price::text, ${row}.compare_at_price::text AS "compareAtPrice", ${row}.stock, ${available} AS available`;

const VARIANT_TERMS = terms('v', variantIsAvailable('v', 'p'));
const PRODUCT_TERMS = terms('p', `coalesce(variants.available, ${simpleProductIsAvailable('p')})`);

const variants = (fields: string) => `
  CROSS JOIN LATERAL (
    SELECT bool_or(variant.available) AS available, coalesce(array_agg(variant), '{}') AS list
    FROM (SELECT v.id::text, ${fields} FROM product_variants v WHERE v.product_id = p.id ORDER BY v.id) variant
  ) variants`;

/** Drafts included. */
export const ANY_PRODUCT_SQL = `
  SELECT p.id, p.shop_id AS "shopId", p.category_id AS "categoryId", row_to_json(answer)::text AS json
  FROM products p
  LEFT JOIN LATERAL (
    SELECT id::text, name, level, good_comment_rate AS "goodCommentRate" FROM shops WHERE id = p.shop_id
  ) shop ON true
  LEFT JOIN LATERAL (SELECT id::text, name FROM categories WHERE id = p.category_id) category ON true
  ${variants(`v.sku, coalesce(v.options, '{}') AS options, ${VARIANT_TERMS}, v.picture`)}
  CROSS JOIN LATERAL (
    SELECT p.id::text, p.handle, p.sku, p.name, p.description, ${PRODUCT_TERMS}, p.currency,
      coalesce(p.pictures, '{}') AS pictures, coalesce(p.specification, '{}') AS specification,
      p.service, p.color, p.size, p.options, p.member_ids::text[] AS "memberIds", variants.list AS variants, shop, category
  ) answer
  WHERE p.id = ANY($1::bigint[])`;

export const PRODUCT_SQL = `${ANY_PRODUCT_SQL} AND p.published`;

export const OFFER_SQL = `
  SELECT p.id, row_to_json(answer)::text AS json
  FROM products p
  ${variants(`v.sku, ${VARIANT_TERMS}`)}
  CROSS JOIN LATERAL (SELECT p.id::text, ${PRODUCT_TERMS}, p.currency, variants.list AS variants) answer
  WHERE p.id = ANY($1::bigint[]) AND p.published`;

/**
 * Any write to a variant gives it a new `xmin`. The product's own would also move with its popularity or
 * its description, so its four columns stand for themselves.
 */
export const OFFER_VERSION_SQL = `
  SELECT p.id, md5(
    (p.price, p.compare_at_price, p.currency, p.stock, p.sold_out)::text ||
    ARRAY(SELECT (v.id, v.xmin) FROM product_variants v WHERE v.product_id = p.id ORDER BY v.id)::text
  ) AS version
  FROM products p
  WHERE p.id = ANY($1::bigint[]) AND p.published`;
