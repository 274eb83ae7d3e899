import pg from 'pg';
import { Checkout } from '../postgres/checkout.js';
import { currentLoad } from '../postgres/load-context.js';

type Method = (this: object, ...args: unknown[]) => unknown;

const watched = new WeakSet<object>();

/**
 * Notices a load's queries on any other pool or client, such as a replica's. The application never
 * tells us of those, so they can be seen only on pg's own classes. It may have its own copy of pg.
 */
export function watchOtherConnections(pool: pg.Pool): void {
  if (watched.has(pool)) return;
  watched.add(pool);
  const { Client } = pool as { Client?: typeof pg.Client };
  // The watched pool takes a load's connections outside the load, so it never comes here within one.
  for (const prototype of [pg.Pool.prototype, Object.getPrototypeOf(pool) as object])
    watch(prototype, 'connect');
  for (const { prototype } of [pg.Client, Client ?? pg.Client]) watch(prototype, 'query');
}

function watch(prototype: object, name: string): void {
  if (watched.has(prototype)) return;
  watched.add(prototype);
  const original = Reflect.get(prototype, name) as Method;
  const method: Method = function (...args) {
    const load = currentLoad();
    if (load && Checkout.of(this)?.load !== load) load.hasUsedOtherConnection = true;
    return original.apply(this, args);
  };
  Object.defineProperty(prototype, name, { value: method, writable: true, configurable: true });
}
