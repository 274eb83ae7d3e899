import type pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { watchPool } from './watched-pool.js';

/** The application's connections that the caches use, which need not be its default ones. */
export class Database {
  /** What loaders query through. It is on the primary, and takes a connection for each query. */
  readonly manager: EntityManager;

  constructor(
    readonly dataSource: DataSource,
    manager = managerOnPrimary(dataSource),
  ) {
    this.manager = manager;
  }

  /** Looked up each time, since a DataSource has no pool until it connects, and a new one if it connects again. */
  get pool(): pg.Pool {
    const { master } = this.dataSource.driver as { master?: pg.Pool };
    if (!master) throw new Error('Driver not Connected');
    return watchPool(master);
  }

  /** From now on, a load's SQL is seen whichever client it goes through. */
  watch(): void {
    if (this.dataSource.isInitialized) void this.pool;
  }
}

/** The DataSource's own manager reads from replicas, and from TypeORM's query cache. */
function managerOnPrimary(dataSource: DataSource): EntityManager {
  const view = Object.create(dataSource, {
    queryResultCache: { value: undefined },
    defaultReplicationModeForReads: { value: () => 'master' },
  }) as DataSource;
  return Object.defineProperty(view, 'manager', { value: view.createEntityManager() }).manager;
}
