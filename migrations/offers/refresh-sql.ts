/** Works out the rows of `product_listings` and `listing_counts` for the products in `ids`. */

export const isGroup = (product: string) => `(${product}.member_ids <> '{}') IS TRUE`;

/**
 * What can be bought as the product `p`: its variants, or itself if it has none. A group is not sold itself, and
 * has the items of its published members. `s` is the product that sells the item.
 */
const ITEMS = `
  SELECT s.id AS seller, coalesce(v.price, s.price) AS regular, v.compare_at_price, s.compare_at_price AS sellers_compare_at,
    NOT s.sold_out AND v.sold_out IS NOT TRUE AND coalesce(v.stock, s.stock, 1) > 0 AS available,
    s.sale_price AS sale_1, s.sale_starts_at AS start_1, s.sale_ends_at AS end_1,
    v.sale_price AS sale_2, v.sale_starts_at AS start_2, v.sale_ends_at AS end_2
  FROM products s LEFT JOIN product_variants v ON v.product_id = s.id
  WHERE s.id = ANY(CASE WHEN ${isGroup('p')} THEN p.member_ids ELSE ARRAY[p.id] END)
    AND NOT ${isGroup('s')} AND (s.published OR s.id = p.id)`;

/** A period begins wherever a sale is yet to start or end. */
const PERIODS = `
  SELECT starts_at, lead(starts_at, 1, 'infinity') OVER (ORDER BY starts_at) AS ends_at, greatest(starts_at, now()) AS at
  FROM (
    SELECT timestamptz '-infinity' AS starts_at
    UNION ALL
    SELECT DISTINCT instant
    FROM items, LATERAL (VALUES (sale_1, start_1), (sale_1, end_1), (sale_2, start_2), (sale_2, end_2)) bound(sale, instant)
    WHERE coalesce(sale_1, sale_2) IS NOT NULL AND sale IS NOT NULL AND instant > now()
  ) starts`;

const salePrice = (sale: number) => `CASE
  WHEN (start_${sale} <= period.at) IS NOT FALSE AND (period.at < end_${sale}) IS NOT FALSE THEN sale_${sale} END`;

/** As in a product's answer, its own compare-at price is for its cheapest items, unless one of them shows another. */
const OFFERS = `
  SELECT price, available, price < greatest(price, compare_at,
      CASE WHEN price = first_value(price) OVER cheapest AND first_value(compare_at) OVER cheapest IS NULL
        THEN sellers_compare_at END) AS reduced
  FROM items,
    LATERAL (SELECT least(regular, ${salePrice(1)}, ${salePrice(2)}) AS price) due,
    LATERAL (SELECT CASE WHEN price < regular THEN regular ELSE compare_at_price END AS compare_at) shown
  WINDOW cheapest AS (PARTITION BY seller ORDER BY price, compare_at)`;

const nextCheaper = (kind: string) =>
  `CASE WHEN bool_or(${kind}) THEN max(CASE WHEN bool_or(${kind}) THEN price END) OVER lower ELSE 'NaN' END`;

const PRICES = `
  SELECT price, count(*) OVER lower AS rank,
    ARRAY[max(price) OVER lower, ${['available', 'reduced', 'available AND reduced'].map(nextCheaper).join()}] AS cheaper,
    bool_or(bool_or(available)) OVER () AS available, bool_or(bool_or(reduced)) OVER () AS on_sale
  FROM (${OFFERS}) offers GROUP BY price
  WINDOW lower AS (ORDER BY price ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)`;

const IS_TOLD_BY_THE_PRODUCT = `rank = 0 AND (cheaper[2] IS NULL, cheaper[3] IS NULL, cheaper[4] IS NULL)
  = (available, on_sale, available AND on_sale)`;

/** A group with no member to sell passes no filter by price. It is ordered by its own. */
const ROWS = `
  WITH items AS MATERIALIZED (${ITEMS})
  SELECT starts_at, ends_at, coalesce(rank, 0) AS rank, coalesce(price, p.price) AS price,
    available IS TRUE AS available, on_sale IS TRUE AS on_sale,
    CASE WHEN (${IS_TOLD_BY_THE_PRODUCT}) IS NOT TRUE THEN coalesce(cheaper, '{NaN,NaN,NaN,NaN}') END AS cheaper
  FROM (${PERIODS}) period LEFT JOIN LATERAL (${PRICES}) prices ON true`;

const OTHER_CATEGORIES = `CASE WHEN p.other_category_ids <> '{}' THEN nullif(ARRAY(
  SELECT DISTINCT other FROM unnest(p.other_category_ids) other WHERE other <> p.category_id IS NOT FALSE AND other IS NOT NULL
  ORDER BY 1), '{}') END`;

const KEY = 'product_id, starts_at, rank';
const PLACE = 'shop_id, category_id, other_category_ids, listed, search_only';
const VALUES = `${PLACE}, ends_at, price, available, on_sale, cheaper`;
const placeWith = (otherCategories: string) =>
  `p.shop_id, p.category_id, ${otherCategories}, p.published AND p.listed, p.search_only`;
const of = (row: string, columns: string) => columns.replaceAll(/\w+/g, `${row}.$&`);

const upsert = (rows: string) => `
  INSERT INTO product_listings AS l (${KEY}, ${VALUES}) ${rows}
  ON CONFLICT (${KEY}) DO UPDATE SET (${VALUES}) = (${of('excluded', VALUES)})`;

/** The first row is written also when nothing differs: that is how a writer at a stricter isolation level learns of this one. */
const WRITE_ANY = `
  WITH due AS MATERIALIZED (
    SELECT p.id, starts_at, rank, ${placeWith(OTHER_CATEGORIES)}, ends_at, terms.price, available, on_sale, cheaper
    FROM products p, LATERAL (${ROWS}) terms
    WHERE p.id = ANY(other_ids)
  ), removed AS (
    DELETE FROM product_listings WHERE product_id = ANY(other_ids) AND (${KEY}) NOT IN (SELECT id, starts_at, rank FROM due)
  )
  ${upsert('TABLE due')}
  WHERE l.rank = 0 OR (${of('l', VALUES)}) IS DISTINCT FROM (${of('excluded', VALUES)})`;

const IS_LINKED = `p.other_category_ids <> '{}' OR ${isGroup('p')}`;

/** For a product that has one row, and had no more. The statement above takes several times as long for that. */
const WRITE_PLAIN = upsert(`
  SELECT p.id, '-infinity', 0, ${placeWith('NULL')}, 'infinity', p.price,
    NOT p.sold_out AND coalesce(p.stock, 1) > 0, p.price < greatest(p.price, p.compare_at_price), NULL
  FROM products p WHERE p.id = ANY(plain_ids)`);

const LINK_CATEGORIES = `
  INSERT INTO linked_categories
  SELECT DISTINCT link.*
  FROM products p, LATERAL (
    SELECT unnest(p.other_category_ids), true UNION ALL SELECT p.category_id, false WHERE ${isGroup('p')}
  ) link(category_id, has_guests)
  WHERE p.id = ANY(other_ids) AND link.category_id IS NOT NULL
    AND NOT EXISTS (SELECT FROM linked_categories WHERE category_id = link.category_id AND has_guests >= link.has_guests)`;

/** Adds the products where they are now, and takes them away where their rows still have them. */
const COUNT = `
  INSERT INTO listing_counts (scope, products)
  SELECT scope, sum(change)
  FROM (
    SELECT shop_id, category_id || ${OTHER_CATEGORIES} AS category_ids, 1 AS change FROM products p
    WHERE id = ANY(ids) AND (published AND listed AND NOT search_only) IS TRUE
    UNION ALL
    SELECT shop_id, category_id || other_category_ids, -1 FROM product_listings
    WHERE product_id = ANY(ids) AND starts_at = '-infinity' AND rank = 0 AND (listed AND NOT search_only) IS TRUE
  ) changes, unnest(
    ARRAY['all', 'shop ' || shop_id] || string_to_array('category ' || nullif(array_to_string(category_ids, ',category '), ''), ',')
  ) scope
  GROUP BY scope HAVING sum(change) <> 0`;

/** Of a product's rows, the last is its first only if it has no other. */
const CLASSIFY = `
  SELECT id, ${IS_LINKED} AS has_links,
    p.sale_price IS NULL AND (${IS_LINKED}) IS NOT TRUE AND (l.rank > 0 OR l.starts_at > '-infinity') IS NOT TRUE
      AND NOT EXISTS (SELECT FROM product_variants WHERE product_id = p.id OFFSET 0) AS is_plain,
    (${of('l', PLACE)}) IS DISTINCT FROM (${placeWith(`nullif(p.other_category_ids, '{}')`)}) AS has_moved
  FROM products p LEFT JOIN LATERAL (
    SELECT * FROM product_listings WHERE product_id = p.id ORDER BY starts_at DESC, rank DESC LIMIT 1
  ) l ON true
  WHERE id = ANY(ids) OFFSET 0`;

/** The body of `refresh_listings(ids)`. */
export const REFRESH_LISTINGS = `
  DECLARE
    plain_ids bigint[];
    other_ids bigint[];
    are_linked boolean;
    have_moved boolean;
    are_gone boolean;
  BEGIN
    SELECT array_agg(id) FILTER (WHERE is_plain), array_agg(id) FILTER (WHERE NOT is_plain), bool_or(has_links),
      bool_or(has_moved), count(*) < cardinality(ids)
    INTO plain_ids, other_ids, are_linked, have_moved, are_gone FROM (${CLASSIFY}) classified;

    IF have_moved OR are_gone THEN ${COUNT}; END IF;
    IF plain_ids IS NOT NULL THEN ${WRITE_PLAIN}; END IF;
    IF other_ids IS NOT NULL THEN ${WRITE_ANY}; END IF;
    IF are_linked THEN ${LINK_CATEGORIES}; END IF;
    IF are_gone THEN
      DELETE FROM product_listings l
      WHERE product_id = ANY(ids) AND NOT EXISTS (SELECT FROM products WHERE id = l.product_id OFFSET 0);
    END IF;
  END`;
