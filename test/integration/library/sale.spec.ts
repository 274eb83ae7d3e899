import { describe, expect, it, jest } from '@jest/globals';
import pg from 'pg';
import { Cached, Freshness, InvalidSaleError, Readiness } from 'nestjs-preheat';
import { eventually, startProxy } from '../../support/index.js';
import { Item, Maker } from './entities.js';
import { cleanUpLater, ItemCache, itemCache, range } from './fleet.js';
import { inMilliseconds, saleFleet } from './sale-fleet.js';

/** Adds `note` to the table `notes` for each UPDATE of a sale's column, even one that finds no row. */
const noteUpdatesOf = (column: string, note: string) => `
  CREATE TABLE notes (note text);
  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO notes VALUES (${note}); RETURN NULL; END $$;
  CREATE TRIGGER note AFTER UPDATE OF ${column} ON preheat.sales EXECUTE FUNCTION note()`;

describe('a sale', () => {
  it('counts each distinct key once, as warmed, missing or failed', async () => {
    const { join, logs } = await saleFleet();
    const a = await join();
    a.cache.duringLoad = (ids) => {
      if (ids.includes(13)) throw new Error('a bad row');
    };

    const job = await a.sell({ keys: [...range(1, 105), '007', 7, '1'] });

    expect(job).toMatchObject({ state: 'running', total: 105, ratePerSecond: 5_000 });
    expect(Date.parse(job.keepUntil) - Date.parse(job.startAt)).toBe(12 * 3_600_000);
    await a.sees(job, { state: 'done', total: 105, warmed: 99, missing: 5, failed: 1, error: null });
    expect(logs).toContain(`Sale ${job.id} has keys that fail to load: a bad row`);
  });

  it('fails when no key loads, and keeps the cause out of the job', async () => {
    const a = await (await saleFleet()).join();
    a.cache.duringLoad = () => Promise.reject(new Error('SELECT secret'));

    const job = await a.sees(await a.sell({ keys: [1, 2] }), { state: 'failed', failed: 2 });

    expect(job.error).toBe('Every key failed to load. The cause is in the log.');
  });

  it('takes the top keys as they rank now, a row whose absence was just cached included', async () => {
    const { join, database } = await saleFleet({}, itemCache({ warmup: { blocking: 1, background: 5 } }));
    const a = await join();
    await a.cache.get(500);
    await database.query('INSERT INTO items (id, views) VALUES (500, 9)');

    await a.sees(await a.sell({ top: 3 }), { state: 'done', total: 3, warmed: 3 });

    expect(a.pinned()).toEqual([1, 2, 500]);
  });

  it('waits for startAt, and then keeps to its rate', async () => {
    const { join, clock } = await saleFleet({ realTime: false, preheat: { database: { timeout: '1m' } } });
    const a = await join();
    const loadedAt: number[] = [];
    a.cache.duringLoad = (ids) => void loadedAt.push(...ids.map(() => clock.now()));
    const startAt = new Date(clock.now() + 10_000);

    const job = await a.sell({ keys: range(1, 100), ratePerSecond: 200, startAt });
    await a.runJob('sales');
    expect(await a.sales.find(job.id)).toMatchObject({ state: 'scheduled', warmed: 0, instances: [] });

    clock.advance('10s');
    await eventually(() => loadedAt.length > 0);
    await eventually(async () => {
      clock.advance('50ms');
      expect(await a.sales.find(job.id)).toMatchObject({ state: 'done', warmed: 100 });
    });
    expect(loadedAt[0]).toBe(startAt.getTime());
    expect(loadedAt[99]! - loadedAt[0]!).toBeGreaterThan(400);
  });

  it('gives its keys up at keepUntil, and fails those that it never reached', async () => {
    const { join, database } = await saleFleet();
    const a = await join();

    const started = await a.sell({ keys: range(1, 100), ratePerSecond: 20, keepUntil: inMilliseconds(500) });

    const job = await a.sees(started, { state: 'failed', error: expect.stringContaining('keepUntil') });
    expect(job.warmed + job.failed).toBe(100);
    await eventually(() => expect(a.pinned()).toEqual([]));
    expect(await database.query('SELECT FROM preheat.sale_keys')).toEqual([]);
  });

  it('does not hold a newcomer back when it is over and somebody has its row locked', async () => {
    const { join, database } = await saleFleet();
    await database.query(`INSERT INTO preheat.sales (cache, total, rate_per_second, start_at, keep_until, is_draft)
      VALUES ('item', 0, 1, now() - interval '2 h', now() - interval '1 h', false)`);
    const rival = await database.connect();
    await rival.query('BEGIN; SELECT FROM preheat.sales FOR UPDATE');

    const newcomer = await join({ waitUntilReady: false });
    await eventually(() => newcomer.app.get(Readiness).isReady).finally(() => rival.end());

    await eventually(async () => expect(await newcomer.sales.list()).toMatchObject([{ state: 'failed' }]));
  });

  it('has Postgres end its transaction if the connection falls silent', async () => {
    const { join, database } = await saleFleet();
    await database.query(noteUpdatesOf('is_over', `current_setting('idle_in_transaction_session_timeout')`));
    const a = await join();
    const job = await a.sell({ keys: [1] });

    await a.sales.cancel(job.id);

    expect(await database.query('TABLE notes')).toEqual([{ note: '10s' }]);
  });

  it('leaves the pins of other sales and of the application when it is cancelled', async () => {
    const { join, commit } = await saleFleet();
    const a = await join();
    await a.cache.pin(1);
    await commit('UPDATE items SET price = 11 WHERE id = 1');
    const long = await a.sell({ keys: range(1, 6), keepUntil: inMilliseconds(900_000) });
    const short = await a.sell({ keys: range(4, 9), keepUntil: inMilliseconds(600_000) });
    await Promise.all([long, short].map((job) => a.sees(job, { state: 'done' })));

    await a.sales.cancel(long.id);
    await eventually(() => expect(a.pinned()).toEqual([1, ...range(4, 9)]));
    expect(a.path.memory.get('5')?.pinnedUntil).toBe(Date.parse(short.keepUntil));

    await a.sales.cancel(short.id);
    await eventually(() => expect(a.pinned()).toEqual([1]));
  });

  it('reloads a changed key before anyone asks for it', async () => {
    const { join, database } = await saleFleet();
    const a = await join();
    await a.sees(await a.sell({ keys: range(1, 5) }), { state: 'done' });

    await database.query('UPDATE items SET price = 5 WHERE id = 3');

    await eventually(() => expect(a.loaded()).toEqual([...range(1, 5), 3]));
    await eventually(() => expect(a.cache.peek(3)).toMatchObject({ value: { price: 5 } }));
    expect(a.pinned()).toEqual(range(1, 5));
  });

  it('keeps a key that was hidden for a while, through a flood of absent keys', async () => {
    const { join, database } = await saleFleet();
    const a = await join({ memory: '200kb' });
    const job = await a.sees(await a.sell({ keys: range(1, 5) }), { state: 'done' });
    const setListed = async (listed: boolean) => {
      await database.query('UPDATE items SET listed = $1 WHERE id = 3', [listed]);
      await a.app.get(Freshness).catchUp();
      await a.cache.get(3);
    };

    await setListed(false);
    await a.cache.getMany(range(1_000, 1_050));
    await setListed(true);

    expect(a.pinned()).toEqual(range(1, 5));
    await a.sees(job, { instances: [{ held: 5, state: 'complete' }] });
  });

  it('ends although afterWarmup throws before it has a promise to reject', async () => {
    @Cached({ name: 'item', watch: [Item], joins: [Maker] })
    class Careless extends ItemCache {
      override afterWarmup(): Promise<unknown> {
        throw new TypeError('no maker');
      }
    }
    const a = await (await saleFleet({}, Careless)).join();

    const job = await a.sees(await a.sell({ keys: range(1, 5) }), { state: 'done' });

    expect(job.warmed).toBe(5);
  });

  it('stays with its runner through a step that outlasts the lease', async () => {
    const { join, database } = await saleFleet({ preheat: { database: { timeout: '1m' } } });
    const a = await join();
    const load = a.cache.holdNextLoad();
    const job = await a.sell({ keys: range(1, 100) });
    await load.hasRead;
    const leaseEnd = async () =>
      Number((await database.query<{ at: Date }>('SELECT leased_until AS at FROM preheat.sales'))[0]?.at);
    const first = await leaseEnd();

    await eventually(async () => expect(await leaseEnd()).toBeGreaterThan(first));

    expect(await a.sales.find(job.id)).toMatchObject({ warmed: 0 });
    load.release();
    await a.sees(job, { state: 'done', warmed: 100 });
  });

  it('counts a step once when a paused runner wakes after another took over', async () => {
    const { join, database } = await saleFleet();
    const a = await join();
    const load = a.cache.holdNextLoad();
    const job = await a.sell({ keys: range(1, 100) });
    await load.hasRead;

    await database.query('UPDATE preheat.sales SET leased_until = now()');
    const b = await join();
    await b.sees(job, { state: 'done' });
    await database.query('UPDATE preheat.sales SET outcome = NULL, leased_until = now() + $1', ['1 h']);
    await database.query(noteUpdatesOf('warmed', `'counted'`));
    load.release();

    await eventually(async () => (await database.query('TABLE notes')).length > 0);
    expect(await b.sales.find(job.id)).toMatchObject({ warmed: 100, missing: 0, failed: 0 });
  });

  it('waits out a loss of Postgres, and fails no key for it', async () => {
    const { join, database, logs } = await saleFleet();
    const proxy = await startProxy(database.url);
    const a = await join({ url: proxy.url });
    const job = await a.sell({ keys: range(1, 100), ratePerSecond: 200 });
    await eventually(() => a.loaded().length > 0);

    await proxy.stop();
    await eventually(() => logs.some((line) => line.includes('The change feed is down')));
    await proxy.start();

    await a.sees(job, { state: 'done', warmed: 100, missing: 0, failed: 0 });
  });

  it('costs no query while there is none, and remembers only the last hundred', async () => {
    const { join, database } = await saleFleet();
    await database.query(`
      INSERT INTO preheat.sales (cache, total, rate_per_second, start_at, keep_until, outcome, is_over)
      SELECT 'item', 0, 1, now(), now(), 'done', true FROM generate_series(1, 150)`);
    const statements = jest.spyOn(pg.Client.prototype, 'query');
    cleanUpLater(async () => statements.mockRestore());
    const onSales = () =>
      statements.mock.calls.filter(([sql]) => JSON.stringify(sql).includes('preheat.sales'));
    const a = await join();
    expect(onSales()).not.toEqual([]);
    statements.mockClear();

    await a.runJob('sales');
    expect(onSales()).toEqual([]);

    await a.sales.cancel((await a.sell({ keys: [1] })).id);

    expect((await a.sales.list()).map(({ id }) => Number(id))).toEqual(range(52, 151).reverse());
  });

  it('does not exist if only some of its keys could be stored', async () => {
    const { join, database } = await saleFleet();
    await database.query('ALTER TABLE preheat.sale_keys ADD CHECK (position = 0)');
    const a = await join();

    await expect(a.sell({ keys: range(1, 10_001) })).rejects.toThrow('violates check constraint');

    expect(await a.sales.list()).toEqual([]);
    await a.sees(await a.sell({ keys: [50] }), { state: 'done' });
    expect(a.loaded()).toEqual([50]);
  });

  it('is refused, with the field at fault, and nothing is stored', async () => {
    const { join } = await saleFleet();
    const a = await join();
    const refusals: [object, RegExp][] = [
      [{}, /^request: must have either keys or top/],
      [{ keys: [1], top: 1 }, /^request: must have either keys or top/],
      [{ keys: '1,2' }, /^keys: must be a list/],
      [{ keys: null }, /^keys: must be a list/],
      [{ keys: [1, 1.5] }, /^keys\.1: 1\.5 is not a whole number/],
      [{ keys: range(0, 1_000_000) }, /^keys: must list at most 1,000,000/],
      [{ top: 1, cache: 'items' }, /^cache: must be one of item/],
      [{ top: 1, ratePerSecond: 0 }, /^ratePerSecond: must be a whole number from 1 to 1,000,000/],
      [{ top: 1, startAt: '2099-11-27T09:00:00' }, /^startAt: must be a time with a UTC offset/],
      [{ top: 1, startAt: '2099-02-30T09:00:00Z' }, /^startAt: must be a time/],
      [{ top: 1, startAt: new Date(NaN) }, /^startAt: must be a time/],
      [{ top: 1, keepUntil: '2001-01-01T00:00+01:00' }, /^keepUntil: must be after the start/],
      [{ top: 1, rate: 5 }, /"rate"/],
    ];

    for (const [request, message] of refusals) {
      await expect(a.sell(request)).rejects.toThrow(InvalidSaleError);
      await expect(a.sell(request)).rejects.toThrow(message);
    }
    expect(await a.sales.list()).toEqual([]);
    const byAge = await join({ as: itemCache({ policy: 'ttl', watch: [], joins: [], key: 'integer' }) });
    await expect(byAge.sell({ keys: [1] })).rejects.toThrow("has policy: 'ttl'");
  });
});

it('reports an instance as full once reading its sale has pushed some of it out of memory', async () => {
  const { join } = await saleFleet({ items: 130 });
  const a = await join({ memory: '200kb' });
  const job = await a.sell({ keys: range(1, 130) });
  await a.sees(job, { instances: [{ held: 130, state: 'complete' }] });

  for (const answer of await a.cache.readMany(range(1, 130))) await answer.body?.gzipped();

  const { instances } = await a.sees(job, { instances: [{ state: 'full' }] });
  expect(instances[0]?.held).toBe(a.path.memory.count);
  expect(a.path.memory.count).toBeLessThan(130);
});
