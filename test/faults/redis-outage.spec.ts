import { describe, expect, it } from '@jest/globals';
import { isDeepStrictEqual } from 'node:util';
import { Bulkhead, Freshness } from 'nestjs-preheat';
import { warm } from '../../libs/preheat/src/cache/warm.js';
import { cleanUpLater, fleetOf, itemCache, range } from '../integration/library/fleet.js';
import { afterTheBound } from '../support/catalog.js';
import { eventually, type RedisServer, startProxy, startRedis } from '../support/index.js';
import { expectSharing } from './sharing.js';

async function ownRedis(): Promise<RedisServer> {
  const redis = await startRedis();
  cleanUpLater(() => redis.kill());
  return redis;
}

describe('Redis', () => {
  it('can be absent at boot, and is used once it is there', async () => {
    const redis = await ownRedis();
    await redis.kill();
    const cache = itemCache({ warmup: { blocking: 10 } });
    const { start } = await fleetOf(cache, { items: 1_000, realTime: true, preheat: { redis: redis.url } });
    const [a, b] = [await start(), await start()];
    expect(a.health()).toMatchObject({ status: 'degraded', redis: 'down', warmup: { state: 'warm' } });
    expect(await a.cache.read(1)).toMatchObject({ source: 'memory', value: { price: 10 } });

    await redis.restart();

    await expectSharing(a, b, 10);
  });

  it.each([
    ['killed', (redis: RedisServer) => redis.kill(), (redis: RedisServer) => redis.restart()],
    ['frozen', async (redis: RedisServer) => redis.pause(), async (redis: RedisServer) => redis.resume()],
  ])('can be %s: every read is answered, fresh and under the cap on queries', async (_, begin, end) => {
    const redis = await ownRedis();
    const options = {
      items: 3_000,
      realTime: true,
      preheat: { redis: { url: redis.url, timeout: '100ms' } },
    };
    const { start, database } = await fleetOf(itemCache(), options);
    const [a, b] = [await start(), await start()];
    await a.cache.getMany(range(1, 100));

    await begin(redis);
    await database.query('UPDATE items SET price = 12');
    await afterTheBound();
    for (const from of [1, 501, 1_001, 1_501]) {
      const answers = await a.cache.readMany(range(from, from + 499));
      expect(new Set(answers.map(({ source, value }) => `${source} ${value?.price}`))).toEqual(
        new Set(['database 12']),
      );
    }
    expect(a.app.get(Bulkhead).counts.peakInFlight).toBeLessThanOrEqual(4);
    await eventually(() => expect(a.health()).toMatchObject({ status: 'degraded', redis: 'down' }));

    await end(redis);
    await expectSharing(a, b, 2_000);
    expect((await b.cache.get(1))?.price).toBe(12);
  });

  it('can hang under a warm-up, and a reader of the same key does not wait for that', async () => {
    const redis = await ownRedis();
    const { start, clock } = await fleetOf(itemCache(), { preheat: { redis: redis.url } });
    const a = await start();
    await redis.command('CLIENT', 'PAUSE', 60_000, 'WRITE');
    let isWarm = false;
    const warming = a.cache.pin(1).then(() => (isWarm = true));
    await eventually(async () => /flags=b.*cmd=eval/.test(String(await redis.command('CLIENT', 'LIST'))));

    const reading = a.cache.read(1);
    await new Promise(setImmediate);
    clock.advance('250ms');

    expect(await reading).toMatchObject({ source: 'database', value: { price: 10 } });
    expect(isWarm).toBe(false);
    await redis.command('CLIENT', 'UNPAUSE');
    await warming;
  });

  it('can take a write that timed out long ago, and nobody is served it', async () => {
    const redis = await ownRedis();
    const slowNetwork = await startProxy(redis.url);
    cleanUpLater(() => slowNetwork.stop());
    const { start, commit, clock } = await fleetOf(itemCache(), { preheat: { redis: redis.url } });
    const [a, b] = [await start({ redis: slowNetwork.url }), await start()];
    const key = a.path.redis.keyOf('1');
    a.cache.duringLoad = () => slowNetwork.delay(500);
    await a.cache.get(1);
    await new Promise(setImmediate);
    clock.advance('2s');

    await commit('UPDATE items SET price = 12');
    await eventually(async () => String(await redis.command('GET', key)).includes('"price":10'));

    expect(await b.cache.read(1)).toMatchObject({ source: 'database', value: { price: 12 } });
  });

  it('gets a whole batch, each record with a life, although it has one of the keys already', async () => {
    const redis = await ownRedis();
    const { start } = await fleetOf(itemCache(), { items: 40, preheat: { redis: redis.url } });
    const { path } = await start();
    await redis.command('LPUSH', path.redis.keyOf('5'), 'x');

    for (const ids of [range(1, 20), range(21, 40)]) await warm(path, ids.map(String), { skipsRedis: true });

    const lives = await Promise.all(
      range(1, 40).map((id) => redis.command('PTTL', path.redis.keyOf(String(id)))),
    );
    expect(lives.filter((life) => Number(life) < 60_000)).toEqual([]);
  });

  it('keeps the later of two entries, whichever write lands last', async () => {
    const redis = await ownRedis();
    const { start, commit } = await fleetOf(itemCache(), { preheat: { redis: redis.url } });
    const [a, b] = [await start(), await start()];
    await a.cache.pin(1);
    await commit('UPDATE items SET price = 12');
    await b.cache.get(1);
    await b.cache.pin(1);

    await a.path.redis.write([a.path.memory.get('1')!]);

    expect(await redis.command('GET', a.path.redis.keyOf('1'))).toContain('"price":12');
  });
});

it('keeps two sites fresh over one Postgres, and one serves on when the other’s Redis is lost', async () => {
  const [east, west] = await Promise.all([ownRedis(), ownRedis()]);
  const { start, commit } = await fleetOf(itemCache());
  const [east1, east2] = [await start({ redis: east.url }), await start({ redis: east.url })];
  const [west1, west2] = [await start({ redis: west.url }), await start({ redis: west.url })];
  const readEverywhere = async () => {
    // Other tests commit on this server too, and an entry is shared only with instances that polled no later.
    for (const { app } of [east2, west2, east1, west1]) await app.get(Freshness).catchUp();
    const answers: string[] = [];
    for (const { cache, path } of [east1, east2, west1, west2]) {
      const { source, value } = await cache.read(1);
      answers.push(`${value?.price} from ${source}`);
      // A read does not wait for its write to Redis.
      await eventually(async () => {
        const [entry] = await path.redis.read(['1'], 'background');
        return typeof entry === 'object' ? isDeepStrictEqual(entry.value, value) : entry === 'unreached';
      });
    }
    return answers;
  };
  await eventually(() => [east1, east2, west1, west2].every(({ health }) => health()?.redis === 'up'));
  await readEverywhere();

  await commit('UPDATE items SET price = 11');
  expect(await readEverywhere()).toEqual([
    '11 from database',
    '11 from redis',
    '11 from database',
    '11 from redis',
  ]);

  await east.kill();
  await commit('UPDATE items SET price = 12');
  expect(await readEverywhere()).toEqual([
    '12 from database',
    '12 from database',
    '12 from database',
    '12 from redis',
  ]);
  expect([east1.health()?.status, west1.health()?.status]).toEqual(['degraded', 'up']);
});
