import { OWN_TRIGGERS } from './trigger-sql.js';

/** Below `deadlock_timeout`, so that in a deadlock the install gives way and never a writer. */
const LOCK_WAIT = '200ms';
const LOCK_PATIENCE = '2 minutes';

/** Who needs which trigger, so that undoing one migration spares what another relies on. */
export const INSTALLS_SQL = `
-- The list is the body of a function. A table would be published with the application's own, and be left
-- out of a dump of the schema. A row with no table stands for the schema itself.
CREATE OR REPLACE FUNCTION preheat.record_installs(installs jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format(
    'CREATE OR REPLACE FUNCTION preheat.installed() RETURNS TABLE (%s) LANGUAGE sql AS %L', columns,
    format('SELECT * FROM jsonb_to_recordset(%L) AS installs (%s)', jsonb_pretty(coalesce(installs, '[]')), columns)
  ) FROM concat('installer text, cache text, table_name text, watch jsonb, old_trigger text') columns;
END $$;

-- Forgets an installer, or the watches that these caches no longer have, and adds \`wanted\`.
CREATE OR REPLACE FUNCTION preheat.revise_installs(wanted jsonb, replacing text[], undoing text)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  earlier jsonb[] := '{}';
  kept jsonb[];
  added jsonb[] := '{}';
  entry jsonb;
  target record;
  unwanted text;
BEGIN
  IF to_regproc('preheat.installed') IS NOT NULL THEN
    earlier := ARRAY(SELECT jsonb_strip_nulls(to_jsonb(one) - 'watch') || jsonb_build_object('watch', watch) FROM preheat.installed() one);
  END IF;
  -- The first release had a trigger for each watch, and listed them here.
  IF to_regclass('preheat.installs') IS NOT NULL THEN
    earlier := earlier || ARRAY(
      SELECT jsonb_build_object('installer', installer, 'cache', cache, 'old_trigger', trigger) FROM preheat.installs);
    DROP TABLE preheat.installs;
  END IF;

  FOR entry IN SELECT jsonb_array_elements(wanted) LOOP
    SELECT relkind, format('%s.%I', relnamespace::regnamespace, relname) AS name INTO target
    FROM pg_class WHERE oid = to_regclass(entry ->> 'table_name');
    IF NOT entry ? 'table_name' THEN added := added || entry;
    ELSIF NOT FOUND THEN RETURN NEXT format('The table %s does not exist.', entry ->> 'table_name');
    ELSIF target.relkind IN ('r', 'p') THEN added := added || (entry || jsonb_build_object('table_name', target.name));
    ELSE RAISE '% is not a table, so it cannot be watched. Watch the tables that it reads.', target.name;
    END IF;
  END LOOP;

  kept := ARRAY(SELECT one FROM unnest(earlier) one WHERE (one ->> 'installer' = undoing OR (one ->> 'cache' = ANY (replacing)
    AND NOT EXISTS (SELECT FROM unnest(added) other WHERE other -> 'watch' = one -> 'watch'))) IS NOT TRUE);
  -- The installer of a replaced watch still needs the table's trigger, in case this install is undone.
  kept := kept || ARRAY(SELECT one || '{"watch": null}' FROM unnest(earlier) one WHERE one <> ALL (kept) AND EXISTS (
    SELECT FROM unnest(added) other WHERE other -> 'cache' = one -> 'cache' AND other -> 'table_name' = one -> 'table_name'));
  PERFORM preheat.record_installs(jsonb_agg(DISTINCT jsonb_build_object('watch', NULL) || one)) FROM unnest(kept || added) one;

  FOR target IN
    SELECT DISTINCT to_regclass(table_name) AS relation FROM preheat.installed()
    WHERE to_regclass(table_name) IN (
      SELECT to_regclass(one ->> 'table_name') FROM unnest(earlier || added) one WHERE one = ANY (added) OR one <> ALL (kept))
    ORDER BY 1
  LOOP
    RETURN QUERY SELECT preheat.install_trigger(target.relation);
  END LOOP;

  -- A trigger that the list did not name is spared: its table was renamed, or the doctor's SQL put it there.
  FOR unwanted IN
    SELECT proname FROM pg_proc WHERE pronamespace = 'preheat'::regnamespace AND prorettype = 'trigger'::regtype
    EXCEPT SELECT old_trigger FROM preheat.installed()
    EXCEPT SELECT trigger_name FROM (${OWN_TRIGGERS}) triggered
      WHERE relation IN (SELECT to_regclass(table_name) FROM preheat.installed())
        OR NOT EXISTS (SELECT FROM unnest(earlier) one WHERE to_regclass(one ->> 'table_name') = relation)
  LOOP
    EXECUTE format('DROP FUNCTION preheat.%I() CASCADE', unwanted);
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
