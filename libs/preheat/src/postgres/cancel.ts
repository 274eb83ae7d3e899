import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { clientClassOf, isNative, optionsOf } from './driver.js';

/** The parts of pg's protocol connection that its types leave out. */
interface CancelConnection extends pg.Connection {
  connect(portOrPath: number | string, host?: string): void;
  requestSsl(): void;
  cancel(processId: number, secretKey: number): void;
}

type JavaScriptClient = pg.Client & { processID: number; secretKey: number; sslNegotiation?: string };

const tags = new WeakMap<object, string>();
const ignore = () => {};

/**
 * A comment for the start of a client's statements, by which they can be found. Only pg-native's need one: its own
 * cancel blocks the event loop until Postgres answers, and it does not give away the key to ask with.
 */
export function cancelTagOf(client: object): string {
  if (!isNative(client)) return '';
  if (!tags.has(client)) tags.set(client, `/*${randomUUID()}*/`);
  return tags.get(client) as string;
}

/** Asks Postgres to stop the statement that runs on a client, by the road that the client took. Never fails. */
export function cancelStatement(client: pg.PoolClient, pool: pg.Pool, patience: number): void {
  const cancelling = isNative(client)
    ? cancelByTag(cancelTagOf(client), pool, patience)
    : sendCancelRequest(client as pg.PoolClient & JavaScriptClient, pool, patience);
  cancelling.catch(ignore);
}

async function sendCancelRequest(client: JavaScriptClient, pool: pg.Pool, patience: number): Promise<void> {
  const { host, port, processID, secretKey, ssl, sslNegotiation } = client;
  const config = { stream: pool.options.stream, ssl, sslNegotiation };
  const connection = new pg.Connection(config) as CancelConnection;
  const hangUp = () => connection.stream.destroy();
  connection.on('error', hangUp);
  if (ssl && sslNegotiation !== 'direct') connection.once('connect', () => connection.requestSsl());
  connection.once(ssl ? 'sslconnect' : 'connect', () => connection.cancel(processID, secretKey));
  setTimeout(hangUp, patience).unref();
  if (host.startsWith('/')) connection.connect(`${host}/.s.PGSQL.${port}`);
  else connection.connect(port, host);
}

async function cancelByTag(tag: string, pool: pg.Pool, patience: number): Promise<void> {
  const Client = clientClassOf(pool);
  const canceller = new Client({ ...optionsOf(pool), query_timeout: patience });
  canceller.on('error', ignore);
  await canceller.connect();
  try {
    // A pooler that balances reads gives a transaction of several statements to the primary.
    await canceller.query(`BEGIN; SELECT pg_cancel_backend(pid) FROM pg_stat_activity
      WHERE state = 'active' AND pid <> pg_backend_pid() AND strpos(query, '${tag}') > 0; COMMIT`);
  } finally {
    await canceller.end();
  }
}
