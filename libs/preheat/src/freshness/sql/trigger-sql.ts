import { keyTypeSql, primaryKeySql } from '../table-columns.js';

/** `format` takes 100 arguments, of which the watches and the key columns take two each. */
const MOST_PAIRS = 49;

/** `%I` leaves words such as `begin` and `by` bare, which PL/pgSQL reserves. */
const quoted = (name: string) => `concat('"', replace(${name}, '"', '""'), '"')`;

/** The tables that have a trigger of ours in their own right, and not as a partition or a child. */
export const OWN_TRIGGERS = `
  SELECT own.tgrelid AS relation, own.tgname AS trigger_name, f.oid AS function, f.xmin AS function_xmin, f.prosrc AS body
  FROM pg_trigger own JOIN pg_proc f ON f.oid = own.tgfoid AND f.proname = own.tgname
  WHERE f.pronamespace = 'preheat'::regnamespace AND f.prosrc LIKE '-- {%' AND NOT EXISTS (
    SELECT FROM pg_inherits JOIN pg_trigger parent ON parent.tgrelid = inhparent
    WHERE inhrelid = own.tgrelid AND parent.tgfoid = own.tgfoid
  )`;

/** A table and its partitions or children. Unlike `pg_partition_tree`, it takes no lock. */
export const familySql = (table: string) => `
  WITH RECURSIVE family (member) AS (
    SELECT ${table}::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member
  )
  SELECT member FROM family`;

/**
 * Postgres writes each table's trigger function itself, since only it knows the table's keys, and
 * what else has been installed there. For each changed row the function logs one line:
 *
 *     layout,UPDATE,<same?>,<visible?>,…,'<old key>','<new key>',…
 *
 * with a pair of flags for each watch, and a pair of values for each key column. The function's first
 * line is a comment that says which those are. The feed works out the rest, so that writers need not.
 *
 * Every writer pays for the function, so it is shaped by what a single-row write costs:
 * - Postgres sets up each expression anew in each transaction, so there are as few as can be.
 * - A `SET search_path` clause would double the cost of a call. The function runs with its owner's rights
 *   on the writer's path, so EVERY function, operator and type in it must name its schema, and it
 *   must cast nothing, since a cast can be anybody's code.
 * - `*=` compares bytes, so it also works for types with no equality, such as json.
 *
 * Columns are named only inside a block that catches every error, and then logs "every row". So no
 * DDL can make a write fail. The block writes nothing, and so takes no transaction id.
 *
 * They are row triggers, since statement triggers miss writes to partitions and by logical replication.
 * TRUNCATE needs none: it gives the table a new file, which shows in the fingerprint.
 */
export const TRIGGER_SQL = `
CREATE OR REPLACE FUNCTION preheat.trigger_body(relation regclass, trigger_name text, watches jsonb[])
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  watch jsonb;
  named text[] := '{}';
  keys text[];
  compared text[];
  declarations text := '';
  statements text := '';
  line text := ',%s';
  fields text[] := ARRAY['TG_OP'];
  is_same text;
  is_visible text;
  flag text;
  condition record;
  printed text;
  layout jsonb;
BEGIN
  keys := ARRAY(
    SELECT attname::text FROM pg_attribute,
      LATERAL (SELECT attname = ANY (${primaryKeySql('relation')})
        OR EXISTS (SELECT FROM unnest(watches) one WHERE one -> 'by' ? attname::text) AS is_needed) need
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
      AND ${keyTypeSql('atttypid')} IS NOT NULL
      AND (is_needed
        OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = relation AND contype = 'f' AND attnum = ANY (conkey))
        OR EXISTS (SELECT FROM pg_index WHERE indrelid = relation AND indisunique
          AND attnum = ANY ((indkey::int2[])[:indnkeyatts - 1])))
    ORDER BY is_needed DESC, attnum LIMIT greatest(${MOST_PAIRS} - cardinality(watches), 0)
  );

  FOREACH watch IN ARRAY watches LOOP
    -- The feed can compare the keys itself.
    compared := ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = relation AND CASE WHEN watch ? 'columns'
      THEN watch -> 'columns' ? attname::text AND attname <> ALL (keys) ELSE watch -> 'ignored' ? attname::text END
      ORDER BY attnum);
    SELECT format('ROW(%s)::pg_catalog.record OPERATOR(pg_catalog.*=) ROW(%s)::pg_catalog.record',
      string_agg('OLD.' || ${quoted('name')}, ', '), string_agg('NEW.' || ${quoted('name')}, ', '))
    INTO is_same FROM unnest(compared) name HAVING count(*) > 0;
    -- If no ignored column has changed then another has, and the flag stays empty.
    IF is_same IS NOT NULL AND NOT watch ? 'columns' THEN
      flag := 'is_same' || cardinality(fields);
      declarations := declarations || format(E'\\n  %s boolean;', flag);
      statements := statements || format($if$
    IF NOT %s THEN
      masked := coalesce(NEW, OLD); %s
      %s := OLD OPERATOR(pg_catalog.*=) masked;
    END IF;$if$, is_same,
        (SELECT string_agg(format('masked.%1$s := OLD.%1$s;', ${quoted('name')}), ' ') FROM unnest(compared) name), flag);
      is_same := flag;
    END IF;

    is_visible := NULL;
    FOR condition IN
      SELECT key, value, format_type(atttypid, atttypmod) AS type FROM jsonb_each_text(watch -> 'visible')
      JOIN pg_attribute ON attrelid = relation AND attname = key ORDER BY attnum
    LOOP
      BEGIN
        EXECUTE format('SELECT concat(%L::%s)', condition.value, condition.type) INTO printed;
      -- The same transaction has added the value to its enum.
      EXCEPTION WHEN unsafe_new_enum_value_usage THEN printed := condition.value;
      END;
      is_visible := concat_ws(' AND ', is_visible, CASE WHEN condition.value IS NULL
        THEN format('NEW.%s IS NULL', ${quoted('condition.key')})
        ELSE format('pg_catalog.concat(NEW.%s) OPERATOR(pg_catalog.=) %L', ${quoted('condition.key')}, printed) END);
      named := named || condition.key;
    END LOOP;

    named := named || compared;
    -- Watches that need the same flag share it.
    FOREACH flag IN ARRAY ARRAY[is_same, is_visible] LOOP
      IF flag <> ALL (fields) THEN fields := fields || flag; END IF;
      line := concat(line, ',', '%' || array_position(fields, flag) || '$s');
    END LOOP;
  END LOOP;

  SELECT jsonb_build_object(
    'watches', ARRAY(SELECT one ->> 'name' FROM unnest(watches) one),
    'keys', keys,
    'columns', coalesce(jsonb_object_agg(attname, jsonb_build_object(
      'type', format_type(atttypid, NULL), 'keyType', ${keyTypeSql('atttypid')})), '{}')
  ) INTO layout FROM pg_attribute WHERE attrelid = relation AND attname = ANY (named || keys);
  layout := layout || jsonb_build_object('id', left(encode(sha256(convert_to(layout::text, 'UTF8')), 'hex'), 8));
  line := (layout ->> 'id') || line
    || concat((SELECT string_agg(format(',%%%s$L', cardinality(fields) + n), '') FROM generate_series(1, cardinality(keys) * 2) n));
  fields := fields || ARRAY(SELECT format('OLD.%1$s, NEW.%1$s', ${quoted('name')}) FROM unnest(keys) name);

  RETURN format($body$-- %1$s
DECLARE
  line pg_catalog.text;
  masked pg_catalog.record;%2$s
BEGIN
  IF (pg_catalog.now() OPERATOR(pg_catalog.<=) pg_catalog.to_timestamp(%3$s)) IS NOT TRUE
    OR OLD OPERATOR(pg_catalog.*=) NEW
  THEN
    -- Leaves word that a row went unlogged, in case the clock is set back.
    IF %3$s OPERATOR(pg_catalog.>) 0
      AND pg_catalog.now() OPERATOR(pg_catalog.>) pg_catalog.to_timestamp(%3$s)
    THEN
      PERFORM pg_catalog.setval('preheat.logging_until', 0);
    END IF;
    RETURN NULL;
  END IF;
  BEGIN%4$s
    line := pg_catalog.format(%5$L,
      %6$s);
  EXCEPTION WHEN OTHERS THEN
  END;
  INSERT INTO preheat.changes (topic, key, gone) VALUES (%7$L, line, false);
  RETURN NULL;
END $body$,
    layout, declarations, 'pg_catalog.pg_sequence_last_value(''preheat.logging_until'')',
    statements, line, array_to_string(fields, E',\\n      '), trigger_name);
END $$;

-- Gives a table the trigger that its installs call for, and returns what it had to leave out.
-- A trigger that is in place gets just its function replaced, which does not lock the table.
CREATE OR REPLACE FUNCTION preheat.install_trigger(target regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  wanted record;
  watches jsonb[] := '{}';
  name text;
  attempt integer := 0;
  source text;
  part oid;
  state "char";
BEGIN
  FOR wanted IN
    SELECT DISTINCT watch, (
      SELECT min(needed) FROM (
        SELECT jsonb_array_elements_text((watch -> 'by') || coalesce(watch -> 'columns', '[]'))
        UNION SELECT jsonb_object_keys(watch -> 'visible')
        EXCEPT SELECT attname::text FROM pg_attribute WHERE attrelid = target
      ) lacking (needed)
    ) AS lacking
    FROM preheat.installed() WHERE watch IS NOT NULL AND to_regclass(table_name) = target ORDER BY watch
  LOOP
    IF wanted.lacking IS NOT NULL THEN
      RETURN NEXT format('A cache watches the column "%s" of %s, which does not exist.', wanted.lacking, target);
      CONTINUE;
    END IF;
    BEGIN
      PERFORM preheat.trigger_body(target, '', ARRAY[wanted.watch]);
      watches := watches || wanted.watch;
    EXCEPTION WHEN data_exception THEN
      RETURN NEXT format('A cache has a value under "visible" that %s cannot hold (%s).', target, SQLERRM);
    END;
  END LOOP;

  SELECT trigger_name INTO name FROM (${OWN_TRIGGERS}) triggered WHERE relation = target ORDER BY 1;
  -- A table that was renamed has taken its trigger's name along.
  WHILE name IS NULL LOOP
    SELECT candidate INTO name FROM pg_class, concat('preheat_', left(regexp_replace(lower(relname), '[^a-z0-9]', '_', 'g'), 40),
      '_', left(encode(sha256(convert_to(concat(relnamespace::regnamespace, '.', relname, attempt), 'UTF8')), 'hex'), 6)) candidate
    WHERE oid = target AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgname = candidate);
    attempt := attempt + 1;
  END LOOP;

  source := preheat.trigger_body(target, name, watches);
  IF source IS DISTINCT FROM (SELECT prosrc FROM pg_proc WHERE oid = to_regproc('preheat.' || name)) THEN
    EXECUTE format('CREATE OR REPLACE FUNCTION preheat.%I() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS %L', name, source);
    -- Whoever adds a partition needs this right.
    EXECUTE format('GRANT EXECUTE ON FUNCTION preheat.%I() TO PUBLIC', name);
  END IF;

  FOREACH part IN ARRAY ARRAY(${familySql('target')}) LOOP
    SELECT tgenabled INTO state FROM pg_trigger WHERE tgrelid = part AND tgname = name;
    IF state IS NULL THEN
      EXECUTE format('CREATE TRIGGER %1$I AFTER INSERT OR UPDATE OR DELETE ON %2$s FOR EACH ROW EXECUTE FUNCTION preheat.%1$I()',
        name, part::regclass);
    END IF;
    IF state IS DISTINCT FROM 'A' THEN
      EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', part::regclass, name);
    END IF;
  END LOOP;
END $$;
`;
