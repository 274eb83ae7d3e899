import { Routine } from '../database/routine.js';
import { salePrice, simpleProductIsAvailable, variantIsAvailable } from './terms.sql.js';

/**
 * Answers are serialized by Postgres and passed on unparsed. `row_to_json` over nested records is the
 * quickest way to do that in bulk: `json_build_object` looks up every argument's type again for each row.
 *
 * Throughout, `p` is the product, `v` is one of its variants, and `$1` holds the products' ids.
 */

/** The fields that do not depend on the time. They come first, so a sale's values all begin alike. */
export const DESCRIPTION = `
  p.id::text, p.handle, p.sku, p.name, p.description, p.currency,
  coalesce(p.pictures, '{}') AS pictures, coalesce(p.specification, '{}') AS specification,
  p.service, p.color, p.size, p.options, p.member_ids::text[] AS "memberIds",
  coalesce(p.tags, '{}') AS tags, coalesce(p.other_category_ids, '{}')::text[] AS "otherCategoryIds"`;

export const VARIANT_DESCRIPTION = `v.id::text, v.sku, coalesce(v.options, '{}') AS options, v.picture`;

const VARIANT_TERMS = `
  due.price::text, (CASE WHEN due.price < v.price THEN v.price ELSE v.compare_at_price END)::text AS "compareAtPrice",
  v.stock, ${variantIsAvailable('v', 'p')} AS available`;

/** `cheapest` is the variant that costs least at the time, as [price, regular price, id, compare-at price]. */
const variantsAt = (at: string, fields: string) => `
  SELECT coalesce(array_agg(variant), '{}') AS list, bool_or((variant).available) AS available,
    min(regular) AS regular, min(sale) AS sale, min(ranking) AS cheapest,
    CASE WHEN every(stock IS NOT NULL) THEN least(sum(stock), 2147483647) END AS stock
  FROM (
    SELECT variant, v.stock, v.price AS regular, ${salePrice('v', at)} AS sale,
      ARRAY[due.price, v.price, v.id, v.compare_at_price] AS ranking
    FROM product_variants v,
      LATERAL (SELECT least(v.price, ${salePrice('v', at)}, ${salePrice('p', at)}) AS price) due,
      LATERAL (SELECT ${fields}, ${VARIANT_TERMS}) variant
    WHERE v.product_id = p.id ORDER BY v.id
  ) each_variant`;

/** `products.price` follows the variants, unless the product was locked when they changed. */
const REGULAR_PRICE = `
  CASE WHEN p.price <> variants.regular AND EXISTS (SELECT FROM lagging_prices WHERE product_id = p.id OFFSET 0)
    THEN variants.regular ELSE p.price END`;

/** Joins what `TERMS` needs, for the instant `at`. */
const pricedAt = (at: string, variantFields: string) => `
  LATERAL (${variantsAt(at, variantFields)}) variants,
  LATERAL (SELECT ${REGULAR_PRICE} AS regular, least(${salePrice('p', at)}, variants.sale) AS sale OFFSET 0) own`;

/** Plain SQL on a variant's stock leaves `products.stock` alone, so their total is taken from the variants. */
const TERMS = `
  least(own.regular, own.sale)::text AS price,
  (CASE WHEN own.sale < own.regular THEN coalesce(variants.cheapest[2], own.regular)
    ELSE coalesce(variants.cheapest[4], p.compare_at_price) END)::text AS "compareAtPrice",
  coalesce(variants.stock, p.stock) AS stock,
  coalesce(variants.available, ${simpleProductIsAvailable('p')}) AS available, variants.list AS variants`;

/** Joins `answer`: the product at the instant `at`, with `shop` and `category` as the given fields have them. */
export const productAt = (at: string, shopAndCategory: string) => `
  ${pricedAt(at, VARIANT_DESCRIPTION)},
  LATERAL (SELECT ${DESCRIPTION}, ${TERMS}, ${shopAndCategory}) answer`;

/** What the product cache holds in their place. */
export const REFERENCES = 'p.shop_id::text AS shop, p.category_id::text AS category';

/** A product is loaded with the values that follow this many changes of price: two sales' worth. */
export const CHANGES_AHEAD = 4;

/** The variants are looked up once for the whole batch. */
const HAS_SALE = `p.sale_price IS NOT NULL
  OR p.id IN (SELECT product_id FROM product_variants WHERE product_id = ANY($1) AND sale_price IS NOT NULL)`;

/** The present, and the next instants at which a sale starts or ends. */
const INSTANTS = `
  SELECT now() AS at
  UNION ALL
  SELECT * FROM (
    SELECT DISTINCT bound
    FROM (
      SELECT unnest(ARRAY[p.sale_starts_at, p.sale_ends_at]) AS bound WHERE p.sale_price IS NOT NULL
      UNION ALL
      SELECT unnest(ARRAY[sale_starts_at, sale_ends_at]) FROM product_variants
      WHERE product_id = p.id AND sale_price IS NOT NULL
    ) bounds
    WHERE bound > now() AND isfinite(bound) ORDER BY bound LIMIT ${CHANGES_AHEAD + 1}
  ) ahead WHERE ${HAS_SALE}`;

/** A row for each instant, in order. `since` is in milliseconds, and null for the present. */
export const LOAD_PRODUCTS = new Routine(
  'load_products',
  'id bigint, since float8, "json" text',
  `SELECT p.id, round(extract(epoch FROM nullif(instant.at, now())) * 1000)::float8, row_to_json(answer)::text
   FROM products p, LATERAL (${INSTANTS}) instant, ${productAt('instant.at', REFERENCES)}
   WHERE p.id = ANY($1) AND p.published`,
);

/**
 * Any write to a variant gives it a new `xmin`. The product's own would also move with its popularity or
 * its description, so its columns stand for themselves. A sale that starts or ends makes a new version too.
 */
const OFFER_VERSION = `md5(
  (p.price, p.compare_at_price, p.currency, p.stock, p.sold_out, ${salePrice('p')})::text ||
  ARRAY(SELECT (v.id, v.xmin, ${salePrice('v')}) FROM product_variants v WHERE v.product_id = p.id ORDER BY v.id)::text)`;

export const LOAD_OFFERS = new Routine(
  'load_offers',
  'id bigint, version text, "json" text',
  `SELECT p.id, ${OFFER_VERSION}, row_to_json(answer)::text
   FROM products p, ${pricedAt('now()', 'v.id::text, v.sku')}, LATERAL (SELECT p.id::text, p.currency, ${TERMS}) answer
   WHERE p.id = ANY($1) AND p.published`,
);

export const OFFER_VERSIONS = new Routine(
  'offer_versions',
  'id bigint, version text',
  `SELECT p.id, ${OFFER_VERSION} FROM products p WHERE p.id = ANY($1) AND p.published`,
);

export const PRODUCT_ROUTINES = [LOAD_PRODUCTS, LOAD_OFFERS, OFFER_VERSIONS];
