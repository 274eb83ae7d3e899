/** Works out the rows of `product_listings`, `listing_counts` and `product_words` for the products in `ids`. */

const salePrice = (row: string) => `CASE
  WHEN (${row}.sale_starts_at <= period.at) IS NOT FALSE AND (period.at < ${row}.sale_ends_at) IS NOT FALSE
  THEN ${row}.sale_price END`;

/** A period begins wherever a sale of the product `p` or of a variant is yet to start or end. */
const PERIODS = `
  SELECT starts_at, lead(starts_at, 1, 'infinity') OVER (ORDER BY starts_at) AS ends_at, greatest(starts_at, now()) AS at
  FROM (
    SELECT timestamptz '-infinity' AS starts_at
    UNION ALL
    SELECT DISTINCT instant
    FROM (
      SELECT p.sale_starts_at, p.sale_ends_at WHERE p.sale_price IS NOT NULL
      UNION ALL
      SELECT sale_starts_at, sale_ends_at FROM product_variants WHERE product_id = p.id AND sale_price IS NOT NULL
    ) sale, LATERAL (VALUES (sale_starts_at), (sale_ends_at)) bound(instant)
    WHERE instant > now()
  ) starts`;

/** The rules of a product's answer, at a given time. A product with no variants stands in for its only one. */
const TERMS = `
  SELECT price, available, has_reduced_offer OR price < greatest(regular, compare_at) AS on_sale
  FROM (
    SELECT min(sale) AS sale, bool_or(available) AS available,
      CASE WHEN p.price <> min(regular) AND EXISTS (SELECT FROM lagging_prices WHERE product_id = p.id OFFSET 0)
        THEN min(regular) ELSE p.price END AS regular,
      coalesce((min(ARRAY[least(regular, sale), regular, id, compare_at]))[4], p.compare_at_price) AS compare_at,
      bool_or(least(regular, sale) < greatest(regular, compare_at)) AS has_reduced_offer
    FROM (
      SELECT v.id, coalesce(v.price, p.price) AS regular, least(${salePrice('p')}, ${salePrice('v')}) AS sale,
        v.compare_at_price AS compare_at,
        NOT p.sold_out AND v.sold_out IS NOT TRUE AND coalesce(v.stock, p.stock, 1) > 0 AS available
      FROM (SELECT) product LEFT JOIN product_variants v ON v.product_id = p.id
    ) offer
  ) offers, LATERAL (SELECT least(regular, sale) AS price) lowest`;

export const REFRESH_LISTINGS = `
  WITH due AS MATERIALIZED (
    SELECT p.id AS product_id, period.starts_at, period.ends_at, p.shop_id, p.category_id,
      p.published AND p.listed AS listed, terms.available, terms.on_sale, terms.price
    FROM products p, LATERAL (${PERIODS}) period, LATERAL (${TERMS}) terms
    WHERE p.id = ANY(ids)
  ), past AS MATERIALIZED (
    SELECT product_id, starts_at, shop_id, category_id, listed FROM product_listings WHERE product_id = ANY(ids)
  ), removed AS (
    DELETE FROM product_listings l
    USING (SELECT product_id, starts_at FROM past EXCEPT SELECT product_id, starts_at FROM due) gone
    WHERE (l.product_id, l.starts_at) = (gone.product_id, gone.starts_at)
  ), written AS (
    -- Also when nothing differs: that is how a writer at a stricter isolation level learns of this one.
    INSERT INTO product_listings TABLE due
    ON CONFLICT (product_id, starts_at) DO UPDATE SET
      ends_at = excluded.ends_at, shop_id = excluded.shop_id, category_id = excluded.category_id,
      listed = excluded.listed, available = excluded.available, on_sale = excluded.on_sale, price = excluded.price
  )
  INSERT INTO listing_counts (scope, products)
  SELECT scope, sum(change)
  FROM (
    SELECT shop_id, category_id, 1 AS change FROM due WHERE listed AND starts_at = '-infinity'
    UNION ALL
    SELECT shop_id, category_id, -1 FROM past WHERE listed AND starts_at = '-infinity'
  ) changes, unnest(ARRAY['all', 'shop ' || shop_id, 'category ' || category_id]) scope
  WHERE scope IS NOT NULL
  GROUP BY scope HAVING sum(change) <> 0`;

/**
 * The same for one product that has no variant and no sale, and stays where it is. It writes no row for any other.
 * Postgres takes longer to set the statement above up than to run it for one product.
 */
export const refreshPlainListing = (id: string) => `
  UPDATE product_listings l SET price = p.price, on_sale = p.price < greatest(p.price, p.compare_at_price),
    available = NOT p.sold_out AND coalesce(p.stock, 1) > 0
  FROM products p
  WHERE p.id = ${id} AND l.product_id = ${id} AND l.starts_at = '-infinity' AND l.ends_at = 'infinity'
    AND p.sale_price IS NULL AND NOT EXISTS (SELECT FROM product_variants WHERE product_id = ${id})
    AND (l.shop_id, l.category_id, l.listed) IS NOT DISTINCT FROM (p.shop_id, p.category_id, p.published AND p.listed)`;

const NAME_AND_SKUS = `concat_ws(' ', p.name, p.sku, (SELECT string_agg(sku, ' ') FROM product_variants WHERE product_id = p.id))`;

export const REFRESH_WORDS = `
  WITH removed AS (
    DELETE FROM product_words w
    WHERE product_id = ANY(ids) AND NOT EXISTS (SELECT FROM products WHERE id = w.product_id OFFSET 0)
  )
  INSERT INTO product_words AS w
  SELECT p.id, array_to_tsvector(
    ARRAY(SELECT '^' || unnest(search_words(${NAME_AND_SKUS}))) || search_words(without_markup(p.description)))
  FROM products p WHERE p.id = ANY(ids)
  ON CONFLICT (product_id) DO UPDATE SET words = excluded.words WHERE w.words <> excluded.words`;
