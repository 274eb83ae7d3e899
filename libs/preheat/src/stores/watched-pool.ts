import type pg from 'pg';
import { untraced } from './awaits.js';
import { Checkout } from './checkout.js';
import { currentLoad } from './load-context.js';

type ConnectCallback = (error: unknown, client?: pg.PoolClient, release?: pg.PoolClient['release']) => void;

const watched = new WeakSet<pg.Pool>();

/**
 * Hands the connections that are taken during a load to that load. Every client built on `pg` ends in
 * `pool.connect`, as `pool.query` does, so this one seam sees them all. Other callers pass straight through.
 */
export function watchPool(pool: pg.Pool): pg.Pool {
  if (watched.has(pool)) return pool;
  watched.add(pool);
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
  return pool;
}
