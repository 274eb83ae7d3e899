/**
 * `product_listings` gets a row for each price that a product is offered at, so that one index orders the products
 * by whichever variant a list's filters pick. `rank` counts the prices from 0, the lowest.
 *
 * A list takes a product's cheapest offer that passes its filters, and `cheaper` lets a row tell by itself whether
 * it is that one. It holds the next lower price among the offers that are [any, available, reduced, both]: null
 * if there is none, and NaN if this price has no such offer. So the row counts unless that element is at or above
 * the list's lowest price. `available` and `on_sale` are of the whole product, and where they tell all, as for
 * most products, the array is null.
 */
const TERMS = 'starts_at, ends_at, rank, cheaper, available, on_sale, search_only';

export const TABLES = `
  ALTER TABLE product_listings
    ADD rank integer NOT NULL DEFAULT 0,
    ADD search_only boolean NOT NULL DEFAULT false,
    ADD cheaper numeric[],
    ADD other_category_ids bigint[],
    DROP CONSTRAINT IF EXISTS product_listings_pkey,
    DROP CONSTRAINT IF EXISTS listings_by_product,
    ADD CONSTRAINT offers_by_product PRIMARY KEY (product_id, starts_at, rank)
      INCLUDE (ends_at, cheaper, available, on_sale, search_only, listed, shop_id, category_id, price);

  -- The categories whose lists can depend on products that have another first category: guests, which have
  -- this one among their others, or the members of a group. Rows are only added, so no writer waits for another.
  CREATE TABLE linked_categories (category_id bigint NOT NULL, has_guests boolean NOT NULL);
  ALTER TABLE linked_categories REPLICA IDENTITY FULL;
  CREATE INDEX linked_categories_by_id ON linked_categories (category_id)`;

export const NEW_INDEXES = {
  offers_in_other_categories: `product_listings USING gin (other_category_ids) WITH (fastupdate = off)
    WHERE other_category_ids IS NOT NULL`,
  products_by_member: `products USING gin (member_ids) WITH (fastupdate = off) WHERE member_ids <> '{}'`,
};

/** By the index that each replaces. They are built in the order of their names, which is after those. */
export const WIDER_INDEXES: Record<string, [name: string, definition: string]> = {
  listings_in_category: [
    'offers_in_category',
    `product_listings (category_id, product_id) INCLUDE (${TERMS}, shop_id, price) WHERE listed`,
  ],
  listings_in_shop: [
    'offers_in_shop',
    `product_listings (shop_id, category_id, product_id) INCLUDE (${TERMS}, price) WHERE listed`,
  ],
  listings_in_price_order: [
    'offers_in_price_order',
    `product_listings (price, product_id) INCLUDE (${TERMS}, shop_id, category_id) WHERE listed`,
  ],
  listings_reduced: [
    'offers_reduced',
    `product_listings (ends_at)
      INCLUDE (product_id, starts_at, rank, cheaper, available, search_only, listed, shop_id, category_id, price)
      WHERE on_sale`,
  ],
  listings_unavailable: [
    'offers_unavailable',
    `product_listings (product_id) INCLUDE (${TERMS}, listed, shop_id, category_id, price) WHERE NOT available`,
  ],
  products_in_popular_order: [
    'products_most_popular',
    `products (popularity DESC NULLS LAST, id) INCLUDE (shop_id, category_id, listed, search_only) WHERE published`,
  ],
};
