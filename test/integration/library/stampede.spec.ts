import { describe, expect, it } from '@jest/globals';
import { Lease } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache, range } from './fleet.js';
import { withRedis } from './redis.js';

describe('against a stampede', () => {
  it('answers 300 readers on three instances with one load', async () => {
    const { start } = await fleetOf(itemCache(), withRedis());
    const caches = [await start(), await start(), await start()].map(({ cache }) => cache);

    const items = await Promise.all(caches.flatMap((cache) => range(1, 100).map(() => cache.get(1))));

    expect(items.filter((item) => item?.price === 10)).toHaveLength(300);
    expect(caches.flatMap((cache) => cache.loads)).toEqual([[1]]);
  });

  it('reloads a changed key once, although each instance learns of the change at another position', async () => {
    const { start, database } = await fleetOf(itemCache(), withRedis());
    const instances = [await start(), await start(), await start()];
    await database.query('UPDATE items SET price = 12');
    // Other tests' open transactions hold the server's xmin back, so no instance polls until they have ended.
    const [{ xid } = {}] = await database.query('SELECT max(xid)::text AS xid FROM preheat.changes');
    await eventually(
      async () =>
        (await database.query('SELECT WHERE pg_snapshot_xmin(pg_current_snapshot()) > $1', [xid])).length > 0,
    );

    for (const { cache, catchUp } of instances) {
      await catchUp();
      expect(await cache.get(1)).toMatchObject({ price: 12 });
      await database.query('SELECT pg_current_xact_id()');
    }

    expect(instances.flatMap(({ cache }) => cache.loads)).toEqual([[1]]);
  });

  it('takes over from a lease holder that never finishes', async () => {
    const { start } = await fleetOf(itemCache(), withRedis('200ms'));
    const [holder, waiter] = [await start(), await start()];
    const { hasRead, release } = holder.cache.holdNextLoad();
    const stuck = holder.cache.get(1);
    await hasRead;

    expect(await waiter.cache.read(1)).toMatchObject({ source: 'database', value: { price: 10 } });

    release();
    await stuck;
  });

  it('hands the lease on at once when a load fails', async () => {
    const { start } = await fleetOf(itemCache(), withRedis('1h'));
    const [failing, next] = [await start(), await start()];
    failing.cache.duringLoad = () => Promise.reject(new Error('a bug'));
    await expect(failing.cache.get(1)).rejects.toThrow('a bug');

    expect((await next.cache.get(1))?.price).toBe(10);
    expect(next.app.get(Lease).counts.takeovers).toBe(0);
  });

  it('serves an expired but unchanged entry to fifty readers while one load renews it', async () => {
    const { start, clock } = await fleetOf(itemCache({ ttl: '1m' }));
    const { cache } = await start();
    await cache.get(1);
    clock.advance('90s');
    const { hasRead, release } = cache.holdNextLoad();

    const answers = await Promise.all(range(1, 50).map(() => cache.read(1)));
    await hasRead;
    release();

    expect(new Set(answers.map(({ source }) => source))).toEqual(new Set(['memory']));
    expect(cache.loads).toEqual([[1], [1]]);
  });

  it('does not serve an entry that is older than twice its life', async () => {
    const { start, clock } = await fleetOf(itemCache({ ttl: '5s' }), withRedis());
    const [a, b] = [await start(), await start()];
    await Promise.all([a.cache.get(1), a.cache.get(2)]);

    clock.advance('10s');

    expect([(await a.cache.read(1)).source, (await b.cache.read(2)).source]).toEqual([
      'database',
      'database',
    ]);
  });

  it('loads a key under constant writes at most once for each poll', async () => {
    const { start, database, clock } = await fleetOf(itemCache());
    const { cache, status } = await start();
    const pollsBefore = (await status()).feed.polls;

    for (let write = 0; write < 40; write++) {
      await database.query('UPDATE items SET price = price + 1');
      clock.advance('11ms');
      await Promise.all(range(1, 5).map(() => cache.get(1)));
    }

    const polls = (await status()).feed.polls - pollsBefore;
    expect(cache.loads.length).toBeGreaterThan(3);
    expect(cache.loads.length).toBeLessThanOrEqual(polls + 1);
    expect(polls).toBeLessThan(20);
  });

  it.each(['one key', 'a whole cache'])(
    'never expires %s that is pinned, and reloads it on a change',
    async (what) => {
      const { start, clock, commit } = await fleetOf(itemCache({ ttl: '1m', pinned: what !== 'one key' }));
      const { cache, path } = await start();
      await (what === 'one key' ? cache.pin(1) : cache.get(1));

      await commit('UPDATE items SET price = 12');
      expect((await cache.get(1))?.price).toBe(12);
      clock.advance('30d');
      await cache.get(1);

      expect(path.memory.get('1')?.dueAt).toBe(Infinity);
      expect(cache.loads).toEqual([[1], [1]]);
    },
  );
});
