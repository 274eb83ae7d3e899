/** The change log's tables and functions. Running it again changes no data. */
export const CHANGE_LOG_SQL = `
-- A null key stands for every key. No primary key, since each index is a cost to every writer.
CREATE TABLE IF NOT EXISTS preheat.changes (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  topic text NOT NULL,
  key text,
  gone boolean NOT NULL
);
-- These lock the log even with nothing to do, and a later migration would then deadlock with writers.
DO $$ BEGIN
  IF to_regclass('preheat.changes_by_xid') IS NULL THEN
    ALTER TABLE preheat.changes REPLICA IDENTITY FULL;
    CREATE INDEX changes_by_xid ON preheat.changes (xid);
  END IF;
END $$;

-- Snapshots taken now and then. The oldest is the floor: nothing after it has been pruned.
CREATE TABLE IF NOT EXISTS preheat.marks (
  epoch bigint NOT NULL,
  position bigint NOT NULL,
  snapshot pg_snapshot NOT NULL,
  fingerprints jsonb NOT NULL,
  taken_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (epoch, position)
);

-- Unlogged, so that a crash or a promotion empties it.
CREATE UNLOGGED TABLE IF NOT EXISTS preheat.epoch (id bigint PRIMARY KEY, lineage text NOT NULL);

-- Two index ranges, so that a transaction held open for hours does not slow it down.
CREATE OR REPLACE FUNCTION preheat.changes_between(earlier pg_snapshot, later pg_snapshot, most integer)
RETURNS json LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT CASE WHEN coalesce(sum(size), 0) <= most
      THEN coalesce(json_agg(json_build_object('xid', xid::text::bigint, 'topic', topic, 'gone', gone, 'keys', keys)), '[]')
    END
    FROM (
      SELECT xid, topic, gone, count(*) AS size, CASE WHEN every(key IS NOT NULL) THEN array_agg(key) END AS keys
      FROM (
        SELECT * FROM (
          SELECT * FROM preheat.changes WHERE xid >= pg_snapshot_xmax(earlier) AND xid < pg_snapshot_xmax(later)
          UNION ALL
          SELECT * FROM preheat.changes WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(earlier)))
        ) candidates
        WHERE pg_visible_in_snapshot(xid, later)
        LIMIT most + 1
      ) committed
      GROUP BY xid, topic, gone
    ) grouped
  );
END $$;

-- Changes with any DDL on a trigger, and when its table or a partition is truncated, attached or swapped.
-- It takes no lock on the tables, so a migration in progress does not hold the feed up.
CREATE OR REPLACE FUNCTION preheat.fingerprints(triggers text[], tables text[])
RETURNS jsonb LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    WITH RECURSIVE part (trigger_name, relation) AS (
      SELECT trigger_name::name, to_regclass(table_name)::oid FROM unnest(triggers, tables) w (trigger_name, table_name)
      UNION ALL
      SELECT trigger_name, inhrelid FROM part JOIN pg_inherits ON inhparent = relation
    )
    SELECT coalesce(jsonb_object_agg(trigger_name, fingerprint), '{}')
    FROM (
      SELECT trigger_name, md5(string_agg(state, ',' ORDER BY relation)) AS fingerprint
      FROM part LEFT JOIN LATERAL (
        SELECT concat_ws(':', t.oid, t.xmin,
          (SELECT xmin FROM pg_proc WHERE oid = t.tgfoid), (SELECT relfilenode FROM pg_class WHERE oid = relation)) AS state
        FROM pg_trigger t WHERE tgrelid = relation AND tgname = trigger_name AND tgenabled = 'A' LIMIT 1
      ) found ON true
      GROUP BY trigger_name HAVING every(state IS NOT NULL)
    ) intact
  );
END $$;

-- STABLE, so that all of it reads one snapshot and takes no transaction id.
CREATE OR REPLACE FUNCTION preheat.poll(known_epoch bigint, earlier pg_snapshot, triggers text[], tables text[], most integer)
RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  latest pg_snapshot := pg_current_snapshot();
  this_lineage text;
  this_epoch bigint;
BEGIN
  IF pg_is_in_recovery() THEN RETURN json_build_object('isStandby', true); END IF;
  this_lineage := concat_ws(':', (pg_control_system()).system_identifier,
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    to_regclass('preheat.changes')::oid, extract(epoch FROM pg_postmaster_start_time()));
  this_epoch := (SELECT id FROM preheat.epoch WHERE lineage = this_lineage);
  RETURN json_build_object(
    'epoch', this_epoch,
    'lineage', this_lineage,
    'snapshot', latest::text,
    'time', extract(epoch FROM clock_timestamp()) * 1000,
    'floor', (SELECT min(position) FROM preheat.marks WHERE epoch = this_epoch),
    'fingerprints', preheat.fingerprints(triggers, tables),
    'changes', CASE WHEN this_epoch = known_epoch THEN preheat.changes_between(earlier, latest, most) END
  );
END $$;

-- Of several instances that notice the end of an epoch, the first begins the next.
CREATE OR REPLACE FUNCTION preheat.begin_epoch(ended bigint, this_lineage text, first_mark preheat.marks)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  LOCK preheat.epoch IN EXCLUSIVE MODE;
  IF EXISTS (SELECT FROM preheat.epoch WHERE lineage = this_lineage AND id IS DISTINCT FROM ended) THEN RETURN; END IF;
  DELETE FROM preheat.epoch;
  DELETE FROM preheat.marks;
  -- Rows from the future came with a dump of another server.
  DELETE FROM preheat.changes WHERE xid >= pg_snapshot_xmax(pg_current_snapshot());
  INSERT INTO preheat.epoch VALUES (first_mark.epoch, this_lineage);
  INSERT INTO preheat.marks SELECT first_mark.*;
END $$;

CREATE OR REPLACE FUNCTION preheat.tidy(mark preheat.marks, spacing interval, retention interval)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  newest preheat.marks;
  expired preheat.marks;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtext('preheat.tidy')) THEN RETURN; END IF;
  SELECT * INTO newest FROM preheat.marks WHERE epoch = mark.epoch ORDER BY position DESC LIMIT 1;
  IF newest.position < mark.position AND newest.taken_at <= now() - spacing AND (
    newest.fingerprints <> mark.fingerprints OR preheat.changes_between(newest.snapshot, mark.snapshot, 0) IS NULL
  ) THEN
    INSERT INTO preheat.marks SELECT mark.*;
  END IF;

  SELECT * INTO expired FROM preheat.marks
  WHERE epoch = mark.epoch AND taken_at <= now() - retention ORDER BY position DESC LIMIT 1;
  DELETE FROM preheat.changes
  WHERE xid < pg_snapshot_xmax(expired.snapshot) AND pg_visible_in_snapshot(xid, expired.snapshot);
  DELETE FROM preheat.marks WHERE epoch = mark.epoch AND position < expired.position;
END $$;
`;
