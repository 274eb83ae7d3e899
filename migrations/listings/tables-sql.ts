/**
 * What lists and searches read. It is kept apart from `products`, where every index would have to be written
 * for each change of `popularity`, and would stop a change of stock from being an update in place.
 */
export const TABLES = `
  -- A row for each stretch of time in which a product has one price, so that one index orders the products
  -- before, during and after a sale. Every product has a row that starts at -infinity, drafts too.
  CREATE TABLE product_listings (
    product_id bigint NOT NULL,
    starts_at timestamptz NOT NULL DEFAULT '-infinity',
    ends_at timestamptz,
    shop_id bigint,
    category_id bigint,
    listed boolean NOT NULL DEFAULT false, -- and published
    available boolean,
    on_sale boolean,
    price numeric,
    PRIMARY KEY (product_id, starts_at)
  );
  CREATE INDEX listings_by_category ON product_listings (category_id, product_id) INCLUDE (starts_at) WHERE listed;
  CREATE INDEX listings_by_shop ON product_listings (shop_id, category_id, product_id) INCLUDE (starts_at) WHERE listed;
  CREATE INDEX listings_by_price ON product_listings (price, product_id) INCLUDE (starts_at, ends_at, category_id)
    WHERE listed;
  CREATE INDEX listings_by_start ON product_listings (starts_at) WHERE starts_at > '-infinity';
  CREATE INDEX listings_on_sale ON product_listings (ends_at) WHERE on_sale;
  CREATE INDEX listings_sold_out ON product_listings (product_id) WHERE NOT available;
  CREATE INDEX listings_hidden ON product_listings (product_id) WHERE NOT listed;

  -- The words of a name or SKU begin with ^.
  CREATE TABLE product_words (product_id bigint PRIMARY KEY, words tsvector NOT NULL);
  CREATE INDEX products_by_word ON product_words USING gin (words);

  -- The listed products of 'all', 'shop 7' or 'category 7' are the sum of that scope's rows. Writers only add
  -- rows, so none waits for another. The service folds them into one.
  CREATE TABLE listing_counts (
    scope text COLLATE "C" NOT NULL,
    products bigint NOT NULL,
    is_folded boolean NOT NULL DEFAULT false
  );
  ALTER TABLE listing_counts REPLICA IDENTITY FULL; -- or a publication of all tables would forbid deletes
  CREATE INDEX listing_counts_by_scope ON listing_counts (scope);
  CREATE INDEX listing_counts_to_fold ON listing_counts (scope) WHERE NOT is_folded;

  -- The products that an open transaction has changed. No row outlives its transaction.
  CREATE UNLOGGED TABLE listing_queue (
    xact xid8 NOT NULL DEFAULT pg_current_xact_id(),
    product_id bigint NOT NULL,
    is_new boolean NOT NULL,
    has_new_words boolean NOT NULL,
    is_first boolean NOT NULL
  );
  CREATE INDEX listing_queue_by_xact ON listing_queue (xact)`;
