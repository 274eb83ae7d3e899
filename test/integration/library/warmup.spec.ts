import { describe, expect, it } from '@jest/globals';
import { Bulkhead, PreheatAdmin, Readiness } from 'nestjs-preheat';
import { warm } from '../../../libs/preheat/src/cache/warm.js';
import { Pacer } from '../../../libs/preheat/src/warmup/pacer.js';
import { Ranking } from '../../../libs/preheat/src/warmup/ranking.js';
import { eventually } from '../../support/index.js';
import { fleetOf, type ItemCache, inRedis, itemCache, range } from './fleet.js';
import { lockTable } from './lock-table.js';
import { redis, withRedis } from './redis.js';

const sorted = (ids: number[]) => ids.toSorted((a, b) => a - b);
const readOften = (cache: ItemCache, id: number, times: number) =>
  Promise.all(range(1, times).map(() => cache.get(id)));
const { signal } = new AbortController();

describe('the blocking warm-up', () => {
  it('keeps an instance down, with progress, until its hot set can be read with no query', async () => {
    const fleet = await fleetOf(itemCache({ warmup: { blocking: 5 } }), {
      items: 20,
      sql: 'UPDATE items SET views = id',
    });
    let hold!: ReturnType<ItemCache['holdNextLoad']>;
    const { cache, health } = await fleet.start({
      waitUntilReady: false,
      prepare: (items) => (hold = items.holdNextLoad()),
    });
    await hold.hasRead;
    expect(health()).toMatchObject({
      status: 'down',
      warmup: { caches: { item: { blocking: { total: 5, warmed: 0 } } } },
    });

    hold.release();
    await eventually(() => health().status === 'up');
    await cache.getMany(range(16, 20));

    expect(cache.loads).toEqual([[20, 19, 18, 17, 16]]);
  });

  it('says why it fails, though only to an operator, is ready but degraded at its time limit, and is warm once the loader works', async () => {
    const { start, clock } = await fleetOf(itemCache({ warmup: { blocking: 3 } }));
    const breakLoader = (items: ItemCache) =>
      (items.duringLoad = () => Promise.reject(new Error('no such column')));
    const { app, cache, health } = await start({ waitUntilReady: false, prepare: breakLoader });
    await eventually(() =>
      expect(health()).toMatchObject({
        status: 'down',
        warmup: { failure: expect.stringContaining('cannot be loaded') },
      }),
    );
    expect(JSON.stringify(health())).not.toContain('no such column');
    expect((await app.get(PreheatAdmin).status()).warmupFailure).toBe('no such column');

    clock.advance('60s');
    await eventually(() =>
      expect(health()).toMatchObject({ status: 'degraded', warmup: { state: 'timed out' } }),
    );
    cache.duringLoad = undefined;

    await eventually(() => {
      clock.advance('1s');
      expect(health()).toMatchObject({ status: 'up', warmup: { state: 'warm' } });
    });
  });

  it('counts a key that fails, and goes on', async () => {
    const { start } = await fleetOf(itemCache({ warmup: { blocking: 10 } }), { items: 10 });
    const breakOne = (items: ItemCache) =>
      (items.duringLoad = (ids) => (ids.includes(4) ? Promise.reject(new Error('a bad row')) : undefined));

    const { health } = await start({ prepare: breakOne });

    expect(health()).toMatchObject({
      status: 'up',
      warmup: { caches: { item: { blocking: { warmed: 9, failed: 1 } } } },
    });
  });
});

describe('the background warm-up', () => {
  it('follows with the next keys, and warms them all again in a new epoch', async () => {
    const type = itemCache({ warmup: { blocking: 10, background: 290 } });
    const { start, database } = await fleetOf(type, { items: 400, realTime: true });
    const { cache, app } = await start();
    await eventually(() =>
      expect(app.get(Readiness).of('item').background).toMatchObject({ total: 290, warmed: 290 }),
    );
    expect(sorted(cache.loads.splice(0).flat())).toEqual(range(1, 300));

    await database.query('DELETE FROM preheat.epoch');

    await eventually(() => expect(sorted(cache.loads.flat())).toEqual(range(1, 300)));
  });

  it('keeps to its rate, and skips what is cached', async () => {
    const { start, clock } = await fleetOf(itemCache(), { items: 100 });
    const { cache, path, app } = await start();
    await cache.getMany([1, 2]);
    const tally = { warmed: 0, missing: 0, failed: 0 };

    const run = app.get(Pacer).run(path, range(1, 30).map(String), { ratePerSecond: 500, signal, tally });
    for (const warmed of [10, 20, 30]) {
      await eventually(() => expect(tally.warmed).toBe(warmed));
      clock.advance('20ms');
    }
    await run;

    expect(cache.loads).toEqual([[1, 2], range(3, 10), range(11, 20), range(21, 30)]);
  });

  it('pauses when it finds live reads queued', async () => {
    const { start, clock, database } = await fleetOf(itemCache(), {
      preheat: { database: { concurrency: 1 } },
    });
    const { cache, path, app } = await start();
    const lock = await lockTable(database, 'parts');
    const reads = [cache.get(1)];
    await eventually(() => app.get(Bulkhead).inFlight === 1 && cache.loads.length === 1);
    reads.push(cache.get(2));
    await eventually(() => path.filler.liveReadsAreWaiting);

    const run = app.get(Pacer).run(path, ['3'], { signal });
    await lock.release();
    await Promise.all(reads);
    await app.get(Bulkhead).run('background', ({ manager }) => manager.query('SELECT'));
    expect(cache.loads).toEqual([[1], [2]]);

    clock.advance('50ms');
    expect(await run).toMatchObject({ warmed: 1 });
  });
});

describe('hot detection', () => {
  const detecting = (blocking = 0) => itemCache({ warmup: { blocking, detectHot: true } });

  it('brings a key that is hot across the fleet into every instance’s memory', async () => {
    const { start } = await fleetOf(detecting(), withRedis());
    const [a, b, idle] = [await start(), await start(), await start()];

    await Promise.all([
      readOften(a.cache, 1, 60),
      readOften(b.cache, 1, 41),
      readOften(a.cache, 2, 100),
      readOften(a.cache, 9, 500),
    ]);

    await eventually(() => idle.cache.peek(1) !== undefined);
    expect(await idle.app.get(Ranking).observed(idle.path, 10, 100)).toMatchObject({
      ids: ['1'],
      reads: [101],
    });
    expect(idle.cache.peek(2)).toBeUndefined();
    expect(idle.cache.loads).toEqual([]);
  });

  it.each(['in Redis', 'without Redis'])('slides its window, %s', async (where) => {
    const { start, clock } = await fleetOf(detecting(), where === 'in Redis' ? withRedis() : {});
    const { cache, path, app } = await start();
    const traffic = app.get(Ranking).trafficOf(path)!;
    const expectCounts = (ids: string[], reads: number[], total: number) =>
      eventually(async () => {
        await traffic.report();
        expect(await traffic.top(10)).toEqual({ ids, reads, total });
      });
    await Promise.all([readOften(cache, 1, 30), readOften(cache, 2, 10)]);
    await expectCounts(['1', '2'], [30, 10], 40);

    clock.advance('4m');
    await readOften(cache, 2, 5);
    await expectCounts(['1', '2'], [30, 15], 45);
    clock.advance('1m');

    await expectCounts(['2'], [5], 5);
  });

  it('leaves nothing in Redis that does not expire', async () => {
    const { start } = await fleetOf(detecting(), withRedis());
    const { cache, path, app } = await start();
    await readOften(cache, 1, 200);
    await app.get(Ranking).trafficOf(path)?.report();

    const keys = (await redis.command('KEYS', '*reads:*')) as string[];

    expect(keys.length).toBeGreaterThanOrEqual(3);
    expect(await Promise.all(keys.map((key) => redis.command('PTTL', key)))).not.toContain(-1);
  });

  it('drives the next start, filled up from hotKeys, reports coverage, and survives losing Redis', async () => {
    const { start } = await fleetOf(detecting(3), { items: 50, ...withRedis() });
    const first = await start();
    await Promise.all([readOften(first.cache, 40, 60), readOften(first.cache, 30, 30)]);
    await eventually(async () => (await first.app.get(Ranking).observed(first.path, 9)).total === 90);
    await first.app.get(Ranking).save(first.path);
    await redis.command('FLUSHALL');

    const { cache, health } = await start();

    expect(cache.loads).toEqual([[40, 30, 1]]);
    expect(health()).toMatchObject({ warmup: { caches: { item: { coverage: 1 } } } });
  });
});

it('tells a cache of what a warm-up has brought in, and not of what was there', async () => {
  const told: unknown[] = [];
  class Items extends itemCache({ warmup: { blocking: 2 } }) {
    override async afterWarmup(answers) {
      told.push(answers.map(({ json }) => JSON.parse(json).price));
      throw new Error('It fails no batch.');
    }
  }
  const { start } = await fleetOf(Items);
  const { cache } = await start();

  await cache.warm([1, 2, 3]);

  expect(told).toEqual([[10, 10], [10]]);
});

describe('the working set', () => {
  const type = itemCache({ warmup: { blocking: 1, workingSet: true, detectHot: true } });

  it.each(['kept', 'emptied'])(
    'is in memory when a replacement turns ready, with Redis %s',
    async (state) => {
      const { start } = await fleetOf(type, { items: 900, ...withRedis() });
      const first = await start();
      await first.cache.getMany(range(301, 600));
      await warm(first.path, range(601, 900).map(String));
      await first.app.close();
      if (state === 'emptied') await redis.command('FLUSHALL');

      const { cache } = await start();

      expect(range(301, 900).filter((id) => !cache.peek(id))).toEqual([]);
      expect(cache.loads.flat()).toHaveLength(state === 'kept' ? 0 : 601);
    },
  );

  it('holds readiness back for no longer than its time limit', async () => {
    const { start, clock } = await fleetOf(type, { items: 9 });
    const first = await start();
    await first.cache.getMany([8, 9]);
    await first.app.close();
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    const { app, cache } = await start({
      waitUntilReady: false,
      prepare: (cache) => (cache.duringLoad = () => cache.loads.length > 1 && released),
    });
    await eventually(() => cache.loads.length === 2);
    expect(app.get(Readiness).isReady).toBe(false);

    clock.advance('3s');

    await app.get(Readiness).whenReady;
    expect(app.get(Readiness).state).toBe('warm');
    release();
  });
});

describe('a new instance beside a warm Redis', () => {
  it('reads only what has changed, even after the log that covered the loads was pruned', async () => {
    const { start, commit, database } = await fleetOf(itemCache({ warmup: { blocking: 200 } }), {
      items: 200,
      ...withRedis(),
    });
    const { catchUp, runJob } = await start();
    await commit('UPDATE items SET price = 12 WHERE id = 7');
    await catchUp();
    await eventually(async () => {
      await database.query(`UPDATE preheat.marks SET taken_at = taken_at - interval '1 hour'`);
      await runJob('log pruning');
      expect(await database.query('SELECT * FROM preheat.changes')).toEqual([]);
    });

    await runJob('restamp of item');
    const newcomer = await start();

    expect(newcomer.cache.loads).toEqual([[7]]);
  });

  it('finds stamps there that are raised unasked, with no load', async () => {
    const { start, commit } = await fleetOf(itemCache({ warmup: { blocking: 3 } }), withRedis());
    const { path, cache } = await start({ feed: { retention: '600ms' } });
    const position = async () => (await inRedis(path, '1')).stamp.position;
    const before = await position();

    await commit('UPDATE items SET price = 12 WHERE id = 2');

    await eventually(async () => (await position()) > before);
    expect(cache.loads).toEqual([[1, 2, 3]]);
  });
});
