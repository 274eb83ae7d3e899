import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import type { CacheTuning, PreheatOptions } from 'nestjs-preheat';
import { fleetOf, itemCache, range } from '../integration/library/fleet.js';
import { afterTheBound } from '../support/catalog.js';
import { eventually, type RedisGroup, startRedisCluster, startRedisSentinel } from '../support/index.js';
import { expectSharing } from './sharing.js';

const SECURITY = { tls: true, password: 'p@ss/word:1' };

let sentinel: Awaited<ReturnType<typeof startRedisSentinel>>;
let cluster: RedisGroup;
beforeAll(async () => {
  [sentinel, cluster] = await Promise.all([
    startRedisSentinel(SECURITY),
    startRedisCluster({ ...SECURITY, replicas: true }),
  ]);
}, 120_000);
afterAll(() => Promise.all([sentinel.stop(), cluster.stop()]));

async function twoInstances(redis: PreheatOptions['redis'], options: CacheTuning = {}) {
  const { start, database } = await fleetOf(itemCache(options), {
    items: 10_000,
    realTime: true,
    preheat: { redis },
  });
  const [a, b] = [await start(), await start()];
  await expectSharing(a, b, 1_000);
  const expectFreshAfterAWrite = async () => {
    await database.query('UPDATE items SET price = 12 WHERE id <= 1020');
    await afterTheBound();
    for (const { cache } of [a, b]) {
      const items = await cache.getMany(range(1_001, 1_020));
      expect(new Set(items.map((item) => item?.price))).toEqual(new Set([12]));
    }
  };
  return { a, b, expectFreshAfterAWrite };
}

describe('Sentinel, with TLS and passwords', () => {
  it('is followed to the new primary when the old one hangs with its sockets open', async () => {
    const { a, b, expectFreshAfterAWrite } = await twoInstances({ url: sentinel.url, timeout: '1s' });
    const hung = await sentinel.primary();

    hung.pause();

    await expectFreshAfterAWrite();
    await expectSharing(a, b, 4_000);
    expect(await sentinel.primary()).not.toBe(hung);
  });
});

describe('a Cluster of three shards, with TLS and passwords', () => {
  it('has 500 ids read and 500 warmed with no error, spread over the shards', async () => {
    const { a, b } = await twoInstances(cluster.url);
    const failuresBefore = (await a.status()).redis.failures;

    await a.cache.getMany(range(1, 500));
    await a.cache.pin(range(501, 1_000));

    expect(new Set((await b.cache.readMany(range(1, 1_000))).map(({ source }) => source))).toEqual(
      new Set(['redis']),
    );
    expect((await a.status()).redis.failures).toBe(failuresBefore);
    for (const shard of cluster.servers.slice(0, 3))
      expect(await shard.command('DBSIZE')).toBeGreaterThan(250);
  });

  it('carries hot detection from one instance to the other', async () => {
    const { a, b } = await twoInstances(cluster.url, { warmup: { detectHot: true } });

    for (const _ of range(1, 150)) await a.cache.get(7);

    await eventually(() => b.path.memory.get('7') !== undefined);
  });

  it('stays fresh when a shard is killed, and is whole again on its replica', async () => {
    const { a, b, expectFreshAfterAWrite } = await twoInstances({ url: cluster.url, timeout: '1s' });

    await cluster.servers[0]!.kill();

    await expectFreshAfterAWrite();
    await expectSharing(a, b, 4_000);
  });
});
