import type pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { SetupError } from '../errors.js';
import { Database } from '../postgres/database.js';
import { currentLoad } from '../postgres/load-context.js';
import { Watchers } from '../postgres/watched-client.js';
import { watchPool } from '../postgres/watched-pool.js';

type QueryCache = NonNullable<DataSource['queryResultCache']>;

const prepared = new WeakMap<DataSource, Watchers>();
const bypassed = new WeakSet<QueryCache>();

const poolOf = ({ driver }: DataSource) => (driver as { master?: pg.Pool }).master;

/**
 * The pool that a DataSource keeps for its primary.
 *
 * This wraps methods, and never turns a field into a getter. V8 would then keep that object as a hash table,
 * and TypeORM reads the DataSource and its driver so often that every query would be slower.
 */
export class TypeOrmDatabase extends Database {
  constructor(
    readonly dataSource: DataSource,
    private readonly isWatched: boolean,
  ) {
    super();
    const { type } = dataSource.options;
    if (type !== 'postgres') {
      throw new SetupError(`PreheatModule works with Postgres only, but the DataSource's type is ${type}.`);
    }
    if (!isWatched) return;
    this.watchers = prepared.get(dataSource) ?? this.prepare();
    prepared.set(dataSource, this.watchers);
  }

  get manager(): EntityManager {
    return this.dataSource.manager;
  }

  /** Looked up each time, since a DataSource has no pool until it connects, and a new one if it connects again. */
  get pool(): pg.Pool {
    const master = poolOf(this.dataSource);
    if (!master) throw new Error('Driver not Connected');
    // It may have been connecting already when this began to watch.
    if (this.isWatched) watchPool(master, this.watchers);
    return master;
  }

  private prepare(): Watchers {
    const { dataSource } = this;
    const { driver } = dataSource;
    const connect = driver.connect.bind(driver);
    driver.connect = async () => {
      await connect();
      watchPools(dataSource, this.watchers);
    };
    keepLoadsCurrent(dataSource);
    return watchPools(dataSource, new Watchers());
  }
}

function watchPools(dataSource: DataSource, given: Watchers): Watchers {
  const master = poolOf(dataSource);
  const watchers = master ? watchPool(master, given) : given;
  for (const replica of (dataSource.driver as { slaves?: pg.Pool[] }).slaves ?? [])
    watchPool(replica, watchers, true);
  return watchers;
}

/**
 * A replica and TypeORM's query cache can both give old rows, which a load would then vouch for.
 * So during a load, every repository and query builder reads from the primary, and has no query cache.
 */
function keepLoadsCurrent(dataSource: DataSource): void {
  const createQueryRunner = dataSource.createQueryRunner.bind(dataSource);
  dataSource.createQueryRunner = (mode) => {
    if (!currentLoad()) return createQueryRunner(mode);
    if (dataSource.queryResultCache) bypassInLoads(dataSource.queryResultCache);
    return createQueryRunner('master');
  };
}

function bypassInLoads(cache: QueryCache): void {
  if (bypassed.has(cache)) return;
  bypassed.add(cache);
  const [read, store] = [cache.getFromCache.bind(cache), cache.storeInCache.bind(cache)];
  cache.getFromCache = async (...args) => (currentLoad() ? undefined : read(...args));
  cache.storeInCache = async (...args) => (currentLoad() ? undefined : store(...args));
}
