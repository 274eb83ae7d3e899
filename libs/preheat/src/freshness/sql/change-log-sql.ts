import { addColumnSql } from '../../stores/add-column-sql.js';
import { BY_INDEX } from './fragments.js';

/** The topic of a change that concerns every topic. */
export const EVERY_TOPIC = '*';

/** The log's rows between two snapshots. Two index ranges, so that a transaction held open for hours does not slow it down. */
export const committedBetween = (earlier: string, later: string) => `SELECT * FROM (
          SELECT * FROM preheat.changes WHERE xid >= pg_snapshot_xmax(${earlier}) AND xid < pg_snapshot_xmax(${later})
          UNION ALL
          SELECT * FROM preheat.changes WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(${earlier})))
        ) candidates
        WHERE pg_visible_in_snapshot(xid, ${later})`;

/** One statement for all that a huge job has logged could time out each time, and the log would never shrink. */
const ROWS_PER_PRUNING = 50_000;

/** The log's rows up to a snapshot. The order keeps Postgres to the index. */
const committedBy = (snapshot: string, most: number) => `SELECT ctid FROM preheat.changes
    WHERE xid < pg_snapshot_xmax(${snapshot}) AND pg_visible_in_snapshot(xid, ${snapshot}) ORDER BY xid LIMIT ${most}`;

/** Gives a row if `preheat.tidy` has more to prune, unless another instance is at it. */
export const leftToPrune = (epoch: number, retention: string) => `
  SELECT FROM preheat.marks, LATERAL (${committedBy('snapshot', 1)}) expired
  WHERE epoch = ${epoch} AND taken_at <= now() - ${retention}::interval
    AND pg_try_advisory_xact_lock(hashtext('preheat.tidy'))`;

/** What tells this run of this database from any other on the same server. */
const RUN = `concat_ws(':', (SELECT oid FROM pg_database WHERE datname = current_database()),
      to_regclass('preheat.changes')::oid, extract(epoch FROM pg_postmaster_start_time()))`;

/** Whether the triggers have logged every row since the epoch began, and will for a while yet. */
const IS_LOGGING = `logging_until BETWEEN date_part('epoch', clock_timestamp()) + 60
      AND pg_sequence_last_value('preheat.logging_until')`;

export const IS_CURRENT = `substr(lineage, strpos(lineage, ':') + 1) = ${RUN}
    AND ${IS_LOGGING}`;

/**
 * The change log's tables and functions. Running it again changes no data.
 *
 * The tables are unlogged: they cost writers no WAL, no publication includes them, and a crash or a
 * promotion empties them, which ends the epoch.
 */
export const CHANGE_LOG_SQL = `
-- A null key stands for every key. No primary key, since each index is a cost to every writer.
CREATE UNLOGGED TABLE IF NOT EXISTS preheat.changes (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  topic text NOT NULL,
  key text,
  gone boolean NOT NULL
);

-- Snapshots taken now and then. The oldest is the floor: nothing after it has been pruned.
CREATE UNLOGGED TABLE IF NOT EXISTS preheat.marks (
  epoch bigint NOT NULL,
  position bigint NOT NULL,
  snapshot pg_snapshot NOT NULL,
  fingerprints jsonb NOT NULL,
  taken_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (epoch, position)
);

CREATE UNLOGGED TABLE IF NOT EXISTS preheat.epoch (id bigint PRIMARY KEY, lineage text NOT NULL);

-- The Unix time until which triggers log. Instances keep it ahead, so with none left the log stops growing.
-- It is a sequence because reading a table could make a serializable writer fail.
CREATE SEQUENCE IF NOT EXISTS preheat.logging_until MINVALUE 0;

-- These take locks even with nothing to do, and a later migration would then deadlock with writers.
DO $$ BEGIN
  IF to_regclass('preheat.changes_by_xid') IS NULL THEN
    CREATE INDEX changes_by_xid ON preheat.changes (xid);
  END IF;
END $$;
${addColumnSql('preheat.epoch', 'logging_until', 'bigint', ' GRANT SELECT ON preheat.logging_until TO PUBLIC;')}

CREATE OR REPLACE FUNCTION preheat.log_for(seconds integer) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT setval('preheat.logging_until', date_part('epoch', clock_timestamp())::bigint + seconds)
$$;

-- NULL if there are more than \`most\` rows.
CREATE OR REPLACE FUNCTION preheat.changes_between(earlier pg_snapshot, later pg_snapshot, most integer)
RETURNS json LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
BEGIN
  RETURN (
    SELECT CASE WHEN coalesce(sum(size), 0) <= most
      THEN coalesce(json_agg(json_build_object('xid', xid::text::bigint, 'topic', topic, 'gone', gone, 'keys', keys)), '[]')
    END
    FROM (
      SELECT xid, topic, gone, count(*) AS size, CASE WHEN every(key IS NOT NULL) THEN array_agg(key) END AS keys
      FROM (
        ${committedBetween('earlier', 'later')}
        LIMIT most + 1
      ) committed
      GROUP BY xid, topic, gone
    ) grouped
  );
END $$;

-- Of several instances that notice the end of an epoch, the first begins the next.
CREATE OR REPLACE FUNCTION preheat.start_epoch(ended bigint, first_mark preheat.marks, seconds integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  own xid8;
BEGIN
  LOCK preheat.epoch IN EXCLUSIVE MODE;
  IF EXISTS (SELECT FROM preheat.epoch WHERE id IS DISTINCT FROM ended AND ${IS_CURRENT}) THEN RETURN; END IF;
  DELETE FROM preheat.epoch;
  DELETE FROM preheat.marks;
  own := pg_current_xact_id();
  -- Rows from the future came with a dump of another server.
  DELETE FROM preheat.changes WHERE xid >= pg_snapshot_xmax(pg_current_snapshot());
  INSERT INTO preheat.epoch
  VALUES (first_mark.epoch, concat((pg_control_system()).system_identifier, ':', ${RUN}), preheat.log_for(seconds));
  INSERT INTO preheat.marks SELECT first_mark.*;

  -- A writer that is still open may have logged nothing so far, or been prepared before a crash that
  -- emptied the log. A row under its id, which counts once it has ended, stands for whatever it changed.
  WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)
  INSERT INTO preheat.changes
  SELECT DISTINCT (own::text::bigint - age(transactionid))::text::xid8, '${EVERY_TOPIC}', NULL, true FROM locks
  WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND age(transactionid) <> 0 AND virtualtransaction IN (
    SELECT virtualtransaction FROM locks
    WHERE relation IN ('preheat.logging_until'::regclass, 'preheat.changes'::regclass) AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

CREATE OR REPLACE FUNCTION preheat.keep_logging(seconds integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtext('preheat.tidy')) THEN RETURN; END IF;
  UPDATE preheat.epoch SET logging_until = preheat.log_for(seconds)
  WHERE logging_until < date_part('epoch', now()) + seconds * 0.9 AND ${IS_LOGGING};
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
  DELETE FROM preheat.changes WHERE ctid = ANY (ARRAY(${committedBy('expired.snapshot', ROWS_PER_PRUNING)}));
  DELETE FROM preheat.marks WHERE epoch = mark.epoch AND position < expired.position;
END $$;
`;
