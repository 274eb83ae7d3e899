import { afterEach, jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import type pg from 'pg';
import { DataSource } from 'typeorm';
import {
  Cache,
  Cached,
  type CacheOptions,
  Freshness,
  type LoadContext,
  PreheatAdmin,
  PreheatHealthIndicator,
  PreheatModule,
  type PreheatOptions,
  preheatSql,
  type QueryContext,
  Readiness,
  Schedule,
} from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import type { Entry } from '../../../libs/preheat/src/cache/entry.js';
import type { ReadPath } from '../../../libs/preheat/src/cache/read-path.js';
import { CacheRegistry } from '../../../libs/preheat/src/nest/cache-registry.js';
import { createDatabase, patiently, type TestDatabase } from '../../support/index.js';
import { Item, Maker, Part } from './entities.js';

export interface ItemView {
  price: number;
  maker: string | null;
  parts: number;
}

/** Items with their maker and parts. It records its loads, and a test can step into one. */
export abstract class ItemCache extends Cache<number, ItemView> {
  readonly loads: number[][] = [];
  /** Runs after a load has read its rows and before it returns them. */
  duringLoad: ((ids: readonly number[], context: LoadContext<number>) => unknown) | undefined;

  override async load(ids: readonly number[], context: LoadContext<number>) {
    this.loads.push([...ids]);
    const rows = await context.manager.query<(ItemView & { id: number; makerId: number | null })[]>(
      `SELECT id, price, "makerId", (SELECT name FROM makers WHERE id = "makerId") AS maker,
         (SELECT count(*)::int FROM parts WHERE "itemId" = items.id) AS parts
       FROM items WHERE id = ANY($1) AND listed`,
      [ids],
    );
    for (const { id, makerId } of rows) context.dependsOn(id, Maker, makerId);
    await this.duringLoad?.(ids, context);
    return new Map(rows.map(({ id, price, maker, parts }) => [id, { price, maker, parts }]));
  }

  override async hotKeys(limit: number, { manager }: QueryContext) {
    const rows = await manager.query<Item[]>('SELECT id FROM items ORDER BY views DESC, id LIMIT $1', [
      limit,
    ]);
    return rows.map(({ id }) => id);
  }

  override async versions(ids: readonly number[], { manager }: QueryContext) {
    const sql = 'SELECT id, xmin::text AS version FROM items WHERE id = ANY($1) AND listed';
    const rows = await manager.query<{ id: number; version: string }[]>(sql, [ids]);
    return new Map(rows.map(({ id, version }) => [id, version]));
  }

  /** Holds the next load back, after it has read its rows, until `release` is called. */
  holdNextLoad() {
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    const hasRead = new Promise<void>((resolve) => {
      this.duringLoad = () => {
        this.duringLoad = undefined;
        resolve();
        return released;
      };
    });
    return { hasRead, release };
  }
}

export function itemCache(options: Partial<CacheOptions> = {}) {
  @Cached({
    name: 'item',
    watch: [
      { entity: Item, ignore: ['views'], visible: { listed: true } },
      { entity: Part, by: 'itemId' },
    ],
    joins: [Maker],
    ...options,
  })
  class Items extends ItemCache {}
  return Items;
}

const cleanUps: (() => Promise<unknown>)[] = [];
export const cleanUpLater = (cleanUp: () => Promise<unknown>) => void cleanUps.push(cleanUp);
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

export interface FleetOptions {
  /** How many items there are, with ids from 1. */
  items?: number;
  entities?: (new () => object)[];
  database?: TestDatabase;
  /** Runs after the tables are made and before the triggers are. */
  sql?: string;
  isInstalled?: boolean;
  /** Time flows by itself, for tests of pacing and deadlines. */
  realTime?: boolean;
  preheat?: PreheatOptions;
}

/** One database, and a way to start instances of the library on it that share one clock. */
export async function fleetOf<C extends object>(type: new () => C, options: FleetOptions = {}) {
  const { items = 3, entities = [Item, Maker, Part], sql, isInstalled = true, realTime } = options;
  const database = options.database ?? (await createDatabase());
  if (!options.database) cleanUpLater(() => database.drop());
  const connect = (url = database.url) =>
    new DataSource({ type: 'postgres', url, entities, installExtensions: false }).initialize();

  const setUp = await connect();
  try {
    await setUp.synchronize();
    if (!options.entities) await setUp.query('INSERT INTO items (id) SELECT generate_series(1, $1)', [items]);
    if (sql) await setUp.query(sql);
    if (isInstalled) await setUp.query(preheatSql(setUp, [type]).up);
  } finally {
    await setUp.destroy();
  }

  const clock = new ManualClock();
  const logs: string[] = [];
  const start = async ({
    url,
    as = type,
    waitUntilReady = true,
    prepare,
    ...preheat
  }: InstanceOptions<C> = {}) => {
    const dataSource = await connect(url);
    cleanUpLater(() => dataSource.destroy());
    const given = { dataSource, ...options.preheat, ...preheat };
    const imports = [PreheatModule.forRoot(realTime ? patiently(given) : { clock, ...given })];
    const app = await Test.createTestingModule({ imports, providers: [as] }).compile();
    const record = (message: unknown) => void logs.push(String(message));
    app.useLogger({ log: record, warn: record, error: record });
    const cache = app.get(as);
    prepare?.(cache);
    const scheduled = jest.spyOn(app.get(Schedule), 'every').mock.calls;
    await app.init();
    cleanUpLater(() => app.close());
    if (waitUntilReady) await app.get(Readiness).whenReady;
    const [path] = app.get(CacheRegistry).paths;
    return {
      app,
      cache,
      path: path!,
      dataSource,
      health: () => app.get(PreheatHealthIndicator).check().preheat,
      status: () => app.get(PreheatAdmin).status(),
      catchUp: () => app.get(Freshness).catchUp(),
      /** Runs a periodic job now, by the name that logs and the `SchedulerRegistry` give it. */
      runJob: async (name: string) => {
        const job = scheduled.find(([listed]) => listed === name)?.[2];
        if (!job) throw new Error(`No job is named "${name}".`);
        await job(new AbortController().signal);
      },
    };
  };

  /** Commits SQL as another system would, and lets the freshness bound pass. */
  const commit = async (statement: string) => {
    await database.query(statement);
    clock.advance('101ms');
  };
  return { database, clock, logs, start, commit };
}

interface InstanceOptions<C> extends PreheatOptions {
  url?: string;
  /** Another release of the cache. */
  as?: new () => C;
  prepare?: (cache: C) => void;
  waitUntilReady?: boolean;
}

export const inRedis = async (path: ReadPath, id: string) =>
  (await path.redis.read([id], 'live'))[0] as Entry;

export async function triggerOn(database: TestDatabase, table: string): Promise<string> {
  const sql = `SELECT tgname FROM pg_trigger WHERE tgrelid = $1::regclass AND tgname LIKE 'preheat%' ORDER BY 1`;
  return (await database.query<{ tgname: string }>(sql, [table]))[0]!.tgname;
}

export const poolOf = ({ driver }: DataSource) => Reflect.get(driver, 'master') as pg.Pool;

export const range = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, at) => from + at);
