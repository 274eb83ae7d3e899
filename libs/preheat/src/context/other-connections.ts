import pg from 'pg';
import { Checkout } from '../postgres/checkout.js';
import { currentLoad } from '../postgres/load-context.js';
import type { Load } from '../postgres/load.js';

type Method = (this: object, ...args: unknown[]) => unknown;

const watched = new WeakSet<object>();
const strayed = new WeakSet<Load>();

/** Whether the load has used a connection that it did not take from the watched pool. */
export const usedOtherConnection = (load: Load | undefined) => load !== undefined && strayed.has(load);

/**
 * Notices a load's queries on any other pool or client, such as a replica's. The application never
 * tells us of those, so they can be seen only on pg's own classes. It may have its own copy of pg.
 */
export function watchOtherConnections(pool: pg.Pool): void {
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
    if (load && Checkout.of(this)?.load !== load) strayed.add(load);
    return original.apply(this, args);
  };
  Object.defineProperty(prototype, name, { value: method, writable: true, configurable: true });
}
