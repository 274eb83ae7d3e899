import bytes from 'bytes';
import { INSTALLED } from '../../freshness/postgres-change-log.js';
import type { Postgres } from '../../postgres/postgres.js';
import { type Finding, findingsOf } from './finding.js';

const TIMEOUT = 10_000;
const CROWDED_SHARE = 0.9;
/** Counting stops here, and a log that nobody prunes is a fault from here on. */
const MANY_ROWS = 100_000;
const LARGE_LOG = 1024 ** 3;
const PRUNING_GRACE = 60_000;

export async function checkConnection(postgres: Postgres): Promise<Finding[]> {
  const { ok, warning, fault } = findingsOf('postgres');
  const [server] = await postgres.query<{ version: string; isStandby: boolean; used: number; most: number }>(
    `SELECT split_part(current_setting('server_version'), ' ', 1) AS version, pg_is_in_recovery() AS "isStandby",
       (SELECT sum(numbackends)::int FROM pg_stat_database) AS used, current_setting('max_connections')::int AS most`,
    [],
    TIMEOUT,
  );
  if (!server || server.isStandby)
    return [fault('Postgres is a standby, which may lag by any amount.', 'Connect to the primary.')];
  const summary = `Postgres ${server.version} answers, with ${server.used} of ${server.most} connections in use.`;
  const isCrowded = server.used > 1 && server.used >= server.most * CROWDED_SHARE;
  return [isCrowded ? warning(summary, 'Use smaller pools, or put PgBouncer in front.') : ok(summary)];
}

export async function hasChangeLog(postgres: Postgres): Promise<boolean> {
  return (await postgres.query(`SELECT WHERE ${INSTALLED}`)).length > 0;
}

/** Pruning leaves at most one mark past retention. With more, or with no recent mark, no instance is pruning. */
export async function checkLog(postgres: Postgres, retention: number): Promise<Finding[]> {
  const { ok, warning, fault } = findingsOf('log');
  const [log = { rows: 0, size: 0, isNeglected: false }] = await postgres.query<{
    rows: number;
    size: number;
    isNeglected: boolean;
  }>(
    `SELECT (SELECT count(*)::int FROM (SELECT FROM preheat.changes LIMIT $1) counted) AS rows,
       pg_total_relation_size('preheat.changes')::float8 AS size,
       count(*) FILTER (WHERE is_old) > 1 OR every(is_old) IS NOT FALSE AS "isNeglected"
     FROM (SELECT taken_at < now() - $2::interval AS is_old FROM preheat.marks) marks`,
    [MANY_ROWS, `${Math.round(retention + PRUNING_GRACE)} ms`],
    TIMEOUT,
  );
  const hasMany = log.rows === MANY_ROWS;
  const summary = `The change log has ${hasMany ? 'at least ' : ''}${log.rows} rows in ${bytes(log.size)}`;
  if (hasMany && log.isNeglected) {
    return [
      fault(
        `${summary}, and nothing prunes it.`,
        'Start an instance, or see why its job "log pruning" fails. If the caches are retired, revert their migration.',
      ),
    ];
  }
  if (log.size < LARGE_LOG) return [ok(`${summary}.`)];
  return [
    warning(`${summary}.`, 'End any transaction that has been open for hours, then VACUUM preheat.changes.'),
  ];
}
