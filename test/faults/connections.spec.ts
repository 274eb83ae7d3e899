import { describe, expect, it } from '@jest/globals';
import { UnavailableError } from 'nestjs-preheat';
import type { ManualClock } from 'nestjs-preheat/testing';
import type pg from 'pg';
import { cleanUpLater, fleetOf, itemCache, poolOf, range } from '../integration/library/fleet.js';
import { afterTheBound } from '../support/catalog.js';
import { eventually, startPgBouncer, startProxy } from '../support/index.js';

async function proxyTo(url: string) {
  const proxy = await startProxy(url);
  cleanUpLater(() => proxy.stop());
  return proxy;
}

/** Lets time flow until `work` has settled, and says how much of it that took. */
async function timeTakenBy(work: Promise<unknown>, clock: ManualClock): Promise<number> {
  const startedAt = clock.elapsed();
  let isSettled = false;
  void Promise.allSettled([work]).then(() => (isSettled = true));
  await eventually(() => isSettled || (clock.advance('20ms'), false), { intervalMs: 0 });
  return clock.elapsed() - startedAt;
}

it('survives the loss of a connection that the pool has handed over, and nobody listens to yet', async () => {
  const { start, database } = await fleetOf(itemCache());
  const { cache, dataSource } = await start();
  const pool = poolOf(dataSource);
  const client = (await pool.connect()) as pg.PoolClient & { processID: number };
  const ended = new Promise((resolve) => client.once('end', resolve));

  await database.query('SELECT pg_terminate_backend($1)', [client.processID]);
  await ended;
  client.release();

  expect(await cache.get(1)).toMatchObject({ price: 10 });
});

describe('the feed’s connection', () => {
  it('is missed by the heartbeat when it drops all bytes, and comes back having missed nothing', async () => {
    const { start, database, commit, clock } = await fleetOf(itemCache());
    const network = await proxyTo(database.url);
    const { cache, health } = await start({ feed: { url: network.url } });
    await cache.getMany([1, 2]);

    network.blackHole();
    await commit('UPDATE items SET price = 12 WHERE id <> 2');
    const reading = cache.read(1);
    await timeTakenBy(reading, clock);
    expect(await reading).toMatchObject({ source: 'stale', value: { price: 10 } });
    expect(await cache.read(3)).toMatchObject({ source: 'database', value: { price: 12 } });
    expect(health()?.status).toBe('degraded');

    network.restore();
    await eventually(() => health()?.status === 'up' || (clock.advance('200ms'), false));
    expect(await cache.readMany([1, 2])).toMatchObject([
      { source: 'database', value: { price: 12 } },
      { source: 'memory', value: { price: 10 } },
    ]);
  });

  it('is replaced when Postgres terminates it, and no answer is marked', async () => {
    const { start, database, commit } = await fleetOf(itemCache());
    const { cache } = await start();
    await cache.get(1);

    const terminated = await database.query(
      `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
       WHERE datname = current_database() AND application_name = 'preheat feed'`,
    );
    await commit('UPDATE items SET price = 12');

    expect(terminated).toHaveLength(1);
    expect(await cache.read(1)).toMatchObject({ source: 'database', value: { price: 12 } });
  });
});

it("takes a connection that is lost between two queries of a load's transaction for an outage, and no fault", async () => {
  const { start, database } = await fleetOf(itemCache());
  const { cache } = await start();
  cache.duringLoad = (_, context) =>
    context.manager.transaction(async (manager) => {
      const [{ pid }] = await manager.query('SELECT pg_backend_pid() AS pid');
      await database.query('SELECT pg_terminate_backend($1)', [pid]);
      await eventually(() => manager.queryRunner?.isReleased === true);
      await manager.query('SELECT');
    });

  await expect(cache.get(1)).rejects.toThrow(UnavailableError);
});

describe('when Postgres falls silent', () => {
  async function instanceBehindProxy() {
    const fleet = await fleetOf(itemCache(), { preheat: { maxStaleIfError: '10m' } });
    const network = await proxyTo(fleet.database.url);
    const instance = await fleet.start({ url: network.url });
    // Nothing could be closed in good order through a black hole.
    cleanUpLater(() => network.stop());
    await instance.cache.get(1);
    return { ...fleet, ...instance, network };
  }

  it('readers wait for it once, and then what is not held is refused within half a second', async () => {
    const { cache, clock, network } = await instanceBehindProxy();
    network.blackHole();
    clock.advance('101ms');
    expect(await timeTakenBy(cache.read(1), clock)).toBeLessThan(1_100);

    expect((await cache.read(1)).source).toBe('stale');
    const cold = cache.read(2);
    expect(await timeTakenBy(cold, clock)).toBeLessThan(600);
    await expect(cold).rejects.toThrow(UnavailableError);
  });

  it('what is held is served for maxStaleIfError and no longer, and never by get()', async () => {
    const { cache, clock, network } = await instanceBehindProxy();
    await network.stop();

    clock.advance('9m');
    expect((await cache.read(1)).source).toBe('stale');
    await expect(cache.get(1)).rejects.toThrow(UnavailableError);
    clock.advance('2m');
    await expect(cache.read(1)).rejects.toThrow(UnavailableError);
  });

  it('a delete is known although the instance was idle until its last read', async () => {
    const { cache, clock, network, commit, catchUp, status } = await instanceBehindProxy();
    clock.advance('5m');
    await catchUp();
    expect((await cache.read(1)).source).toBe('memory');

    await commit('DELETE FROM items WHERE id = 1');
    await eventually(async () => (await status()).feed.changes === 1);
    await network.stop();
    clock.advance('101ms');

    await expect(cache.read(1)).rejects.toThrow(UnavailableError);
  });
});

describe('PgBouncer in transaction mode', () => {
  async function behindPooler(poolSize: number) {
    const fleet = await fleetOf(itemCache({ warmup: { blocking: 50 } }), { items: 100, realTime: true });
    const pooler = await startPgBouncer(fleet.database.url, { poolSize });
    cleanUpLater(() => pooler.stop());
    return { ...fleet, pooler };
  }

  it('can carry the loads, the feed and the pruning of two instances', async () => {
    const { start, database, pooler, logs } = await behindPooler(3);
    const options = { url: pooler.url, feed: { retention: '200ms' } } as const;
    const instances = [await start(options), await start(options)];

    for (const price of [11, 12, 13]) {
      await database.query('UPDATE items SET price = $1', [price]);
      await afterTheBound();
      const answers = await Promise.all(instances.map(({ cache }) => cache.getMany(range(1, 100))));
      expect(new Set(answers.flat().map((item) => item?.price))).toEqual(new Set([price]));
    }

    await eventually(async () => (await database.query('SELECT FROM preheat.changes')).length === 0);
    expect(logs.filter((line) => /failed|is down/.test(line))).toEqual([]);
  });

  it('can be full without a stale mark, when the feed has a way past it', async () => {
    const { start, database, pooler } = await behindPooler(1);
    const [through, past] = [
      await start({ url: pooler.url, database: { timeout: '2s' } }),
      await start({ url: pooler.url, feed: { url: database.url } }),
    ];

    await past.dataSource.transaction(async () => {
      await afterTheBound();
      expect((await through.cache.read(1)).source).toBe('stale');
      // On a busy machine, even a poll that has a way past can be late.
      await eventually(async () => expect((await past.cache.read(1)).source).toBe('memory'));
    });
  });
});
