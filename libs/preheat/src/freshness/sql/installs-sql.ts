import { BY_INDEX, digest, isLasting, OWN_TRIGGERS } from './fragments.js';

/** Below `deadlock_timeout`, so that in a deadlock the install gives way and never a writer. */
const LOCK_WAIT = '200ms';
const LOCK_PATIENCE = '2 minutes';

/** Stands for a cache's name in an install on all tables, which so replaces the one before it. */
export const ALL_TABLES = '*';

const COLUMNS = 'installer text, cache text, table_name text, watch jsonb';
const rowsOf = (list: string) => `SELECT * FROM jsonb_to_recordset(${list}) AS installs (${COLUMNS})`;
const LIST = `coalesce(jsonb_agg(DISTINCT to_jsonb(one)), '[]')`;
/** A script is named after all its tables, and each row repeats the name. */
const shortened = (name: string) =>
  `CASE WHEN length(${name}) > 100 THEN left(${name}, 80) || ' ' || ${digest(name)} ELSE ${name} END`;
const FULL_NAME = `format('%s.%I', relnamespace::regnamespace, relname)`;

/** Who needs which trigger, so that undoing one migration spares what another relies on. */
export const INSTALLS_SQL = `
-- The list is the body of a function. A table would be published with the application's own, and be left
-- out of a dump of the schema. A row with no table stands for the schema itself.
CREATE OR REPLACE FUNCTION preheat.record_installs(installs jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF to_regproc('preheat.installed') IS NOT NULL THEN DROP FUNCTION preheat.installed(); END IF;
  EXECUTE format('CREATE FUNCTION preheat.installed() RETURNS TABLE (${COLUMNS}) LANGUAGE sql AS %L',
    format('${rowsOf('%L')}', jsonb_pretty(installs)));
END $$;

-- The rows that an install on all tables stands for. Partitions and children come with their parents.
CREATE OR REPLACE FUNCTION preheat.all_tables(exceptions text[], is_strict boolean)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  excepted oid[] := ARRAY(SELECT to_regclass(name) FROM unnest(exceptions) name WHERE to_regclass(name) IS NOT NULL);
  unknown text := (SELECT min(name) FROM unnest(exceptions) name WHERE to_regclass(name) IS NULL);
BEGIN
  IF is_strict AND unknown IS NOT NULL THEN RAISE 'The table %, which is to be left out, does not exist.', unknown; END IF;
  RETURN (
    SELECT coalesce(jsonb_agg(jsonb_build_object('cache', '${ALL_TABLES}', 'table_name', ${FULL_NAME})), '[]')
    FROM pg_class c WHERE relkind IN ('r', 'p') AND oid <> ALL (excepted) AND ${isLasting('relnamespace')}
      AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace, 'preheat'::regnamespace)
      AND pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE')
      AND oid NOT IN (SELECT inhrelid FROM pg_inherits)
      AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
  );
END $$;

-- Forgets an installer, or the watches that these caches no longer have, and adds \`wanted\`, whose first row names its installer.
-- The planner takes the lists for short. IS TRUE has it hash a subquery, where a join could take quadratic time.
CREATE OR REPLACE FUNCTION preheat.revise_installs(wanted jsonb, replacing text[], undoing text)
RETURNS SETOF text LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  adding text := ${shortened("wanted #>> '{0,installer}'")};
  forgetting text := ${shortened('undoing')};
  earlier jsonb := '[]';
  added jsonb;
  revised jsonb;
  target record;
  unwanted text;
BEGIN
  IF to_regproc('preheat.installed') IS NOT NULL THEN
    SELECT ${LIST} INTO earlier FROM (
      SELECT ${shortened('installer')} AS installer, cache, table_name, watch FROM preheat.installed()) one;
  END IF;
  -- The first release listed its installers here.
  IF to_regclass('preheat.installs') IS NOT NULL THEN
    SELECT earlier || ${LIST} INTO earlier FROM (SELECT ${shortened('installer')} AS installer, cache FROM preheat.installs) one;
    DROP TABLE preheat.installs;
  END IF;

  FOR target IN
    SELECT table_name, (SELECT relkind FROM pg_class WHERE oid = to_regclass(table_name)) AS kind
    FROM (${rowsOf('wanted')}) one WHERE table_name IS NOT NULL
  LOOP
    IF target.kind IS NULL THEN RETURN NEXT format('The table %s does not exist.', target.table_name);
    ELSIF target.kind NOT IN ('r', 'p') THEN
      RAISE '% is not a table, so it cannot be watched. Watch the tables that it reads.',
        (SELECT ${FULL_NAME} FROM pg_class WHERE oid = to_regclass(target.table_name));
    END IF;
  END LOOP;
  SELECT ${LIST} INTO added FROM (
    SELECT adding AS installer, cache, (SELECT ${FULL_NAME} FROM pg_class WHERE oid = to_regclass(table_name)) AS table_name, watch
    FROM (${rowsOf('wanted')}) given WHERE table_name IS NULL OR to_regclass(table_name) IS NOT NULL
  ) one;

  SELECT ${LIST} INTO revised FROM (
    SELECT installer, cache, table_name, CASE WHEN NOT is_replaced THEN watch END AS watch
    FROM (${rowsOf('earlier')}) old, LATERAL (SELECT (cache = ANY (replacing)) IS TRUE
      AND (watch IN (SELECT watch FROM (${rowsOf('added')}) new)) IS NOT TRUE AS is_replaced) replaced
    -- The installer of a replaced watch still needs the table's trigger, in case this install is undone.
    WHERE installer IS DISTINCT FROM forgetting AND (NOT is_replaced
      OR jsonb_build_array(cache, table_name) IN (SELECT jsonb_build_array(cache, table_name) FROM (${rowsOf('added')}) new))
    UNION ALL ${rowsOf('added')}
  ) one;
  PERFORM preheat.record_installs(revised);

  FOR target IN
    SELECT to_regclass(table_name) AS relation, array_agg(DISTINCT watch) FILTER (WHERE watch IS NOT NULL) AS watches
    FROM (${rowsOf('revised')}) one WHERE (to_regclass(table_name) IN (
      SELECT to_regclass(table_name)
      FROM (${rowsOf('added')} UNION (${rowsOf('earlier')} EXCEPT ${rowsOf('revised')})) touched)) IS TRUE
    GROUP BY 1 ORDER BY 1
  LOOP
    RETURN QUERY SELECT preheat.put_trigger(target.relation, coalesce(target.watches, '{}'));
  END LOOP;

  -- A trigger that the list did not name is spared: its table was renamed, or it was put there at run time.
  FOR unwanted IN
    SELECT proname FROM pg_proc WHERE pronamespace = 'preheat'::regnamespace AND prorettype = 'trigger'::regtype
    EXCEPT SELECT trigger_name FROM (${OWN_TRIGGERS}) triggered WHERE relation NOT IN (
      SELECT coalesce(to_regclass(table_name), 0) FROM (${rowsOf('earlier')}) one
      EXCEPT SELECT coalesce(to_regclass(table_name), 0) FROM (${rowsOf('revised')}) one)
  LOOP
    EXECUTE format('DROP FUNCTION preheat.%I() CASCADE', unwanted);
  END LOOP;

  -- An earlier version's trigger logs every key in the clear, and no TRUNCATE.
  PERFORM preheat.install_trigger(relation) FROM (${OWN_TRIGGERS}) triggered
  WHERE body NOT LIKE '%"digests": [%' AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = relation), 'USAGE');
END $$;

-- Gives one table the trigger that its installs call for, and returns what it had to leave out.
CREATE OR REPLACE FUNCTION preheat.install_trigger(target regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('preheat.install'));
  -- Instances look at the triggers' functions again when this one's row has been written.
  ALTER FUNCTION preheat.installed() VOLATILE;
  RETURN QUERY SELECT preheat.put_trigger(target, ARRAY(
    SELECT DISTINCT watch FROM preheat.installed() WHERE watch IS NOT NULL AND to_regclass(table_name) = target ORDER BY 1));
END $$;

-- For a running application. It queues for no lock, since writers would queue behind it, and returns the tables that it left out.
CREATE OR REPLACE FUNCTION preheat.cover(tables text[]) RETURNS TABLE (name text, problem text, is_busy boolean)
LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
BEGIN
  FOREACH name IN ARRAY tables LOOP
    BEGIN
      PERFORM preheat.install_trigger(name::regclass);
    EXCEPTION WHEN OTHERS THEN
      problem := SQLERRM;
      is_busy := SQLSTATE = '55P03';
      RETURN NEXT;
    END;
  END LOOP;
END $$;

-- Unlogged tables are never published. A subscriber that lacks a published table stops altogether.
CREATE OR REPLACE FUNCTION preheat.stay_unpublished() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  logged record;
BEGIN
  FOR logged IN
    SELECT oid::regclass AS relation, relname FROM pg_class
    WHERE relnamespace = 'preheat'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
      AND (relname IN ('changes', 'marks') OR EXISTS (SELECT FROM pg_publication WHERE puballtables))
    ORDER BY EXISTS (SELECT FROM pg_constraint WHERE confrelid = pg_class.oid), oid
  LOOP
    IF logged.relname = 'changes' THEN TRUNCATE preheat.epoch, preheat.changes; END IF;
    EXECUTE format('ALTER TABLE %s SET UNLOGGED', logged.relation);
  END LOOP;
END $$;

-- Writers queue behind whoever waits for a lock. So this waits briefly, lets go of all its locks, and tries again.
CREATE OR REPLACE FUNCTION preheat.install(wanted jsonb, replacing text[], undoing text, is_strict boolean)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  usual_wait text := current_setting('lock_timeout');
  give_up_at timestamptz := clock_timestamp() + coalesce(nullif(usual_wait, '0'), '${LOCK_PATIENCE}')::interval;
  left_out text[];
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('preheat.install')), set_config('lock_timeout', '${LOCK_WAIT}', true);
  LOOP
    BEGIN
      left_out := ARRAY(SELECT DISTINCT preheat.revise_installs(wanted, replacing, undoing));
      PERFORM preheat.stay_unpublished();
      -- Only now, or its row could be published.
      PERFORM preheat.read_secret();
      EXIT;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
      IF clock_timestamp() > give_up_at THEN
        RAISE lock_not_available USING MESSAGE = 'The triggers cannot be installed while another transaction holds '
          'a watched table. End that transaction, and try again.';
      END IF;
      PERFORM pg_sleep(0.3);
    END;
  END LOOP;
  PERFORM set_config('lock_timeout', usual_wait, true);
  IF is_strict AND left_out <> '{}' THEN RAISE '%', array_to_string(left_out, ' '); END IF;
  RETURN QUERY SELECT unnest(left_out);
END $$;
`;
