import { afterAll, beforeAll } from '@jest/globals';
import type { ModuleMetadata, Type } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { DataSource, type DataSourceOptions } from 'typeorm';
import {
  Cache,
  Cached,
  type CacheOptions,
  Freshness,
  PreheatModule,
  type PreheatOptions,
  preheatSql,
  Readiness,
} from 'nestjs-preheat';
import { createDatabase, patiently, type TestDatabase } from '../../support/index.js';
import { cleanUpLater } from './fleet.js';

export type OrmOptions = Partial<Extract<DataSourceOptions, { type: 'postgres' }>>;

/** A cache with the default loader. */
export function cacheOf<K = unknown, V = Record<string, unknown>>(options: Partial<CacheOptions>) {
  @Cached({ name: 'thing', ...options })
  class ThingCache extends Cache<K, V> {}
  return ThingCache;
}

/** One database for a whole file, emptied for each application, since making one takes longer than most tests. */
export function ownApps() {
  let database: TestDatabase;
  beforeAll(async () => void (database = await createDatabase()));
  afterAll(() => database.drop());

  const connect = async (orm: OrmOptions) => {
    const dataSource = new DataSource({
      type: 'postgres',
      url: database.url,
      installExtensions: false,
      ...orm,
    });
    cleanUpLater(async () => dataSource.isInitialized && dataSource.destroy());
    return dataSource.initialize();
  };

  /** The entities' tables, and nothing else. */
  const tablesOf = async (orm: OrmOptions) => {
    await database.query(`DROP SCHEMA IF EXISTS preheat, public, "Back Office" CASCADE;
      CREATE SCHEMA public; CREATE SCHEMA "Back Office"`);
    return connect({ synchronize: true, ...orm });
  };

  /** The tables, `sql`, the triggers, and one running instance. */
  const appOf = async (
    caches: Type[],
    { sql, ...orm }: OrmOptions & { sql?: string },
    preheat?: PreheatOptions,
  ) => {
    const dataSource = await tablesOf(orm);
    if (sql) await database.query(sql);
    await database.query(preheatSql(dataSource, caches).up);
    const app = await start(caches, { dataSource, ...preheat });
    const commit = async (statement: string, values?: unknown[]) => {
      await database.query(statement, values);
      await app.get(Freshness).catchUp();
    };
    return { app, dataSource, commit };
  };
  return { database: () => database, connect, tablesOf, appOf };
}

export function start(providers: ModuleMetadata['providers'], options: PreheatOptions) {
  return boot({ imports: [PreheatModule.forRoot(patiently(options))], providers });
}

export async function boot(module: ModuleMetadata) {
  const app = await Test.createTestingModule(module).compile();
  app.useLogger(false);
  await app.init();
  cleanUpLater(() => app.close());
  await app.get(Readiness).whenReady;
  return app;
}
