import type pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { SetupError } from '../errors.js';
import { Database } from '../stores/database.js';
import { currentLoad } from '../stores/load-context.js';
import { type StatementListener, watchPool } from '../stores/watched-pool.js';

interface Driver {
  master?: pg.Pool;
}

const prepared = new WeakMap<DataSource, Set<StatementListener>>();

/** The pool that a DataSource keeps for its primary. */
export class TypeOrmDatabase extends Database {
  constructor(readonly dataSource: DataSource) {
    super();
    const { type } = dataSource.options;
    if (type !== 'postgres') {
      throw new SetupError(`PreheatModule works with Postgres only, but the DataSource's type is ${type}.`);
    }
    if (!prepared.has(dataSource)) keepLoadsCurrent(dataSource);
    this.listeners = prepared.get(dataSource) ?? watchPools(dataSource.driver as Driver);
    prepared.set(dataSource, this.listeners);
  }

  get manager(): EntityManager {
    return this.dataSource.manager;
  }

  /** Looked up each time, since a DataSource has no pool until it connects, and a new one if it connects again. */
  get pool(): pg.Pool {
    const { master } = this.dataSource.driver as Driver;
    if (!master) throw new Error('Driver not Connected');
    return master;
  }
}

/** Each pool that the driver will ever have, from before its first statement. */
function watchPools(driver: Driver): Set<StatementListener> {
  let { master } = driver;
  const listeners = master ? watchPool(master) : new Set<StatementListener>();
  Object.defineProperty(driver, 'master', {
    get: () => master,
    set: (pool: pg.Pool | undefined) => {
      if (pool) watchPool(pool, listeners);
      master = pool;
    },
  });
  return listeners;
}

/**
 * A replica and TypeORM's query cache can both give old rows, which a load would then vouch for.
 * So during a load, every repository and query builder reads from the primary, and has no query cache.
 */
function keepLoadsCurrent(dataSource: DataSource): void {
  const createQueryRunner = dataSource.createQueryRunner.bind(dataSource);
  dataSource.createQueryRunner = (mode) => createQueryRunner(currentLoad() ? 'master' : mode);

  let { queryResultCache } = dataSource;
  Object.defineProperty(dataSource, 'queryResultCache', {
    get: () => (queryResultCache && currentLoad() ? undefined : queryResultCache),
    set: (replacement: DataSource['queryResultCache']) => {
      queryResultCache = replacement;
    },
  });
}
