import { createHash } from 'node:crypto';
import type { Socket } from 'node:net';
import type pg from 'pg';
import { UnavailableError } from '../errors.js';
import { cancelTagOf } from './cancel.js';
import { isFromStandby } from './outage.js';
import { ownQuery } from './own-types.js';
import { mapReads } from './reads.js';

/*
 * Pgpool-II and pgcat choose a server for each statement, so no check of a connection covers the next one.
 * Unless a connection is known to end at the primary, each read carries its own check, which fails on a standby.
 */

export const ON_A_STANDBY =
  'Postgres is a standby, which may lag by any amount. Connect the caches and their feed to the primary.';

/** 0 on the primary. On a standby it raises the error that `isFromStandby` knows. */
export const ZERO_ON_PRIMARY =
  'CASE WHEN pg_catalog.pg_is_in_recovery() THEN (pg_catalog.pg_current_wal_lsn() IS NULL)::int ELSE 0 END';
/** Pgpool-II sends what starts with this to the primary. */
const HINT = '/*NO LOAD BALANCE*/';

const WHO_ASKS = `SELECT pg_backend_pid()::text AS pid,
  coalesce(host(inet_client_addr()) || ' ' || inet_client_port(), 'socket ' || current_setting('port')) AS peer`;

const examined = new WeakMap<object, { readonly isDirect: boolean; readonly hasOwnSession: boolean }>();

export const isExamined = (client: pg.ClientBase): boolean => examined.has(client);

/** Whether `examine` found that the connection ends at the primary, with nothing between that could reroute. */
export const isDirect = (client: pg.ClientBase): boolean => examined.get(client)?.isDirect === true;

/** Whether `examine` found that the connection keeps one session, and so what is prepared on it. */
export const hasOwnSession = (client: pg.ClientBase): boolean => examined.get(client)?.hasOwnSession === true;

/** The same rows and fields on the primary. On a standby it fails, even if it has no rows. */
const checked = (read: string) => `SELECT * FROM (${read}\n) AS on_primary OFFSET ${ZERO_ON_PRIMARY}`;

/**
 * Finds out where an idle connection leads, in one round trip. Throws `UnavailableError` if only to a standby.
 * `isOnlySession` is for a database that has one connection, and so no standby and no session to spare.
 */
export async function examine(
  client: pg.ClientBase,
  isOnlySession = false,
  send = client.query.bind(client) as Send,
): Promise<void> {
  const { rows } = await new PrimaryRoute(client).query(send, ownQuery(WHO_ASKS));
  const { pid, peer } = rows[0] as { pid: string; peer: string };
  const { processID, connection, port } = client as pg.Client & { processID?: number };
  // PgBouncer and pgcat make up the process id that they give their clients. Pgpool-II passes the real one on,
  // so only the server's seeing our own socket shows that nothing is between.
  const hasOwnSession = !isOnlySession && pid === String(processID);
  const isDirect = isOnlySession || (hasOwnSession && peer === addressOf(connection.stream as Socket, port));
  examined.set(client, { isDirect, hasOwnSession });
}

const addressOf = ({ localAddress, localPort }: Socket, serverPort: number) =>
  localAddress ? `${localAddress} ${localPort}` : `socket ${serverPort}`;

type Send = (config: pg.QueryConfig | string, values?: unknown[]) => Promise<pg.QueryResult>;

/** Sends any SQL on one examined connection that is not direct, so that only the primary can answer its reads. */
export class PrimaryRoute {
  /** Settles when the statements so far are done. Each waits its turn, so that none falls inside another's retry. */
  busy: Promise<void> | undefined;

  constructor(private readonly client: pg.ClientBase) {}

  query(send: Send, config: pg.QueryConfig, values?: unknown[]): Promise<pg.QueryResult> {
    const text = this.rewrite(config.text);
    // pg allows a name one text, and the application may use this name outside loads.
    const name = config.name && createHash('sha1').update(text).digest('hex');
    const run = () => sendToPrimary(send, { ...config, text, name }, values);
    const result = this.busy ? this.busy.then(run) : run();
    const finish = () => {
      if (this.busy === done) this.busy = undefined;
    };
    const done: Promise<void> = (this.busy = result.then(finish, finish));
    return result;
  }

  /** For a query object, such as pg-cursor's. pg-query-stream's holds one of those. */
  rewriteInPlace(query: { text?: unknown; cursor?: { text?: unknown } }): void {
    const holder = query.cursor ?? query;
    if (typeof holder.text === 'string') holder.text = this.rewrite(holder.text);
  }

  private rewrite(sql: string): string {
    return HINT + cancelTagOf(this.client) + mapReads(sql, checked);
  }
}

async function sendToPrimary(
  send: Send,
  config: pg.QueryConfig,
  values?: unknown[],
): Promise<pg.QueryResult> {
  try {
    return await send(config, values);
  } catch (cause) {
    if (!isFromStandby(cause)) throw cause;
    const refuse = () => Promise.reject(new UnavailableError(ON_A_STANDBY, { cause }));
    // pgcat takes no hint, but gives transactions to the primary. In one that has just failed, this fails too.
    await send('BEGIN').catch(refuse);
    try {
      return await send(config, values);
    } catch (error) {
      if (isFromStandby(error)) return await refuse();
      throw error;
    } finally {
      await send('COMMIT');
    }
  }
}
