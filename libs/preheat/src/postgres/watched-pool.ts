import { channel } from 'node:diagnostics_channel';
import type pg from 'pg';
import { connectInScope, outsideScopes } from './call-scope.js';
import { Checkout } from './checkout.js';
import { currentLoad } from './load-context.js';
import { WatchedClient, Watchers } from './watched-client.js';

type ConnectCallback = (error: unknown, client?: pg.PoolClient, release?: pg.PoolClient['release']) => void;

/** Tells of each new connection that `preheatHook` is given, in the context that opened it. */
export const HOOKED_CONNECTIONS = channel(Symbol('hooked connections'));

const watchersOfPools = new WeakMap<pg.Pool, Watchers>();

/**
 * Watches each of a pool's connections, and hands those that are taken during a load to that load. Every client
 * built on `pg` ends in `pool.connect`, as `pool.query` does, so this one seam sees them all.
 * Gives the pool's watchers, which are `watchers` unless it was watched already.
 */
export function watchPool(pool: pg.Pool, watchers = new Watchers(), isReplica = false): Watchers {
  const earlier = watchersOfPools.get(pool);
  if (earlier) return earlier;
  watchersOfPools.set(pool, watchers);

  const watched = new WeakSet<pg.PoolClient>();
  pool.prependListener('acquire', (client: pg.PoolClient) => {
    if (watched.has(client)) return;
    watched.add(client);
    WatchedClient.watch(client, watchers, isReplica);
    surviveErrors(client);
  });

  // The pool also opens connections for other callers, as one is released. To a method, that is no call to another service.
  const opener = pool as pg.Pool & { newClient(request: unknown): void };
  const newClient = opener.newClient.bind(pool);
  opener.newClient = (request) => outsideScopes(() => newClient(request));

  const connect = pool.connect.bind(pool) as (callback?: ConnectCallback) => Promise<pg.PoolClient>;
  pool.connect = ((callback?: ConnectCallback) => {
    const load = isReplica ? undefined : currentLoad();
    if (!load) return watchers.cache ? connectInScope(connect, callback) : connect(callback);
    const checkedOut = Checkout.open(load, pool);
    if (!callback) return checkedOut;
    // pg would call back in the context of whoever released the connection. `then` keeps the caller's.
    checkedOut.then(
      (client) => callback(undefined, client, (error) => client.release(error)),
      (error: unknown) => callback(error, undefined, () => {}),
    );
    return undefined;
  }) as pg.Pool['connect'];
  return watchers;
}

/**
 * For Knex and Sequelize, which pool their own connections. It makes each new one count as one of `pool`,
 * which is the pool that `PreheatModule` has, and must lead to the same database.
 *
 *     knex({ pool: { afterCreate: preheatHook(pool) } })
 *     new Sequelize(url, { hooks: { afterConnect: preheatHook(pool) } })
 */
export function preheatHook(pool: pg.Pool): (connection: unknown, done?: unknown) => void {
  const watchers = watchPool(pool);
  return (connection, done) => {
    WatchedClient.watch(connection as pg.Client, watchers);
    HOOKED_CONNECTIONS.publish(undefined);
    if (typeof done === 'function') (done as (error: null, connection: unknown) => void)(null, connection);
  };
}

/** As `pool.connect`, for a caller that releases the connection after one statement. */
export function connectBriefly(pool: pg.Pool): Promise<pg.PoolClient> {
  const load = currentLoad();
  return load && watchersOfPools.has(pool) ? Checkout.open(load, pool, true) : pool.connect();
}

/**
 * The pool stops listening for a connection's errors as it hands it over, and a caller that awaits it listens a
 * moment later. Postgres's notice of a shutdown can fall in between, and would end the process. The caller's next
 * query reports the loss, and the pool then drops the connection.
 */
export function surviveErrors(client: pg.PoolClient): void {
  client.on('error', () => {});
}
