import { afterAll, beforeAll } from '@jest/globals';
import { Injectable, type Provider } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import pg from 'pg';
import {
  CachedMethod,
  Freshness,
  PreheatAdmin,
  PreheatModule,
  type PreheatOptions,
  Readiness,
  Savings,
} from 'nestjs-preheat';
import { expectNoStatements } from 'nestjs-preheat/testing';
import { createDatabase, eventually, patiently, type TestDatabase } from '../../support/index.js';

/** A caller has its result before that is kept. */
export const untilKept = () => expectNoStatements(() => {});

/** Runs the work until the cache has all that it reads, and gives what the cache then answers. */
export const cached = <T>(work: () => PromiseLike<T>) =>
  eventually(() => expectNoStatements(work).then((value) => [value] as const)).then(([value]) => value);

/** Caches any SQL, which is simply one of its arguments. */
@Injectable()
export class AnySql {
  runs = 0;

  constructor(private readonly pool: pg.Pool) {}

  @CachedMethod({ ttl: '10m', functions: { name_of: ['authors'], signature: ['authors'] } })
  async rows(sql: string, values: unknown[] = []) {
    this.runs++;
    return [await this.pool.query(sql, values)].flat().at(-1)!.rows;
  }
}

/** A database and the applications on it, which a whole file shares. */
export function methodApps(tables: string) {
  let database: TestDatabase;
  const closers: (() => Promise<unknown>)[] = [];
  const apps = new Set<TestingModule>();
  const warnings: string[] = [];

  beforeAll(async () => {
    database = await createDatabase();
    await database.query(tables);
  });
  afterAll(async () => {
    for (const app of apps) await app.close();
    for (const close of closers.reverse()) await close();
    await database.drop();
  });

  const newPool = (config: pg.PoolConfig = {}) => {
    const pool = new pg.Pool({ connectionString: database.url, ...config });
    pool.on('error', () => {});
    closers.push(() => pool.end());
    return pool;
  };

  const start = async (providers: Provider[], options: PreheatOptions = {}) => {
    const pool = options.pool ?? (options.dataSource ? undefined : newPool());
    const given = { install: true, ...options, pool };
    const app = await Test.createTestingModule({
      imports: [PreheatModule.forRoot(options.clock ? given : patiently(given))],
      providers: [...providers, { provide: pg.Pool, useValue: pool ?? null }],
    }).compile();
    const warn = (message: unknown) => void warnings.push(String(message));
    app.useLogger({ log: () => {}, warn, error: warn });
    await app.init();
    apps.add(app);
    await app.get(Readiness).whenReady;
    return {
      pool: pool!,
      get: app.get.bind(app) as <T>(type: new (...args: never[]) => T) => T,
      resolve: <T>(type: new (...args: never[]) => T) => app.resolve(type),
      /** Of a cached method. */
      usage: (method: string) =>
        app
          .get(Savings)
          .report()
          .methods.find(({ name }) => name === method)!,
      /** What the entry depends on, as in `articles.slug: tea`. */
      async dependencies(cache: string, key: unknown) {
        await untilKept();
        const { memory } = await app.get(PreheatAdmin).explain(cache, key);
        return memory.entry?.dependsOn
          .map((text) => text.replace('public.', '').replace(': any row', ''))
          .map((text) =>
            text.replace(
              /: where (\w+) is (.*)/,
              (_, column, values) => `.${column}: ${values.split(', ').sort().join()}`,
            ),
          )
          .sort();
      },
      close: () => apps.delete(app) && app.close(),
    };
  };

  return {
    start,
    newPool,
    warnings,
    database: () => database,
    closeLater: (close: () => Promise<unknown>) => void closers.push(close),
    /** Commits as another system would, and waits until every application has heard of it. */
    commit: async (sql: string, values?: unknown[]) => {
      if (apps.size > 0) await untilKept();
      await database.query(sql, values);
      await Promise.all([...apps].map((app) => app.get(Freshness).catchUp()));
    },
  };
}

export type App = Awaited<ReturnType<ReturnType<typeof methodApps>['start']>>;
