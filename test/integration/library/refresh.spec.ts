import { describe, expect, it, jest } from '@jest/globals';
import { Audit, CronRefresh, TieredRefresh } from 'nestjs-preheat';
import pg from 'pg';
import { eventually } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache, range } from './fleet.js';
import { withRedis } from './redis.js';

const { signal } = new AbortController();
/** The tests run the job themselves; left alone it would wait for a leap day. */
const cron = { expression: '0 0 0 29 2 *', timeZone: 'Asia/Tokyo', top: 3 };
const warmup = { ratePerSecond: 1e9 };

describe('cron refresh', () => {
  it('runs on its schedule', async () => {
    const type = itemCache({ refresh: { cron: { expression: '* * * * * *', top: 2 } } });
    const { cache } = await (await fleetOf(type, { realTime: true })).start();

    await eventually(() =>
      expect(cache.loads.slice(0, 2)).toEqual([
        [1, 2],
        [1, 2],
      ]),
    );
  });

  it('reads each row once for three instances', async () => {
    const { start, clock } = await fleetOf(itemCache({ refresh: { cron } }), { items: 9, ...withRedis() });
    const instances = [await start(), await start(), await start()];

    for (const _ of range(1, 2)) {
      await Promise.all(instances.map(({ app, path }) => app.get(CronRefresh).run(path, signal)));
      clock.advance('5m');
    }

    expect(instances.flatMap(({ cache }) => cache.loads.flat()).toSorted((a, b) => a - b)).toEqual([
      1, 1, 2, 2, 3, 3,
    ]);
  });

  it('never lets a slow refresh put an old row back', async () => {
    const { start, commit } = await fleetOf(itemCache({ refresh: { cron } }));
    const { app, path, cache, catchUp } = await start();
    const { hasRead, release } = cache.holdNextLoad();
    const run = app.get(CronRefresh).run(path, signal);
    await hasRead;

    await commit('UPDATE items SET price = 12 WHERE id = 1; DELETE FROM items WHERE id = 2');
    await catchUp();
    release();
    await run;

    expect(await cache.getMany([1, 2])).toMatchObject([{ price: 12 }, undefined]);
  });
});

describe('refresh on hit', () => {
  it('answers late hits at once, and starts one reload for them all', async () => {
    const type = itemCache({ policy: 'ttl', ttl: '100s', guards: { jitter: 0 }, refresh: { onHit: true } });
    const { start, clock, database } = await fleetOf(type);
    const { cache, catchUp } = await start();
    await cache.get(1);
    await database.query('UPDATE items SET price = 12');
    clock.advance('79s');
    await cache.get(1);
    clock.advance('2s');
    await catchUp();

    expect(range(1, 50).map(() => cache.peek(1)?.value?.price)).toEqual(range(1, 50).map(() => 10));

    await eventually(() => cache.peek(1)?.value?.price === 12);
    expect(cache.loads).toEqual([[1], [1]]);
  });
});

describe('tiered refresh', () => {
  const tiers = [
    { name: 'S', size: 20, every: '30s' },
    { name: 'A', size: 200, every: '2m' },
  ];

  async function rowsReadEachTick(instanceCount: number) {
    const { start, clock } = await fleetOf(itemCache({ warmup, refresh: { tiers } }), {
      items: 300,
      ...withRedis(),
    });
    const instances = await Promise.all(range(1, instanceCount).map(() => start()));
    const ticks: number[][] = [];
    for (let tick = 0; tick <= 48; tick++) {
      await Promise.all(instances.map(({ app, path }) => app.get(TieredRefresh).run(path, signal)));
      ticks.push(instances.flatMap(({ cache }) => cache.loads.splice(0).flat()));
      clock.advance('5s');
    }
    return ticks;
  }

  it.each([1, 3])(
    'has %i instances read each key once in its tier’s period, spread over the period',
    async (count) => {
      const ticks = await rowsReadEachTick(count);

      const timesRead = (id: number) => ticks.flat().filter((read) => read === id).length;
      expect(new Set(range(1, 20).map(timesRead))).toEqual(new Set([8]));
      expect(new Set(range(21, 220).map(timesRead))).toEqual(new Set([2]));
      expect(new Set(range(221, 300).map(timesRead))).toEqual(new Set([0]));
      expect(Math.max(...ticks.map((rows) => rows.length))).toBeLessThan(35);
    },
  );

  it('moves a key between tiers with its traffic', async () => {
    const type = itemCache({ warmup: { ...warmup, detectHot: true }, refresh: { tiers } });
    const { start, clock } = await fleetOf(type, { items: 300 });
    const { app, path, cache, runJob } = await start();
    const tierAfter = async (time: string) => {
      clock.advance(time);
      await runJob('read counts of item');
      await app.get(TieredRefresh).run(path, signal);
      return app.get(TieredRefresh).tierOf(path, '100');
    };
    expect(await tierAfter('1s')).toBe('A');

    await cache.get(100);

    expect(await tierAfter('30s')).toBe('S');
    expect(await tierAfter('6m')).toBe('A');
  });
});

describe('after a bulk change', () => {
  it.each([
    ['all that a warmed cache held', { blocking: 1 }, [3, 1, 2]],
    ['what was read again, in any other', {}, [3]],
  ])('%s is reloaded unasked, the most read first', async (_, warmup, reloaded) => {
    const { start, commit } = await fleetOf(itemCache({ warmup }), { items: 10_010 });
    const { cache, catchUp } = await start();
    for (const ids of [[2, 3, 4], [3]]) await cache.getMany(ids);
    cache.loads.length = 0;

    await commit('UPDATE items SET price = 12 WHERE id <> 4');

    await eventually(async () => {
      await catchUp();
      expect(cache.peek(3)?.value?.price).toBe(12);
    });
    expect(cache.loads).toEqual([reloaded]);
  });
});

describe('the audit', () => {
  async function audited() {
    const fleet = await fleetOf(itemCache({ refresh: { cron } }));
    const [a, b] = [await fleet.start(), await fleet.start()];
    await Promise.all([a.cache.get(1), b.cache.get(1)]);
    fleet.clock.advance('1m');
    await a.catchUp();
    return { ...fleet, a, b };
  }

  it('heals, counts and names a change that the feed never announced', async () => {
    const { a, b, database, clock, logs } = await audited();
    await database.query('UPDATE items SET price = 12 WHERE id = 1; DELETE FROM preheat.changes');

    await a.app.get(CronRefresh).run(a.path, signal);

    await eventually(async () => {
      clock.advance('101ms');
      expect([(await a.cache.get(1))?.price, (await b.cache.get(1))?.price]).toEqual([12, 12]);
    });
    expect([...a.app.get(Audit).missedChanges]).toEqual([['item', 1]]);
    expect(logs).toContainEqual(expect.stringContaining('Cache "item" had 1 entries'));
  });

  it('is not fooled by a change that the refresh saw before the feed did', async () => {
    const { a, database } = await audited();
    await database.query('UPDATE items SET price = 12 WHERE id = 1');

    await a.app.get(CronRefresh).run(a.path, signal);
    await eventually(async () => (await a.status()).feed.changes === 1);
    await a.catchUp();

    expect(a.app.get(Audit).missedChanges.size).toBe(0);
  });
});

describe('the version policy', () => {
  it('is never behind, and costs an unchanged entry only a share of one lookup', async () => {
    const { start, database } = await fleetOf(itemCache({ policy: 'version' }));
    const { cache, path } = await start();
    await cache.getMany([1, 2, 3]);

    await database.query('UPDATE items SET price = 12 WHERE id = 1; DELETE FROM items WHERE id = 2');

    expect(await cache.getMany([1, 2, 3])).toMatchObject([{ price: 12 }, undefined, { price: 10 }]);
    expect(cache.loads).toEqual([[1, 2, 3], [1]]);
    expect(path.source.counts.versionChecks).toBe(2);
  });

  it('answers for a changed row with two statements, if the loader reads the version with the value', async () => {
    class Offers extends itemCache({ policy: 'version' }) {
      override async load(ids, { query, setVersion }) {
        const rows = await query('SELECT id, price, xmin::text FROM items WHERE id = ANY($1)', [ids]);
        for (const { id, xmin } of rows) setVersion(id, xmin);
        return new Map<number, never>(rows.map(({ id, price }) => [id, { price }]));
      }
    }
    const statements = jest.spyOn(pg.Client.prototype, 'query');
    cleanUpLater(async () => statements.mockRestore());
    const { start, database } = await fleetOf(Offers);
    const { cache } = await start();
    await cache.get(1);
    await database.query('UPDATE items SET price = 12');
    statements.mockClear();

    expect(await cache.get(1)).toEqual({ price: 12 });

    expect(statements).toHaveBeenCalledTimes(2);
    expect((await cache.read(1)).source).toBe('memory');
  });

  it('gives a later reader nothing from a load that began before the write', async () => {
    const { start, database } = await fleetOf(itemCache({ policy: 'version' }));
    const { cache, path } = await start();
    const { hasRead, release } = cache.holdNextLoad();
    const early = cache.get(1);
    await hasRead;

    await database.query('UPDATE items SET price = 12');
    const late = cache.get(1);
    await eventually(() => path.source.counts.versionChecks === 2);
    release();

    expect([(await early)?.price, (await late)?.price]).toEqual([10, 12]);
  });
});
