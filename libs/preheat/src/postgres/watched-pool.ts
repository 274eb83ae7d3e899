import type pg from 'pg';
import { untraced } from './awaits.js';
import { Checkout, type ClientQuery } from './checkout.js';
import { currentLoad } from './load-context.js';

type ConnectCallback = (error: unknown, client?: pg.PoolClient, release?: pg.PoolClient['release']) => void;

/** Is told of each statement as it is sent. A custom query object may show no SQL. */
export type StatementListener = (client: pg.PoolClient, sql: string | undefined) => void;

const listenersOfPools = new WeakMap<pg.Pool, Set<StatementListener>>();

/**
 * Hands the connections that are taken during a load to that load. Every client built on `pg` ends in
 * `pool.connect`, as `pool.query` does, so this one seam sees them all. Other callers pass straight through.
 * Gives the pool's listeners, which are `listeners` unless it was watched already.
 */
export function watchPool(pool: pg.Pool, listeners = new Set<StatementListener>()): Set<StatementListener> {
  const earlier = listenersOfPools.get(pool);
  if (earlier) return earlier;
  listenersOfPools.set(pool, listeners);

  const watched = new WeakSet<pg.PoolClient>();
  pool.on('acquire', (client) => {
    if (!watched.has(client)) watched.add(watchClient(client, listeners));
  });

  const connect = pool.connect.bind(pool) as (callback?: ConnectCallback) => Promise<pg.PoolClient>;
  pool.connect = ((callback?: ConnectCallback) => {
    const load = currentLoad();
    if (!load) return connect(callback);
    const checkedOut = untraced(() => Checkout.open(load, pool));
    if (!callback) return checkedOut;
    // pg would call back in the context of whoever released the connection. `then` keeps the caller's.
    checkedOut.then(
      (client) => callback(undefined, client, (error) => client.release(error)),
      (error: unknown) => callback(error, undefined, () => {}),
    );
    return undefined;
  }) as pg.Pool['connect'];
  return listeners;
}

/** As `pool.connect`, for a caller that releases the connection after one statement. */
export function connectBriefly(pool: pg.Pool): Promise<pg.PoolClient> {
  const load = currentLoad();
  return load && listenersOfPools.has(pool)
    ? untraced(() => Checkout.open(load, pool, true))
    : pool.connect();
}

/**
 * The pool stops listening for a connection's errors as it hands it over, and a caller that awaits it listens a
 * moment later. Postgres's notice of a shutdown can fall in between, and would end the process. The caller's next
 * query reports the loss, and the pool then drops the connection.
 */
export function surviveErrors(client: pg.PoolClient): void {
  client.on('error', () => {});
}

/** For good, so that the client keeps its shape. */
function watchClient(client: pg.PoolClient, listeners: ReadonlySet<StatementListener>): pg.PoolClient {
  const plain = (client.query as ClientQuery).bind(client);
  const send: ClientQuery = (config, values, callback) => {
    for (const listener of listeners) listener(client, typeof config === 'string' ? config : config?.text);
    return plain(config, values, callback);
  };
  const query: ClientQuery = (config, values, callback) => {
    const checkout = Checkout.of(client);
    return checkout ? checkout.query(send, config, values, callback) : send(config, values, callback);
  };
  client.query = query as pg.PoolClient['query'];
  surviveErrors(client);
  return client;
}
