import type pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { SetupError } from '../errors.js';
import { Database } from '../stores/database.js';
import { currentLoad } from '../stores/load-context.js';
import { watchPool } from '../stores/watched-pool.js';

const prepared = new WeakSet<DataSource>();

/** The pool that a DataSource keeps for its primary. */
export class TypeOrmDatabase extends Database {
  constructor(readonly dataSource: DataSource) {
    super();
    const { type } = dataSource.options;
    if (type !== 'postgres') {
      throw new SetupError(`PreheatModule works with Postgres only, but the DataSource's type is ${type}.`);
    }
    if (!prepared.has(dataSource)) keepLoadsCurrent(dataSource);
    prepared.add(dataSource);
  }

  get manager(): EntityManager {
    return this.dataSource.manager;
  }

  /** Looked up each time, since a DataSource has no pool until it connects, and a new one if it connects again. */
  get pool(): pg.Pool {
    if (!this.primary) throw new Error('Driver not Connected');
    return watchPool(this.primary);
  }

  override watch(): void {
    if (this.primary) watchPool(this.primary);
  }

  private get primary(): pg.Pool | undefined {
    return (this.dataSource.driver as { master?: pg.Pool }).master;
  }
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
