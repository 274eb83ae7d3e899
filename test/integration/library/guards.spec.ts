import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Bulkhead, ExistenceFilters, InvalidKeyError, Lease, UnavailableError } from 'nestjs-preheat';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { MemoryStore } from '../../../libs/preheat/src/stores/memory.js';
import { eventually, type RedisServer, startRedis } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache, range } from './fleet.js';

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());
const withRedis = (lease = '20s') => ({ preheat: { redis: { url: redis.url, timeout: '5s', lease } } });

describe('against keys that do not exist', () => {
  it('refuses a malformed key before any I/O', async () => {
    const { cache, path } = await (await fleetOf(itemCache())).start();

    await expect(cache.getMany([1, 1.5])).rejects.toThrow(InvalidKeyError);

    expect([cache.loads, path.parts.shelf.count]).toEqual([[], 0]);
  });

  it('remembers an absence for a short while, or until the insert', async () => {
    const { start, clock, commit } = await fleetOf(itemCache());
    const { cache } = await start();
    await cache.getMany([8, 9]);
    await cache.getMany([8, 9]);

    await commit('INSERT INTO items (id) VALUES (8)');
    expect(await cache.getMany([8, 9])).toMatchObject([{ price: 10 }, undefined]);
    clock.advance('30s');
    await cache.getMany([8, 9]);

    expect(cache.loads).toEqual([[8, 9], [8], [9]]);
  });

  it('lets no flood of absences evict an entry', async () => {
    const { start } = await fleetOf(itemCache(), { items: 500, preheat: { memory: '1mb' } });
    const { cache, app } = await start();
    await cache.getMany(range(1, 500));

    await cache.getMany(range(1_000, 6_000));

    expect(range(1, 500).filter((id) => !cache.peek(id))).toEqual([]);
    expect(app.get(MemoryStore).bytes).toBeLessThanOrEqual(2 ** 20);
  });

  describe('the existence filter', () => {
    async function filtered(items = 12_000) {
      const fleet = await fleetOf(itemCache({ guards: { existenceFilter: true } }), { items });
      const instance = await fleet.start();
      const filter = instance.app.get(ExistenceFilters).for(instance.path.parts.definition.watches[0]!);
      await eventually(() => filter.isBuilt);
      return { ...fleet, ...instance, filter };
    }

    it('answers 20,000 absent keys with next to no loads, and refuses no row', async () => {
      const { cache, filter } = await filtered();

      await cache.getMany(range(20_001, 40_000));

      expect(cache.loads.flat().length).toBeLessThan(40);
      expect(range(1, 12_000).filter((id) => filter.excludes(String(id)))).toEqual([]);
    });

    it('learns of a new row, and of a hidden one that is listed, within the bound', async () => {
      const { cache, commit } = await filtered(3);
      await commit('INSERT INTO items (id, listed) VALUES (7, true), (8, false)');
      await commit('UPDATE items SET listed = true');

      expect(await cache.getMany([7, 8, 9])).toMatchObject([{ price: 10 }, { price: 10 }, undefined]);
      expect(cache.loads).toEqual([[7, 8]]);
    });

    it('lets everything through after a bulk insert, and misses no row inserted while it is rebuilt', async () => {
      const { cache, commit, filter } = await filtered(3);
      await commit('INSERT INTO items (id) SELECT generate_series(100001, 112000)');
      expect(await cache.get(112_000)).toBeDefined();

      let id = 3;
      await eventually(
        async () => {
          await commit(`INSERT INTO items (id) VALUES (${++id})`);
          await cache.get(1);
          return filter.isBuilt;
        },
        { intervalMs: 0 },
      );

      expect(await cache.getMany(range(1, id))).not.toContain(undefined);
    });

    it('is rebuilt once many rows are deleted', async () => {
      const { cache, commit, filter } = await filtered(1_000);

      await commit('DELETE FROM items WHERE id > 500');
      await cache.get(1);

      await eventually(() =>
        expect(range(501, 1_000).filter((id) => !filter.excludes(String(id)))).toEqual([]),
      );
    });
  });
});

describe('against a stampede', () => {
  it('answers 300 readers on three instances with one load', async () => {
    const { start } = await fleetOf(itemCache(), withRedis());
    const caches = [await start(), await start(), await start()].map(({ cache }) => cache);

    const items = await Promise.all(caches.flatMap((cache) => range(1, 100).map(() => cache.get(1))));

    expect(items.filter((item) => item?.price === 10)).toHaveLength(300);
    expect(caches.flatMap((cache) => cache.loads)).toEqual([[1]]);
  });

  it('reloads a changed key once, although each instance learns of the change at another position', async () => {
    const { start, commit, database } = await fleetOf(itemCache(), withRedis());
    const caches = [await start(), await start(), await start()].map(({ cache }) => cache);
    await commit('UPDATE items SET price = 12');
    // Other tests' open transactions hold the server's xmin back.
    const [{ xid } = {}] = await database.query('SELECT max(xid)::text AS xid FROM preheat.changes');
    await eventually(
      async () =>
        (await database.query('SELECT WHERE pg_snapshot_xmin(pg_current_snapshot()) > $1', [xid])).length > 0,
    );

    for (const cache of caches) {
      await cache.get(1);
      await database.query('SELECT pg_current_xact_id()');
    }

    expect(caches.flatMap((cache) => cache.loads)).toEqual([[1]]);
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
    clock.advance('2m');
    const { hasRead, release } = cache.holdNextLoad();

    const answers = await Promise.all(range(1, 50).map(() => cache.read(1)));
    await hasRead;
    release();

    expect(new Set(answers.map(({ source }) => source))).toEqual(new Set(['memory']));
    expect(cache.loads).toEqual([[1], [1]]);
  });

  it('loads a key under constant writes at most once for each poll', async () => {
    const { start, database } = await fleetOf(itemCache());
    const { cache } = await start();

    for (let write = 0; write < 20; write++) {
      await database.query('UPDATE items SET price = price + 1');
      await cache.get(1);
    }

    expect(cache.loads).toHaveLength(1);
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

      expect(path.parts.shelf.get('1')?.dueAt).toBe(Infinity);
      expect(cache.loads).toEqual([[1], [1]]);
    },
  );
});

describe('against an avalanche', () => {
  it('spreads the ends of entries that are written together, in memory and in Redis', async () => {
    const { start, clock } = await fleetOf(itemCache({ policy: 'ttl', ttl: '100s' }), {
      items: 2_000,
      ...withRedis(),
    });
    const { app, cache, path } = await start();
    await cache.getMany(range(1, 2_000));
    const lifeInRedis = async (id: number) =>
      Number(await redis.command('PTTL', path.parts.shared.keyOf(String(id))));
    await eventually(async () => (await lifeInRedis(2_000)) > 0);
    const lives = await Promise.all(range(1, 40).map(lifeInRedis));
    expect(Math.max(...lives) - Math.min(...lives)).toBeGreaterThan(10_000);

    clock.advance('79s');
    const held: number[] = [];
    for (let second = 80; second <= 100; second++) {
      clock.advance('1s');
      await app.get(Feed).catchUp();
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
      await eventually(() => bulkhead.liveReadsAreWaiting && bulkhead.queuedKeys === waiting.length - 1);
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
    await b.app.get(Feed).catchUp();

    expect([b.path.parts.shelf.count, range(1, 100).filter((id) => !b.cache.peek(id))]).toEqual([100, []]);
  });
});
