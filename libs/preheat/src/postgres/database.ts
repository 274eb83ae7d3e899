import type pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { SetupError } from '../errors.js';
import { Watchers } from './watched-client.js';
import { watchPool } from './watched-pool.js';

/** The application's connections that the caches use, which need not be its default ones. */
export abstract class Database {
  /** Absent when the application gave a pool. */
  abstract readonly dataSource: DataSource | undefined;
  abstract readonly pool: pg.Pool;
  /** What loaders query through. It takes a connection for each query. */
  abstract readonly manager: EntityManager;
  /** They hear every statement on the pool, and on any that replaces it. */
  watchers = new Watchers();
}

/** For plain `pg`, and for the clients that are built on it. */
export class PoolDatabase extends Database {
  readonly dataSource = undefined;
  readonly manager = NO_MANAGER;

  constructor(
    readonly pool: pg.Pool,
    isWatched: boolean,
  ) {
    super();
    if (isWatched) this.watchers = watchPool(pool);
  }
}

export const NO_MANAGER = new Proxy({} as EntityManager, {
  get(_, method) {
    throw new SetupError(
      `A loader used manager.${String(method)}, but PreheatModule was given a pool, and no TypeORM DataSource. ` +
        "Use the context's `query`, or inject your own client.",
    );
  },
});
