import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Injectable, NotFoundException } from '@nestjs/common';
import DataLoader from 'dataloader';
import pg from 'pg';
import {
  CachedMethod,
  type CachedMethodOptions,
  PreheatAdmin,
  UnavailableError,
  uncached,
} from 'nestjs-preheat';
import { expectNoStatements, ManualClock } from 'nestjs-preheat/testing';
import { eventually } from '../../support/index.js';
import { type App, methodApps, untilKept } from './app.js';

const { start, database, commit, newPool } = methodApps(`
  CREATE TABLE invoices (id int PRIMARY KEY, tenant text);
  INSERT INTO invoices VALUES (1, 'acme'), (2, 'zenith');
  CREATE TABLE stock (id int PRIMARY KEY, count int);
  INSERT INTO stock SELECT n, 10 FROM generate_series(1, 99) n;
  CREATE TABLE visits (name text)`);

const tenant = new AsyncLocalStorage<string>();
const currentTenant = tenant.getStore.bind(tenant);
const transaction = new AsyncLocalStorage<pg.PoolClient>();

/** Its one method runs whatever the test gives it, under that decorator. The arguments are a key and the work. */
function providerWith(decorator: MethodDecorator | undefined) {
  @Injectable()
  class Service {
    async call<T>(_key: unknown, work: () => T): Promise<Awaited<T>> {
      return await work();
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Service.prototype, 'call')!;
  decorator?.(Service.prototype, 'call', descriptor);
  Object.defineProperty(Service.prototype, 'call', descriptor);
  return Service;
}

const decorated = (options?: CachedMethodOptions) => CachedMethod(options as never) as MethodDecorator;
const BY_FIRST = { key: (key: unknown) => key } as CachedMethodOptions;

let app: App;
let pool: pg.Pool;
let call: <T>(work: () => T, key?: unknown) => Promise<Awaited<T>>;

function serve(decorator: () => MethodDecorator | undefined, clock = () => new ManualClock()) {
  beforeAll(async () => {
    const Service = providerWith(decorator());
    app = await start([Service], { clock: clock() });
    ({ pool } = app);
    call = (work, key = expect.getState().currentTestName) => app.get(Service).call(key, work);
    await call(() => pool.query('SELECT FROM invoices, stock'), 'first');
  });
  afterAll(async () => {
    await app.close();
  });
}

const stockOf = async (id: number) =>
  (await (transaction.getStore() ?? pool).query('SELECT count FROM stock WHERE id = $1', [id])).rows[0]
    ?.count as number;
const visit = (name: string) => pool.query('INSERT INTO visits VALUES ($1)', [name]);
const visits = async (name: string) =>
  (await database().query('SELECT FROM visits WHERE name = $1', [name])).length;
const times = <T>(count: number, work: (at: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, at) => work(at)));

async function inTransaction<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  await client.query('BEGIN');
  return transaction
    .run(client, work, client)
    .finally(() => client.query('ROLLBACK').then(() => client.release()));
}

/** What holds whether or not results are kept. */
function behavesAsTheApplicationsOwnCall() {
  it('makes a write that it does not wait for, once for each call', async () => {
    const name = randomUUID();
    for (let calls = 0; calls < 5; calls++) await call(() => stockOf(1).then(() => void visit(name)));

    await eventually(async () => (await visits(name)) === 5);
  });

  it('gives a fallback only while the query is slow', async () => {
    const race = (fallback: Promise<string>) => call(() => Promise.race([stockOf(2), fallback]));

    expect([await race(Promise.resolve('fallback')), await race(new Promise(() => {}))]).toEqual([
      'fallback',
      10,
    ]);
  });

  it('sees what another driver, or a shared DataLoader, has now', async () => {
    const other = newPool();
    const loader = new DataLoader(async (ids: readonly number[]) =>
      ids.map((id) => ({ id, count: counts.shift() })),
    );
    const counts = [1, 2];
    const read = async () => {
      const primed = loader.clearAll().load(1);
      const direct = call(async () => [
        await stockOf(4),
        (await other.query('SELECT count FROM stock WHERE id = 3')).rows[0].count,
      ]);
      return [await direct, (await call(() => primed, 'loader')).count];
    };
    await commit('UPDATE stock SET count = 10 WHERE id = 3');
    expect(await read()).toEqual([[10, 10], 1]);

    await commit('UPDATE stock SET count = 9 WHERE id = 3');

    expect(await read()).toEqual([[10, 9], 2]);
  });

  it('reads inside each of sixty ambient transactions, on a pool of ten', async () => {
    await call(() => stockOf(5));
    await untilKept();

    const seen = await times(60, (at) =>
      inTransaction(async (client) => {
        await client.query('UPDATE stock SET count = $1 WHERE id = 5', [at]);
        return call(() => stockOf(5));
      }),
    );

    expect(seen).toEqual(Array.from({ length: 60 }, (_, at) => at));
  });

  it('takes any argument, and gives any result', async () => {
    class Role {
      static readonly USER = Object.freeze(new Role());
    }
    let reads = 0;
    const withGetter = () =>
      stockOf(6).then(() => ({
        get reads() {
          return ++reads;
        },
      }));

    for (const key of [pool, 'plain', 'plain']) expect((await call(withGetter, key)).reads).toBe(reads);
    for (let calls = 0; calls < 2; calls++)
      expect(await call(() => stockOf(6).then(() => Role.USER))).toBe(Role.USER);
    expect(reads).toBe(3);
  });
}

describe.each([
  ['no decorator', () => undefined],
  ['the bare decorator', () => decorated()],
])('with %s, a method', (_, decorator) => {
  const clock = new ManualClock();
  serve(decorator, () => clock);
  behavesAsTheApplicationsOwnCall();

  it('runs once for each call, while an unrelated transaction is open', async () => {
    let posts = 0;

    await inTransaction(async (client) => {
      await client.query('UPDATE stock SET count = 0 WHERE id = 7');
      await transaction.exit(() => times(10, () => call(() => stockOf(8).then(() => posts++))));
    });

    expect(posts).toBe(10);
  });

  it('reads a storage whose method was bound, the clock and random numbers', async () => {
    const list = async () =>
      (await pool.query('SELECT id FROM invoices WHERE tenant = $1', [currentTenant()])).rows;
    const both = () => Promise.all(['acme', 'zenith'].map((name) => tenant.run(name, () => call(list))));
    const stamp = () => call(() => stockOf(9).then(() => [performance.now(), randomUUID()]));

    expect([await both(), await both()].flat(2)).toEqual([{ id: 1 }, { id: 2 }, { id: 1 }, { id: 2 }]);
    expect(new Set([await stamp(), await stamp()].flat()).size).toBe(4);
  });

  it('shares a queue that loses its context with code that is not cached', async () => {
    const tasks: (() => void)[] = [];
    let isBusy = false;
    const next = () => {
      isBusy = tasks.length > 0;
      tasks.shift()?.();
    };
    const limit = <T>(task: () => Promise<T>) =>
      new Promise<T>((resolve) => {
        tasks.push(() => resolve(task().finally(next)));
        if (!isBusy) next();
      });
    const name = randomUUID();
    const before = await call(() => stockOf(10));
    await untilKept();
    await database().query('UPDATE stock SET count = count - 1 WHERE id = 10');

    const [, stock] = await Promise.all([
      call(() => limit(() => stockOf(11))),
      limit(() => stockOf(10)),
      limit(() => visit(name)),
    ]);

    expect([stock, await visits(name)]).toEqual([before - 1, 1]);
  });

  it('writes after it has returned', async () => {
    const name = randomUUID();
    await times(5, () => call(() => stockOf(1).then(() => void setImmediate(() => void visit(name)))));

    await eventually(async () => (await visits(name)) === 5);
  });

  it('has no deadline, and no limit on how many run at once', async () => {
    const holder = await database().connect();
    await holder.query('SELECT pg_advisory_lock(1)');
    let running = 0;
    const report = () => (
      running++,
      pool.query('SELECT pg_advisory_xact_lock_shared(1) FROM stock WHERE id = 1')
    );

    const reports = times(60, () => call(report));
    await eventually(() => running === 60);
    clock.advance('5s');
    await holder.end();

    expect(await reports).toHaveLength(60);
  });
});

describe('the bare decorator', () => {
  const clock = new ManualClock();
  serve(decorated, () => clock);

  it('sends no statement for a second call, not even for one that throws a 404', async () => {
    const find = (id: number) =>
      call(async () => (await stockOf(id)) ?? Promise.reject(new NotFoundException())).catch(String);
    await Promise.all([find(20), find(404)]);

    expect(await expectNoStatements(() => Promise.all([find(20), find(404)]))).toEqual([
      10,
      'NotFoundException: Not Found',
    ]);
    expect(app.usage('Service.call').hits).toBe(2);
    await expect(expectNoStatements(() => uncached(() => find(20)))).rejects.toThrow(/switched off/);
    await expect(expectNoStatements(() => stockOf(20))).rejects.toThrow(/outside a cached method/);
  });

  it('never lets time run backwards within a call', async () => {
    await call(() => stockOf(21));
    await untilKept();
    await database().query('UPDATE stock SET count = 0 WHERE id IN (21, 22)');
    expect(await call(() => stockOf(21))).toBe(10);

    expect(await call(async () => [await stockOf(22), await stockOf(21)])).toEqual([0, 0]);
  });
});

describe('with a ttl, a method', () => {
  const clock = new ManualClock();
  serve(
    () => decorated({ ...BY_FIRST, ttl: '1m' }),
    () => clock,
  );
  behavesAsTheApplicationsOwnCall();

  it('keeps its result for the callers with one key, for at most that long', async () => {
    const stamp = (key: string) => call(() => stockOf(30).then(() => randomUUID()), key);
    const [first, ...others] = await times(20, () => stamp('a'));

    expect(new Set([first, ...others, await stamp('a'), await stamp('b')]).size).toBe(2);
    expect((await app.get(PreheatAdmin).explain('Service.call', 'a')).memory.verdict).toBe('valid');
    clock.advance('61s');
    expect(await stamp('a')).not.toBe(first);
  });
});

describe('with a key that reads the context, a method', () => {
  serve(() => decorated({ ttl: '1m', key: () => tenant.getStore() }));

  it('keeps a result for each tenant', async () => {
    let runs = 0;
    const name = (as: string) =>
      tenant.run(as, () => call(() => stockOf(31).then(() => (runs++, tenant.getStore()))));

    expect([await name('acme'), await name('zenith'), await name('acme'), runs]).toEqual([
      'acme',
      'zenith',
      'acme',
      2,
    ]);
  });
});

describe.each([
  ['bare', {}],
  ['with a ttl', { ...BY_FIRST, ttl: '1m' }],
])('with maxStaleness: 0, %s, a method', (_, options) => {
  serve(() => decorated({ ...options, maxStaleness: 0 }));

  it("sees another process's commit at once", async () => {
    await call(() => stockOf(32));
    const before = await expectNoStatements(() => call(() => stockOf(32)));

    await database().query('UPDATE stock SET count = count + 1 WHERE id = 32');

    expect(await call(() => stockOf(32))).toBe(before + 1);
  });
});

describe('with a timeout and a concurrency, a method', () => {
  const clock = new ManualClock();
  serve(
    () => decorated({ timeout: '1s', concurrency: 1 }),
    () => clock,
  );

  it('runs one call at a time, in its own context, and gives up in time', async () => {
    const stuck = call(() => new Promise(() => {})).catch((error) => error);
    clock.advance('500ms');
    let hasRun = false;
    const next = tenant.run('acme', () => call(() => ((hasRun = true), tenant.getStore())));
    await untilKept();
    expect(hasRun).toBe(false);

    clock.advance('500ms');

    expect([await stuck, await next]).toEqual([expect.any(UnavailableError), 'acme']);
  });
});
