import { REFRESH_LISTINGS, REFRESH_WORDS, refreshPlainListing } from './refresh-sql.js';

/**
 * A row trigger only queues the product. The queue is worked off as the transaction commits, which has two
 * gains. A product that comes with fifty variants is worked out once, in a batch with others. And the rows
 * of `product_listings` are locked last, in the order of their ids, by a transaction that will wait for
 * nothing else, so two writers cannot deadlock on them.
 */

const BATCH = 2_000;
/** Set from a transaction's first change until its queue has been worked off. */
const IS_QUEUED = 'catalog.listings_queued';
const IS_POSTPONED = 'catalog.listings_postponed';

const TERMS = ['price', 'compare_at_price', 'sale_price', 'sale_starts_at', 'sale_ends_at', 'sold_out'];

const SOURCES = {
  products: {
    id: 'id',
    words: ['name', 'sku', 'description'],
    others: [...TERMS, 'shop_id', 'category_id', 'published', 'listed'],
  },
  product_variants: { id: 'product_id', words: ['sku'], others: TERMS },
};

const differs = (columns: string[]) =>
  columns.map((column) => `OLD.${column} IS DISTINCT FROM NEW.${column}`).join(' OR ');

/** Plans are kept, so one that was made while a table was small must still use its indexes. */
const KEPT_PLANS = `SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
  SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off`;

/** Writers need no rights on the tables that these write. */
const routineIn = (schema: string) =>
  `LANGUAGE plpgsql SECURITY DEFINER SET search_path = ${schema}, pg_temp`;

export const workOffSql = (schema: string) => `
  CREATE OR REPLACE FUNCTION work_off_listing_queue() RETURNS trigger ${routineIn(schema)}
  SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
  DECLARE
    batch record;
    is_done boolean;
  BEGIN
    IF current_setting('${IS_POSTPONED}', true) = 'on' THEN
      PERFORM set_config('${IS_POSTPONED}', 'off', true);
      INSERT INTO listing_queue VALUES (NEW.*); -- which calls this again, after the triggers that wait now
      RETURN NULL;
    END IF;
    PERFORM set_config('${IS_QUEUED}', 'off', true);
    FOR batch IN
      WITH taken AS (DELETE FROM listing_queue WHERE xact = pg_current_xact_id() RETURNING *)
      SELECT array_agg(product_id) AS ids,
        array_agg(product_id ORDER BY product_id) FILTER (WHERE NOT is_new) AS shared_ids,
        array_agg(product_id) FILTER (WHERE has_new_words) AS reworded_ids
      FROM (
        SELECT product_id, bool_or(is_new) AS is_new, bool_or(has_new_words) AS has_new_words,
          row_number() OVER (ORDER BY product_id) / ${BATCH} AS number
        FROM taken GROUP BY product_id
      ) queued
      GROUP BY number ORDER BY number
    LOOP
      -- Takes the locks in a statement of its own, so that the next one sees what their last holder wrote.
      IF batch.shared_ids IS NOT NULL THEN
        INSERT INTO product_listings (product_id) SELECT unnest(batch.shared_ids)
        ON CONFLICT (product_id, starts_at) DO UPDATE SET listed = false WHERE false;
      END IF;
      is_done := false;
      IF cardinality(batch.ids) = 1 AND batch.reworded_ids IS NULL THEN
        ${refreshPlainListing('batch.ids[1]')};
        is_done := FOUND;
      END IF;
      IF NOT is_done THEN PERFORM refresh_listings(batch.ids); END IF;
      IF batch.reworded_ids IS NOT NULL THEN PERFORM refresh_words(batch.reworded_ids); END IF;
    END LOOP;
    RETURN NULL;
  END $$`;

/** A variant's price goes on to its product as the transaction commits. The listing waits for that, to be written once. */
export const POSTPONE_LISTINGS = `
  CREATE FUNCTION postpone_listings() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM set_config('${IS_POSTPONED}', 'on', true);
    RETURN NULL;
  END $$;
  CREATE TRIGGER postpone_listings BEFORE INSERT ON variant_changes EXECUTE FUNCTION postpone_listings()`;

export function triggersSql(schema: string): string {
  const routine = routineIn(schema);

  // These run for every row, also when only its stock changes, so they are spared the cost of a SET clause.
  const queueing = Object.entries(SOURCES).map(
    ([table, { id, words, others }]) => `
    CREATE FUNCTION queue_${table}() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF OLD.${id} IS DISTINCT FROM NEW.${id} THEN
        PERFORM ${schema}.queue_listing(OLD.${id}, false, true),
          ${schema}.queue_listing(NEW.${id}, ${table === 'products'}, true);
      ELSIF ${differs(words)} THEN
        PERFORM ${schema}.queue_listing(NEW.${id}, false, true);
      ELSIF ${differs([...others, 'stock > 0'])} THEN
        PERFORM ${schema}.queue_listing(NEW.${id}, false, false);
      END IF;
      RETURN NULL;
    END $$;

    CREATE TRIGGER queue_listing AFTER INSERT OR UPDATE OR DELETE ON ${table}
    FOR EACH ROW EXECUTE FUNCTION queue_${table}();
    CREATE TRIGGER clear_listings AFTER TRUNCATE ON ${table} EXECUTE FUNCTION clear_listings();
    ALTER TABLE ${table} ENABLE ALWAYS TRIGGER queue_listing, ENABLE ALWAYS TRIGGER clear_listings;`,
  );

  return `
    CREATE FUNCTION refresh_listings(ids bigint[]) RETURNS void LANGUAGE plpgsql ${KEPT_PLANS}
    AS $$ BEGIN ${REFRESH_LISTINGS}; END $$;

    CREATE FUNCTION refresh_words(ids bigint[]) RETURNS void LANGUAGE plpgsql ${KEPT_PLANS}
    AS $$ BEGIN ${REFRESH_WORDS}; END $$;

    CREATE FUNCTION queue_listing(id bigint, is_new boolean, has_new_words boolean) RETURNS void
    STRICT ${routine} AS $$
    DECLARE
      is_first boolean := current_setting('${IS_QUEUED}', true) IS DISTINCT FROM 'on';
    BEGIN
      IF is_first THEN PERFORM set_config('${IS_QUEUED}', 'on', true); END IF;
      INSERT INTO listing_queue VALUES (DEFAULT, id, is_new, has_new_words, is_first);
    END $$;

    ${workOffSql(schema)};

    CREATE CONSTRAINT TRIGGER work_off AFTER INSERT ON listing_queue INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.is_first) EXECUTE FUNCTION work_off_listing_queue();
    ALTER TABLE listing_queue ENABLE ALWAYS TRIGGER work_off;

    CREATE FUNCTION clear_listings() RETURNS trigger ${routine} AS $$
    BEGIN
      IF TG_TABLE_NAME = 'products' THEN
        TRUNCATE product_listings, product_words, listing_counts;
      ELSE
        PERFORM queue_listing(id, false, true) FROM products;
      END IF;
      RETURN NULL;
    END $$;

    -- From here on, the product's price is read from its variants.
    CREATE FUNCTION queue_lagging_price() RETURNS trigger ${routine} AS $$
    BEGIN
      PERFORM queue_listing(NEW.product_id, false, false);
      RETURN NULL;
    END $$;
    CREATE TRIGGER queue_listing AFTER INSERT ON lagging_prices FOR EACH ROW EXECUTE FUNCTION queue_lagging_price();

    ${queueing.join('\n')}`;
}
