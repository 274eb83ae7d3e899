import { keyTypeSql, primaryKeySql } from '../table-columns.js';
import { BY_INDEX, digest, familySql, OWN_TRIGGERS, TRUNCATE_SUFFIX } from './fragments.js';

/** `format` takes 100 arguments, of which the watches and the key columns take two each. */
const MOST_PAIRS = 49;

/** `%I` leaves words such as `begin` and `by` bare, which PL/pgSQL reserves. */
const quoted = (name: string) => `concat('"', replace(${name}, '"', '""'), '"')`;

/** SQL for the expression that logs a column of OLD or NEW as `digestOf` spells it. citext compares by `lower`, which in Turkish gives no i. */
const digested = (row: string) => `format(
      'pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(%s, ''UTF8'')), ''base64'')',
      format(CASE layout #>> ARRAY['columns', name, 'keyType'] WHEN 'citext'
        THEN 'pg_catalog.translate(pg_catalog.lower(pg_catalog.concat(%s) COLLATE pg_catalog."default"), pg_catalog.lower(''I''), ''i'')'
        ELSE 'pg_catalog.concat(%s)' END, '${row}.' || ${quoted('name')}))`;

/**
 * Postgres writes each table's trigger function itself, since only it knows the table's keys, and
 * what else has been installed there. For each changed row the function logs one line:
 *
 *     layout,UPDATE,<same?>,<visible?>,…,'<old key>','<new key>',…,'<old digest>','<new digest>',…
 *
 * with a pair of flags for each watch, and a pair of values for each key column. The function's first
 * line is a comment that says which those are. The feed works out the rest, so that writers need not.
 * A key may be a token or an address, so it is logged as a digest, unless a watch needs the value itself or it
 * is a number that refers to a row.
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
 * A second trigger calls the same function on TRUNCATE.
 */
export const TRIGGER_SQL = `
CREATE OR REPLACE FUNCTION preheat.trigger_body(relation regclass, trigger_name text, watches jsonb[])
RETURNS text LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  watch jsonb;
  named text[] := '{}';
  primary_key text[] := ${primaryKeySql('relation')};
  keys text[];
  digests text[];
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
  SELECT coalesce(array_agg(name) FILTER (WHERE is_plain), '{}'), coalesce(array_agg(name) FILTER (WHERE NOT is_plain), '{}')
  INTO keys, digests FROM (
    SELECT attname::text AS name, is_watched OR (is_primary OR is_foreign) AND key_type IN ('smallint', 'integer', 'bigint') AS is_plain
    FROM pg_attribute, LATERAL (
      SELECT ${keyTypeSql('atttypid')} AS key_type, attname = ANY (primary_key) AS is_primary,
        EXISTS (SELECT FROM unnest(watches) one
          WHERE one -> 'by' ? attname::text OR one -> 'by' = '[]' AND attname = ANY (primary_key)) AS is_watched,
        attnum = ANY (ARRAY(SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = relation AND contype = 'f')) AS is_foreign
    ) use
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v' AND key_type IS NOT NULL
      AND (is_watched OR is_foreign OR attnum = ANY (ARRAY(
        SELECT unnest((indkey::int2[])[:indnkeyatts - 1]) FROM pg_index WHERE indrelid = relation AND indisunique)))
    ORDER BY is_watched OR is_primary DESC, attnum LIMIT greatest(${MOST_PAIRS} - cardinality(watches), 0)
  ) logged;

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
    'digests', digests,
    'columns', coalesce(jsonb_object_agg(attname, jsonb_build_object(
      'type', format_type(atttypid, NULL), 'keyType', ${keyTypeSql('atttypid')})), '{}')
  ) INTO layout FROM pg_attribute WHERE attrelid = relation AND attname = ANY (named || keys || digests);
  layout := layout || jsonb_build_object('id', ${digest('layout::text', 8)});
  line := (layout ->> 'id') || line
    || concat((SELECT string_agg(format(',%%%s$L', cardinality(fields) + n), '') FROM generate_series(1, cardinality(keys || digests) * 2) n));
  fields := fields || ARRAY(SELECT format('OLD.%1$s, NEW.%1$s', ${quoted('name')}) FROM unnest(keys) name)
    || ARRAY(SELECT concat(${digested('OLD')}, ', ', ${digested('NEW')}) FROM unnest(digests) name);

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

-- Gives a table the trigger for these watches, and returns what it had to leave out.
-- A trigger that is in place gets just its function replaced, which does not lock the table.
CREATE OR REPLACE FUNCTION preheat.put_trigger(target regclass, wanted_watches jsonb[])
RETURNS SETOF text LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  wanted record;
  watches jsonb[] := '{}';
  name text;
  attempt integer := 0;
  source text;
  part record;
  state "char";
BEGIN
  FOR wanted IN
    SELECT watch, (
      SELECT min(needed) FROM (
        SELECT jsonb_array_elements_text((watch -> 'by') || coalesce(watch -> 'columns', '[]'))
        UNION SELECT jsonb_object_keys(watch -> 'visible')
        EXCEPT SELECT attname::text FROM pg_attribute WHERE attrelid = target
      ) lacking (needed)
    ) AS lacking
    FROM unnest(wanted_watches) watch ORDER BY watch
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
      '_', ${digest("concat(relnamespace::regnamespace, '.', relname, attempt)", 6)}) candidate
    WHERE oid = target AND (SELECT count(*) FROM pg_trigger WHERE tgname = candidate::name) = 0;
    attempt := attempt + 1;
  END LOOP;

  source := preheat.trigger_body(target, name, watches);
  IF source IS DISTINCT FROM (SELECT prosrc FROM pg_proc WHERE oid = to_regproc('preheat.' || name)) THEN
    EXECUTE format('CREATE OR REPLACE FUNCTION preheat.%I() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS %L', name, source);
    -- Whoever adds a partition needs this right.
    EXECUTE format('GRANT EXECUTE ON FUNCTION preheat.%I() TO PUBLIC', name);
  END IF;

  -- Postgres gives the row trigger to each partition, but not the one for TRUNCATE, which a foreign table cannot have.
  FOR part IN
    SELECT member::regclass AS relation, kinds.* FROM (${familySql('target')}) family, (VALUES
      (name, 'INSERT OR UPDATE OR DELETE', 'ROW'), (name || '${TRUNCATE_SUFFIX}', 'TRUNCATE', 'STATEMENT')
    ) kinds (trigger_name, events, level)
    WHERE level = 'ROW' OR (SELECT relkind FROM pg_class WHERE oid = member) = 'r'
  LOOP
    SELECT tgenabled INTO state FROM pg_trigger WHERE tgrelid = part.relation AND tgname = part.trigger_name::name;
    IF state IS NULL THEN
      EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH %s EXECUTE FUNCTION preheat.%I()',
        part.trigger_name, part.events, part.relation, part.level, name);
    END IF;
    IF state IS DISTINCT FROM 'A' THEN
      EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', part.relation, part.trigger_name);
    END IF;
  END LOOP;
END $$;
`;
