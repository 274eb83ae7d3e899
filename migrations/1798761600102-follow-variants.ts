import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Writers need no rights on what these touch. A plan that was kept from a small table must still use indexes. */
const ROUTINE = `LANGUAGE plpgsql SECURITY DEFINER
  SET search_path FROM CURRENT SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
  SET jit = off SET plan_cache_mode = force_generic_plan`;

const FOLLOW_VARIANTS = `
  CREATE FUNCTION follow_variants(ids bigint[]) RETURNS void ${ROUTINE} AS $$
  DECLARE
    locked bigint[] := '{}';
  BEGIN
    -- At a stricter level, the snapshot would not show what the last holder of the lock wrote.
    IF current_setting('transaction_isolation') = 'read committed' THEN
      locked := ARRAY(SELECT id FROM products WHERE id = ANY(ids) FOR NO KEY UPDATE SKIP LOCKED);

      UPDATE products p SET price = lowest.price
      FROM unnest(locked) product(id), LATERAL (
        SELECT min(price) AS price FROM product_variants WHERE product_id = product.id
      ) lowest
      WHERE p.id = product.id AND p.price <> lowest.price;
    END IF;

    IF cardinality(locked) < cardinality(ids) THEN
      INSERT INTO lagging_prices (product_id)
      SELECT id FROM products WHERE id = ANY(ids) EXCEPT SELECT unnest(locked);
    END IF;
  END $$`;

const NOTE_VARIANT_CHANGES = `
  CREATE FUNCTION note_variant_changes() RETURNS trigger ${ROUTINE} AS $$
  DECLARE
    ids bigint[];
  BEGIN
    IF TG_OP = 'INSERT' THEN
      ids := ARRAY(SELECT DISTINCT product_id FROM new_rows);
    ELSIF TG_OP = 'DELETE' THEN
      ids := ARRAY(SELECT DISTINCT product_id FROM old_rows);
    ELSE
      ids := ARRAY(
        SELECT DISTINCT product_id FROM (TABLE old_rows UNION ALL TABLE new_rows) versions
        GROUP BY id, product_id, price HAVING count(*) = 1
      );
    END IF;
    IF ids <> '{}' THEN INSERT INTO variant_changes (product_ids) VALUES (ids); END IF;
    RETURN NULL;
  END $$`;

const APPLY_VARIANT_CHANGES = `
  CREATE FUNCTION apply_variant_changes() RETURNS trigger ${ROUTINE} AS $$
  BEGIN
    PERFORM follow_variants(NEW.product_ids);
    DELETE FROM variant_changes WHERE id = NEW.id;
    RETURN NULL;
  END $$`;

const CATCH_UP_PRICES = `
  CREATE FUNCTION catch_up_prices() RETURNS void ${ROUTINE} AS $$
  DECLARE
    ids bigint[];
  BEGIN
    WITH taken AS (
      DELETE FROM lagging_prices
      WHERE id = ANY(ARRAY(SELECT id FROM lagging_prices ORDER BY id LIMIT 100000 FOR UPDATE SKIP LOCKED))
      RETURNING product_id
    )
    SELECT array_agg(DISTINCT product_id) INTO ids FROM taken;
    IF ids IS NOT NULL THEN PERFORM follow_variants(ids); END IF;
  END $$`;

const TRANSITION_TABLES = {
  insert: 'NEW TABLE AS new_rows',
  update: 'OLD TABLE AS old_rows NEW TABLE AS new_rows',
  delete: 'OLD TABLE AS old_rows',
};

/** A writer that sets the products' prices itself can save the work with `SET LOCAL catalog.follow_variants = off`. */
const NOTING_TRIGGERS = Object.entries(TRANSITION_TABLES).map(
  ([event, tables]) => `
    CREATE TRIGGER note_variant_${event}s AFTER ${event} ON product_variants REFERENCING ${tables}
    FOR EACH STATEMENT WHEN (current_setting('catalog.follow_variants', true) IS DISTINCT FROM 'off')
    EXECUTE FUNCTION note_variant_changes()`,
);

/**
 * Keeps a product's price at its variants' lowest, whoever writes them.
 *
 * A trigger that simply updated the product would deadlock:
 *   A locks the product → B locks a variant → A waits for the variant → B's trigger waits for the product.
 * So a statement only notes the products, in `variant_changes`. They are updated as the transaction commits,
 * and never waited for. One that is locked at that moment goes to `lagging_prices`, for the service to retry
 * with `catch_up_prices()`. Until then, reads take its price from the variants.
 */
export class FollowVariants1798761600102 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE UNLOGGED TABLE variant_changes (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        product_ids bigint[] NOT NULL
      );
      CREATE TABLE lagging_prices (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        product_id bigint NOT NULL -- not unique, since an insert would then wait for another
      );
      CREATE INDEX lagging_prices_by_product ON lagging_prices (product_id);

      ${[FOLLOW_VARIANTS, NOTE_VARIANT_CHANGES, APPLY_VARIANT_CHANGES, CATCH_UP_PRICES, ...NOTING_TRIGGERS].join(';\n')};

      CREATE CONSTRAINT TRIGGER apply_variant_changes AFTER INSERT ON variant_changes INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION apply_variant_changes();

      -- A product used to be given a copy of its cheapest variant's compare-at price. Answers now read the variant's.
      UPDATE products p SET price = v.price, compare_at_price = nullif(p.compare_at_price, v.compare_at_price)
      FROM (
        SELECT DISTINCT ON (product_id) product_id, price, compare_at_price FROM product_variants
        ORDER BY product_id, price, id
      ) v
      WHERE p.id = v.product_id AND (p.price <> v.price OR p.compare_at_price = v.compare_at_price)`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP FUNCTION follow_variants, note_variant_changes, apply_variant_changes, catch_up_prices CASCADE;
      DROP TABLE variant_changes, lagging_prices`);
  }
}
