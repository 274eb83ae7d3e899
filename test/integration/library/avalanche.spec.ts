import { describe, expect, it } from '@jest/globals';
import { Bulkhead, UnavailableError } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache, range } from './fleet.js';
import { redis, withRedis } from './redis.js';

describe('against an avalanche', () => {
  it('spreads the ends of entries that are written together, in memory and in Redis', async () => {
    const { start, clock } = await fleetOf(itemCache({ policy: 'ttl', ttl: '100s' }), {
      items: 2_000,
      ...withRedis(),
    });
    const { cache, path, catchUp } = await start();
    await cache.getMany(range(1, 2_000));
    const lifeInRedis = async (id: number) =>
      Number(await redis.command('PTTL', path.redis.keyOf(String(id))));
    await eventually(async () => (await lifeInRedis(2_000)) > 0);
    const lives = await Promise.all(range(1, 40).map(lifeInRedis));
    expect(Math.max(...lives) - Math.min(...lives)).toBeGreaterThan(10_000);

    clock.advance('79s');
    const held: number[] = [];
    for (let second = 80; second <= 100; second++) {
      clock.advance('1s');
      await catchUp();
      held.push(range(1, 2_000).filter((id) => cache.peek(id)).length);
    }

    expect([held[0], held.at(-1)]).toEqual([2_000, 0]);
    expect(Math.max(...held.slice(1).map((count, at) => held[at]! - count))).toBeLessThan(200);
  });

  it('gives an entry from Redis no extra life', async () => {
    const { start, clock } = await fleetOf(
      itemCache({ policy: 'ttl', ttl: '1m', guards: { jitter: 0 } }),
      withRedis(),
    );
    const [a, b] = [await start(), await start()];
    await a.cache.get(1);
    clock.advance('59s');
    expect((await b.cache.read(1)).source).toBe('redis');

    clock.advance('2s');

    expect((await b.cache.read(1)).source).toBe('database');
  });

  it('keeps no reply from Redis alive for the sake of single entries', async () => {
    const { start } = await fleetOf(itemCache(), { items: 100, ...withRedis() });
    const [a, b] = [await start(), await start()];
    await a.cache.pin(range(1, 100));

    const answers = await b.cache.readMany(range(1, 100));

    expect(new Set(answers.map(({ source }) => source))).toEqual(new Set(['redis']));
    expect(Math.max(...answers.map(({ body }) => body!.bytes.buffer.byteLength))).toBeLessThan(200);
  });

  it('seldom asks Redis under a crawler, and fills it all the same', async () => {
    const { start } = await fleetOf(itemCache(), { items: 400, ...withRedis() });
    const a = await start();
    await a.cache.getMany(range(1, 300));
    const looks = async () => {
      const stats = String(await redis.command('INFO', 'commandstats'));
      return Number(/cmdstat_get:calls=(\d+)/.exec(stats)?.[1] ?? 0);
    };
    const before = await looks();

    for (const id of range(301, 332)) await a.cache.get(id);

    expect((await looks()) - before).toBeLessThan(8);
    await eventually(async () => (await redis.command('EXISTS', a.path.redis.keyOf('331'))) === 1);
  });

  it('asks Redis again once it finds that another instance has loaded the same keys', async () => {
    const { start } = await fleetOf(itemCache(), { items: 400, ...withRedis() });
    const [a, b] = [await start(), await start()];
    await b.cache.pin(range(301, 400));
    await a.cache.getMany(range(1, 300));
    let id = 301;
    expect((await a.cache.read(id)).source).toBe('database');

    await eventually(async () => (await a.cache.read(++id)).source === 'redis', { intervalMs: 100 });

    // The sixteenth look would have been made in any case.
    expect(id).toBeLessThan(316);
  });

  it('asks once for the uncached part of a batch, and keeps its order', async () => {
    const { start } = await fleetOf(itemCache(), {
      items: 95,
      sql: 'UPDATE items SET price = id',
      ...withRedis(),
    });
    const { cache } = await start();
    await cache.getMany(range(1, 60));
    const asked = range(1, 100).reverse();

    const items = await cache.getMany(asked);
    await cache.getMany(asked);

    expect(items.map((item) => item?.price)).toEqual(asked.map((id) => (id <= 95 ? id : undefined)));
    expect(cache.loads.slice(1)).toEqual([range(61, 100).reverse()]);
  });

  async function withOnePlace(database = {}) {
    const fleet = await fleetOf(itemCache(), {
      items: 100,
      preheat: { database: { concurrency: 1, ...database } },
    });
    const instance = await fleet.start();
    const { hasRead, release } = instance.cache.holdNextLoad();
    const first = instance.cache.get(1);
    await hasRead;
    return { ...fleet, ...instance, first, release, bulkhead: instance.app.get(Bulkhead) };
  }

  it('caps the queries in flight, grows batches meanwhile, and lets live reads go first', async () => {
    const { cache, release, bulkhead } = await withOnePlace();
    const waiting: Promise<unknown>[] = [cache.pin([50, 51, 52])];
    for (const id of [2, 3, 52]) {
      waiting.push(cache.get(id));
      await eventually(() => bulkhead.queuedKeys === waiting.length - 1);
    }

    release();
    await Promise.all(waiting);

    expect(cache.loads).toEqual([[1], [2, 3, 52], [50, 51]]);
    expect(bulkhead.counts.peakInFlight).toBe(1);
  });

  it('past the queue, answers with what is held, marked stale, or refuses at once', async () => {
    const { start, commit } = await fleetOf(itemCache(), {
      items: 9,
      preheat: { database: { concurrency: 1, queue: 2 } },
    });
    const { cache, app } = await start();
    await cache.get(9);
    await commit('UPDATE items SET price = 12');
    const { hasRead, release } = cache.holdNextLoad();
    const waiting: Promise<unknown>[] = [cache.get(1)];
    await hasRead;
    waiting.push(cache.getMany([2, 3]));
    await eventually(() => app.get(Bulkhead).queuedKeys === 2);

    await expect(cache.read(4)).rejects.toThrow('Too many reads');
    expect(await cache.read(9)).toMatchObject({ source: 'stale', value: { price: 10 } });
    await expect(cache.get(9)).rejects.toThrow(UnavailableError);

    release();
    await Promise.all(waiting);
  });

  it('releases the readers of a loader that never returns, and the next load works', async () => {
    const { cache, clock, first } = await withOnePlace();

    clock.advance('2s');

    await expect(first).rejects.toThrow('no answer within 2000 ms');
    expect((await cache.get(1))?.price).toBe(10);
  });

  it('cancels a query that it gave up on, so that it does not stay in flight', async () => {
    const { start, database, clock } = await fleetOf(itemCache());
    const { cache } = await start();
    const locker = await database.connect();
    cleanUpLater(() => locker.end());
    await locker.query('BEGIN; LOCK items');
    const blocked = async () =>
      (
        await database.query(
          `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`,
        )
      ).length;
    const read = cache.get(1);
    await eventually(async () => (await blocked()) === 1);

    clock.advance('2s');

    await expect(read).rejects.toThrow(UnavailableError);
    await eventually(async () => (await blocked()) === 0);
  });

  it('fails only the key that breaks a batch', async () => {
    const { cache } = await (await fleetOf(itemCache(), { items: 64 })).start();
    cache.duringLoad = (ids) => (ids.includes(13) ? Promise.reject(new Error('a bad row')) : undefined);

    const outcomes = await Promise.allSettled(range(1, 64).map((id) => cache.get(id)));

    expect(outcomes.flatMap(({ status }, at) => (status === 'rejected' ? [at + 1] : []))).toEqual([13]);
  });

  it('leaves one instance’s memory alone while another reads cold keys', async () => {
    const { start } = await fleetOf(itemCache(), { items: 10_000, ...withRedis() });
    const [a, b] = [await start(), await start()];
    await b.cache.getMany(range(1, 100));

    await a.cache.getMany(range(1, 10_000));
    await b.catchUp();

    expect([b.path.memory.count, range(1, 100).filter((id) => !b.cache.peek(id))]).toEqual([100, []]);
  });
});
