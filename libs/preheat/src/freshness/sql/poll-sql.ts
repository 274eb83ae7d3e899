import { IS_CURRENT } from './change-log-sql.js';

/** More rows than this in one poll would hold hits up, and are read as a backlog. */
const MOST_ROWS_IN_A_POLL = 10_000;

const SERVER_START = `floor(date_part('epoch', pg_postmaster_start_time()) * 1000)`;

/**
 * What a poll runs. Functions keep their plans behind any pooler, which a prepared statement does not.
 * They are STABLE, so that all of a statement reads one snapshot and takes no transaction id.
 */
export const POLL_SQL = `
-- The present snapshot, then a space and the changes if any transaction has ended. Null if the log cannot tell them.
-- Exact reads run it for nearly every request, and Postgres sets up each expression anew, so it has few.
CREATE OR REPLACE FUNCTION preheat.poll(known_epoch bigint, known_start bigint, known_position bigint, earlier text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF pg_is_in_recovery() THEN RETURN NULL; END IF;
  RETURN (
    SELECT CASE WHEN pg_current_snapshot()::text = earlier THEN earlier
      ELSE concat(pg_current_snapshot(), ' ', preheat.changes_between(earlier::pg_snapshot, pg_current_snapshot(), ${MOST_ROWS_IN_A_POLL})) END
    FROM preheat.marks WHERE epoch = known_epoch AND position <= known_position AND ${SERVER_START} = known_start LIMIT 1
  );
END $$;

-- The epoch is null if it has ended.
CREATE OR REPLACE FUNCTION preheat.status() RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF pg_is_in_recovery() THEN RETURN '{"isStandby": true}'; END IF;
  RETURN json_build_object('snapshot', pg_current_snapshot(), 'serverStart', ${SERVER_START}::bigint,
    'time', date_part('epoch', clock_timestamp()) * 1000,
    'epoch', (SELECT id FROM preheat.epoch WHERE ${IS_CURRENT} AND EXISTS (SELECT FROM preheat.marks WHERE marks.epoch = id)));
END $$;
`;
