import { isGroup, REFRESH_LISTINGS } from './refresh-sql.js';

/**
 * A row trigger only queues the product, and the queue is worked off as the transaction commits. The rows of
 * `product_listings` are locked in one order, so two writers cannot deadlock on them: by id, and groups last.
 *
 * A member's groups are looked up under the member's lock, and whoever changes a group takes its members' locks:
 *   A adds M to the group → B changes M's price, and cannot see that yet → both commit
 * Whichever gets M's lock second sees what the first wrote, and works the group out with both.
 */

const BATCH = 2_000;
/** Set from a transaction's first change until its queue has been worked off. */
const IS_QUEUED = 'catalog.listings_queued';
const IS_POSTPONED = 'catalog.listings_postponed';

const TERMS = [
  'price',
  'compare_at_price',
  'sale_price',
  'sale_starts_at',
  'sale_ends_at',
  'sold_out',
  'stock > 0',
];
const TEXTS = ['name', 'sku', 'description', 'tags', 'specification', 'color', 'size', 'options'];

const OWNERS = ['shop_id', 'category_id', 'other_category_ids'];

/** The columns that decide a product's words, and those that decide its listings. */
const SOURCES = {
  products: {
    id: 'id',
    words: [...TEXTS, ...OWNERS],
    terms: [...TERMS, ...OWNERS, 'published', 'listed', 'search_only', 'member_ids'],
  },
  product_variants: { id: 'product_id', words: ['sku', 'options'], terms: TERMS },
};

const differs = (columns: string[]) =>
  columns.map((column) => `OLD.${column} IS DISTINCT FROM NEW.${column}`).join(' OR ');

/** Plans are kept, so one that was made while a table was small must still use its indexes. */
export const KEPT_PLANS = `SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
  SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off`;

/** Writers need no rights on the tables that these write. */
export const routineIn = (schema: string) =>
  `LANGUAGE plpgsql SECURITY DEFINER SET search_path = ${schema}, pg_temp`;

/** Each batch is a row, and groups come in a row of their own. */
const TAKE_BATCHES = `
  WITH taken AS (DELETE FROM listing_queue WHERE xact = pg_current_xact_id() RETURNING *)
  SELECT number IS NULL AS are_groups,
    array_agg(product_id) FILTER (WHERE NOT is_new) AS shared_ids,
    array_agg(product_id) FILTER (WHERE has_new_terms) AS ids,
    array_agg(product_id) FILTER (WHERE has_new_words) AS reworded_ids
  FROM (
    SELECT product_id, bool_or(is_new) AS is_new, bool_or(has_new_words) AS has_new_words,
      bool_or(has_new_terms) AS has_new_terms,
      CASE WHEN (SELECT ${isGroup('p')} FROM products p WHERE id = product_id) IS NOT TRUE
        THEN row_number() OVER (ORDER BY product_id) / ${BATCH} END AS number
    FROM taken GROUP BY product_id
  ) queued
  GROUP BY number ORDER BY number`;

/** Takes the locks in a statement of its own, so that the next one sees what their last holder wrote. */
const lock = (ids: string) => `
  PERFORM FROM product_listings WHERE product_id = ANY(${ids}) AND starts_at = '-infinity' AND rank = 0
  ORDER BY product_id FOR NO KEY UPDATE;
  GET DIAGNOSTICS locked = ROW_COUNT;
  IF locked < cardinality(${ids}) THEN -- some have no row yet
    INSERT INTO product_listings (product_id) SELECT DISTINCT unnest(${ids}) ORDER BY 1
    ON CONFLICT (product_id, starts_at, rank) DO UPDATE SET listed = false WHERE false;
  END IF;`;

const workOff = (schema: string) => `
  CREATE OR REPLACE FUNCTION work_off_listing_queue() RETURNS trigger ${routineIn(schema)}
  SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
  DECLARE
    batch record;
    locked integer;
    group_ids bigint[] := '{}';
    reworded_group_ids bigint[];
  BEGIN
    IF current_setting('${IS_POSTPONED}', true) = 'on' THEN
      PERFORM set_config('${IS_POSTPONED}', 'off', true);
      INSERT INTO listing_queue VALUES (NEW.*); -- which calls this again, after the triggers that wait now
      RETURN NULL;
    END IF;
    PERFORM set_config('${IS_QUEUED}', 'off', true);
    FOR batch IN ${TAKE_BATCHES} LOOP
      IF batch.are_groups THEN
        group_ids := group_ids || batch.ids || batch.reworded_ids;
        reworded_group_ids := batch.reworded_ids;
        CONTINUE;
      END IF;
      IF batch.shared_ids IS NOT NULL THEN ${lock('batch.shared_ids')} END IF;
      IF batch.ids IS NOT NULL THEN
        PERFORM refresh_listings(batch.ids);
        group_ids := group_ids || ARRAY(SELECT id FROM products WHERE member_ids <> '{}' AND member_ids && batch.ids);
      END IF;
      IF batch.reworded_ids IS NOT NULL THEN PERFORM refresh_words(batch.reworded_ids); END IF;
    END LOOP;

    IF group_ids <> '{}' THEN
      group_ids := ARRAY(SELECT DISTINCT unnest(group_ids));
      ${lock('group_ids')}
      PERFORM refresh_listings(group_ids), refresh_words(reworded_group_ids);
    END IF;
    RETURN NULL;
  END $$`;

/** These run for every row, also when only its stock changes, so they are spared the cost of a SET clause. */
const queueing = (schema: string) =>
  Object.entries(SOURCES).map(([table, { id, words, terms }]) => {
    const isProduct = table === 'products';
    const queueRelatives = `IF OLD.member_ids IS DISTINCT FROM NEW.member_ids THEN
      PERFORM ${schema}.queue_relatives(NEW.id, NEW.member_ids); END IF;`;
    return `
      CREATE OR REPLACE FUNCTION queue_${table}() RETURNS trigger LANGUAGE plpgsql AS $$
      DECLARE
        has_new_words boolean;
        has_new_terms boolean;
      BEGIN
        IF OLD.${id} IS DISTINCT FROM NEW.${id} THEN
          PERFORM ${schema}.queue_listing(OLD.${id}, false, true),
            ${schema}.queue_listing(NEW.${id}, ${isProduct}, true);
        ELSE
          has_new_words := ${differs(words)};
          has_new_terms := ${differs(terms)};
          IF NOT (has_new_words OR has_new_terms) THEN RETURN NULL; END IF;
          PERFORM ${schema}.queue_listing(NEW.${id}, false, has_new_words, has_new_terms);
        END IF;
        ${isProduct ? queueRelatives : ''}
        RETURN NULL;
      END $$`;
  });

export const triggersSql = (schema: string) => `
  ALTER TABLE listing_queue ADD has_new_terms boolean NOT NULL DEFAULT true;
  DROP FUNCTION queue_listing;
  DROP FUNCTION queue_lagging_price CASCADE; -- prices are now read from the variants alone

  CREATE OR REPLACE FUNCTION refresh_listings(ids bigint[]) RETURNS void
  LANGUAGE plpgsql ${KEPT_PLANS} AS $$ ${REFRESH_LISTINGS} $$;

  CREATE FUNCTION queue_listing(id bigint, is_new boolean, has_new_words boolean,
    has_new_terms boolean DEFAULT true) RETURNS void STRICT ${routineIn(schema)} AS $$
  DECLARE
    is_first boolean := current_setting('${IS_QUEUED}', true) IS DISTINCT FROM 'on';
  BEGIN
    IF is_first THEN PERFORM set_config('${IS_QUEUED}', 'on', true); END IF;
    INSERT INTO listing_queue VALUES (DEFAULT, id, is_new, has_new_words, is_first, has_new_terms);
  END $$;

  -- A group's members, and the groups that it belongs to, which sell it no more now that it is one itself.
  CREATE FUNCTION queue_relatives(group_id bigint, members bigint[]) RETURNS void STRICT ${routineIn(schema)}
  SET enable_seqscan = off SET jit = off AS $$
  BEGIN
    PERFORM queue_listing(relative, false, false)
    FROM unnest(members || ARRAY(SELECT id FROM products WHERE member_ids <> '{}' AND member_ids @> ARRAY[group_id])) relative;
  END $$;

  ${[workOff(schema), ...queueing(schema)].join(';')}`;
