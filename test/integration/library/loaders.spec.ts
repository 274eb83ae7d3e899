import { describe, expect, it, jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { once } from 'node:events';
import {
  Bulkhead,
  Cache,
  Cached,
  type LoadContext,
  PreheatAdmin,
  PreheatHealthIndicator,
  PreheatModule,
  UnavailableError,
} from 'nestjs-preheat';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { createDatabase, eventually, freePort } from '../../support/index.js';
import { cleanUpLater, poolOf, range } from './fleet.js';
import { lockTable } from './lock-table.js';

type Work = (id: number, context: LoadContext<number>) => Promise<unknown>;

/** Caches with one key to a load, each of which does what the test gives it. */
async function cachesOf<Name extends string>(loaders: Record<Name, Work>, options = {}) {
  const database = await createDatabase();
  cleanUpLater(() => database.drop());
  await database.query('CREATE TABLE slow ()');
  const dataSource = await new DataSource({ type: 'postgres', url: database.url }).initialize();
  cleanUpLater(() => dataSource.destroy());
  const types = Object.entries<Work>(loaders).map(([name, work]) => {
    @Cached({ name, key: 'integer', policy: 'ttl', batchSize: 1 })
    class Some extends Cache<number, unknown> {
      override async load([id]: readonly number[], context: LoadContext<number>) {
        return new Map([[id!, await work(id!, context)]]);
      }
    }
    return [name, Some] as const;
  });
  const app = await Test.createTestingModule({
    imports: [PreheatModule.forRoot({ dataSource, database: { timeout: '30s', ...options } })],
    providers: types.map(([, type]) => type),
  }).compile();
  app.useLogger(false);
  await app.init();
  cleanUpLater(() => app.close());
  const caches = Object.fromEntries(types.map(([name, type]) => [name, app.get(type)]));
  return {
    ...(caches as Record<Name, Cache<number, unknown>>),
    app,
    database,
    dataSource,
    bulkhead: app.get(Bulkhead),
  };
}

const echo: Work = async (id, { query }) => (await query('SELECT $1::int AS id', [id]))[0]?.id;

function signal() {
  let give!: () => void;
  return { given: new Promise<void>((resolve) => (give = resolve)), give };
}

describe('a loader', () => {
  it.each([
    ['after a query', (read, context) => echo(0, context).then(read)],
    [
      'inside a transaction',
      (read, { manager }) => manager.transaction((inside) => inside.query('SELECT').then(read)),
    ],
  ])('can read another cache %s, even with one place in the bulkhead', async (_, around) => {
    const caches = await cachesOf(
      { users: echo, posts: (id, context) => around(() => caches.users.getMany([id, id + 100]), context) },
      { concurrency: 1 },
    );

    const posts = await Promise.all(range(1, 5).map((id) => caches.posts.get(id)));

    expect(posts).toEqual(range(1, 5).map((id) => [id, id + 100]));
    expect(caches.bulkhead.counts.peakInFlight).toBe(1);
  });

  it('that calls a stopped API fails alone, behind a breaker of its own', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    let calls = 0;
    const { rates, users, app } = await cachesOf({ rates: () => (calls++, fetch(url)), users: echo });

    for (const id of range(1, 20)) {
      await expect(rates.get(id)).rejects.toThrow(UnavailableError);
      expect(await users.get(id)).toBe(id);
    }

    expect(calls).toBeLessThan(20);
    expect(app.get(PreheatHealthIndicator).reasons()).toEqual([
      "A cache's loads keep failing or timing out.",
    ]);
  });

  it('that waits for a slow API holds no place', async () => {
    let answer!: (value: unknown) => void;
    const answered = new Promise((resolve) => (answer = resolve));
    const { rates, users, bulkhead } = await cachesOf(
      { rates: () => answered, users: echo },
      { concurrency: 1 },
    );
    const waiting = rates.getMany(range(1, 10));

    expect(await users.get(1)).toBe(1);
    expect(bulkhead.inFlight).toBe(0);

    answer('late');
    expect(await waiting).toEqual(range(1, 10).map(() => 'late'));
  });

  it('with slow queries leaves a place for the other caches, through whichever client it queries', async () => {
    const caches = await cachesOf({
      reports: () => caches.dataSource.query('SELECT FROM slow'),
      users: echo,
    });
    const lock = await lockTable(caches.database, 'slow');
    const waiting = caches.reports.getMany(range(1, 10));
    await eventually(async () => (await lock.waiters()) === 3);

    expect(await caches.users.get(1)).toBe(1);
    expect(await lock.waiters()).toBe(3);

    await lock.release();
    expect(await waiting).toHaveLength(10);
  });

  it('can end its transaction while the loads with a place all wait for its connection', async () => {
    const answer = signal();
    const work: Work = (id, { manager }) => manager.transaction(() => answer.given.then(() => id));
    const { a, b, c, dataSource, bulkhead } = await cachesOf({ a: work, b: work, c: work });
    const pool = poolOf(dataSource);
    const reading = [a.getMany(range(1, 4)), b.getMany(range(1, 4)), c.getMany([1, 2])];
    await eventually(() => pool.totalCount === 10 && pool.idleCount === 0 && bulkhead.inFlight === 0);
    const others = range(1, 4).map(() => bulkhead.source('other'));
    const waiting = others.map((source) => bulkhead.run('live', ({ query }) => query('SELECT'), { source }));
    await eventually(() => pool.waitingCount === 4);

    answer.give();

    expect((await Promise.all([...reading, ...waiting])).flat()).toHaveLength(14);
  });

  it('that reads its own cache recovers after its breaker has opened', async () => {
    let isDown = true;
    const caches = await cachesOf({
      depths: async (id) => {
        if (isDown) throw new UnavailableError('The API is down.');
        return id === 0 ? 0 : Number(await caches.depths.get(id - 1)) + 1;
      },
    });
    for (const id of range(1, 5)) await expect(caches.depths.get(id)).rejects.toThrow('The API is down.');
    expect(caches.bulkhead.failingSources).toEqual(['depths']);

    isDown = false;

    expect(await eventually(() => caches.depths.get(3))).toBe(3);
  });

  it('that loses a deadlock is unavailable, like one that loses Postgres', async () => {
    const { users } = await cachesOf({
      users: (_, { query }) => query('DO $$ BEGIN RAISE deadlock_detected; END $$'),
    });

    await expect(users.get(1)).rejects.toThrow(UnavailableError);
  });

  it('that waits in vain for the application’s pool does not take Postgres for gone', async () => {
    const { users, app, dataSource } = await cachesOf({ users: echo }, { timeout: '200ms' });
    const runners = range(1, 10).map(() => dataSource.createQueryRunner());
    await Promise.all(runners.map((runner) => runner.connect()));
    cleanUpLater(() => Promise.all(runners.map((runner) => runner.release())));

    for (const id of range(1, 5)) await expect(users.get(id)).rejects.toThrow(UnavailableError);

    expect((await app.get(PreheatAdmin).status()).breakers.postgres).toBe(false);
  });

  it('that throws an error of its own opens no breaker', async () => {
    const { users } = await cachesOf({
      users: (id, context) => (id > 0 ? echo(id, context) : context.query('SELECT 1 / 0')),
    });

    for (const id of range(-10, 0)) await expect(users.get(id)).rejects.toThrow('division by zero');

    expect(await users.get(1)).toBe(1);
  });
});

describe('a loader whose idle connection has lost its place', () => {
  /** `resume` is called while another cache's query has the only place. */
  async function resuming(resume: (client: pg.PoolClient) => Promise<unknown>) {
    const [isIdle, mayGoOn] = [signal(), signal()];
    const caches = await cachesOf(
      {
        reports: (_, { query }) => query('SELECT FROM slow'),
        exports: async () => {
          const client = await poolOf(caches.dataSource).connect();
          await client.query('BEGIN');
          isIdle.give();
          await mayGoOn.given;
          return resume(client).then(() => 'done');
        },
      },
      { concurrency: 1 },
    );
    const lock = await lockTable(caches.database, 'slow');
    const exported = caches.exports.get(1);
    await isIdle.given;
    const report = caches.reports.get(1);
    await eventually(async () => (await lock.waiters()) === 1);
    mayGoOn.give();
    await caches.database.query('SELECT');
    const finish = () => lock.release().then(() => Promise.all([exported, report]));
    return { ...caches, lock, finish };
  }

  it('waits for a place before it opens a cursor', async () => {
    const { lock, finish } = await resuming(async (client) => {
      await once(client.query(new pg.Query('SELECT FROM slow; COMMIT')), 'end');
      client.release();
    });

    expect(await lock.waiters()).toBe(1);
    expect(await finish()).toEqual(['done', []]);
  });

  it('hands nobody its open transaction by releasing before the rollback has gone out', async () => {
    const { dataSource, finish } = await resuming(async (client) => {
      void client.query('ROLLBACK');
      client.release();
    });

    const rows = await dataSource.query('SELECT now() = statement_timestamp() AS "isOwn"');

    await finish();
    expect(rows).toEqual([{ isOwn: true }]);
  });

  it('leaves no cursor on the connection if it releases that first', async () => {
    const cursor = new pg.Query('SELECT');
    const submit = jest.spyOn(cursor, 'submit');
    const { bulkhead, finish } = await resuming(async (client) => {
      client.query(cursor.on('error', () => {}));
      client.release(true);
    });

    await finish();

    await eventually(() => bulkhead.inFlight === 0);
    expect(submit).not.toHaveBeenCalled();
  });
});
