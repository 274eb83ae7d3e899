import { describe, expect, it } from '@jest/globals';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { eventually } from '../../support/index.js';
import { inRedis, range } from './fleet.js';
import { saleFleet } from './sale-fleet.js';
import { redis } from './redis.js';

type Instance = Awaited<ReturnType<Awaited<ReturnType<typeof saleFleet>>['join']>>;

/** Background work gets half of the places. Batches that run side by side may finish in any order. */
const ONE_BATCH_AT_A_TIME = { concurrency: 2 };

const hoursInRedis = async ({ path }: Instance, id: number) =>
  Math.round(Number(await redis.command('PTTL', path.redis.keyOf(String(id)))) / 3_600_000);

describe('a sale beside Redis', () => {
  it('reads each row once for the fleet, instances that start later included', async () => {
    const { join } = await saleFleet({ items: 10_500, preheat: { redis: redis.url } });
    const [a, b] = await Promise.all([join(), join()]);
    const holder = { held: 10_500, state: 'complete' };

    const job = await a.sell({ keys: range(1, 10_500), ratePerSecond: 28_000 });
    await b.sees(job, { state: 'done', warmed: 10_500, instances: [holder, holder] });
    const late = await join();

    expect(late.pinned()).toEqual(range(1, 10_500));
    expect([a, b, late].flatMap(({ loaded }) => loaded())).toHaveLength(10_500);
    expect(await hoursInRedis(a, 10_500)).toBe(12);
  });

  it('holds the first keys where memory is small, and stocks an emptied Redis with all', async () => {
    const { join } = await saleFleet({
      items: 1_000,
      preheat: { redis: redis.url, memory: '200kb', database: ONE_BATCH_AT_A_TIME },
    });
    const a = await join();
    const job = await a.sell({ keys: range(1, 1_000) });
    const { instances } = await a.sees(job, { state: 'done', warmed: 1_000, instances: [{ state: 'full' }] });
    expect(a.pinned()).toEqual(range(1, instances[0]!.held));
    expect(a.pinned().length).toBeGreaterThan(100);

    await redis.command('FLUSHALL');

    const keys = range(1, 1_000).map((id) => a.path.redis.keyOf(String(id)));
    await eventually(async () => expect(await redis.command('EXISTS', ...keys)).toBe(1_000));
    expect([await hoursInRedis(a, 1), await hoursInRedis(a, 1_000)]).toEqual([12, 12]);
    expect(a.loaded().filter((id) => id === 1)).toHaveLength(1);
  });

  it('keeps what lives only in Redis usable by newcomers, after the change log has moved on', async () => {
    const preheat = { redis: redis.url, feed: { retention: '600ms' } };
    const { join, database } = await saleFleet({ items: 501, preheat });
    const a = await join({ memory: '50kb' });
    await a.sees(await a.sell({ keys: range(1, 500) }), { state: 'done' });
    const feed = a.app.get(Feed);

    await database.query('UPDATE items SET price = 11 WHERE id = 501');
    await feed.catchUp();
    const { position } = feed.stamp;
    await eventually(async () => (await database.query('SELECT FROM preheat.changes')).length === 0);
    await eventually(async () => (await inRedis(a.path, '500')).stamp.position > position);
    const late = await join();

    expect(late.pinned()).toEqual(range(1, 500));
    expect([a, late].flatMap(({ loaded }) => loaded())).toHaveLength(500);
  });
});
