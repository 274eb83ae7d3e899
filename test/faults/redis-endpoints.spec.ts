import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { createServer } from 'node:tls';
import { Doctor } from 'nestjs-preheat';
import { PreheatTestingModule } from 'nestjs-preheat/testing';
import { cleanUpLater, fleetOf, itemCache, range } from '../integration/library/fleet.js';
import { boot } from '../integration/library/own-app.js';
import { eventually, startProxy, startRedis } from '../support/index.js';
import { expectSharing } from './sharing.js';

async function ownRedis(...config: string[]) {
  const redis = await startRedis({ config });
  cleanUpLater(() => redis.kill());
  return redis;
}

async function twoInstances(redis: string) {
  const { start } = await fleetOf(itemCache(), { items: 10_000, realTime: true, preheat: { redis } });
  return [await start(), await start()] as const;
}

const findingsOn = async ({ app }) =>
  (await app.get(Doctor).examine()).filter(({ check }) => check === 'redis' || check === 'eviction');

describe('one Redis endpoint', () => {
  it('is followed through a failover that leaves the connections open', async () => {
    const [old, promoted] = await Promise.all([ownRedis(), ownRedis()]);
    const endpoint = await startProxy(old.url);
    cleanUpLater(() => endpoint.stop());
    const [a, b] = await twoInstances(endpoint.url);
    await expectSharing(a, b, 0);

    endpoint.redirect(promoted.port);
    await old.command('REPLICAOF', '127.0.0.1', promoted.port);

    await expectSharing(a, b, 1_000);
  });

  it('is steadily degraded while it is full, and still read', async () => {
    const redis = await ownRedis('maxmemory-policy noeviction');
    const [a, b] = await twoInstances(redis.url);
    await a.cache.pin(range(1, 10));
    await redis.command('CONFIG', 'SET', 'maxmemory', '1');
    await eventually(() => a.health()?.status === 'degraded');

    for (const id of range(1, 10)) {
      await a.cache.get(100 + id);
      await b.cache.get(200 + id);
      await a.runJob('Redis probe');
      expect((await b.cache.read(id)).source).toBe('redis');
      expect(a.health()?.status).toBe('degraded');
    }
  });

  it('is used in full when it enforces hash slots', async () => {
    const redis = await ownRedis('cluster-enabled yes');
    await redis.command('CLUSTER', 'ADDSLOTS', ...range(0, 16_383));
    await eventually(async () =>
      expect(await redis.command('CLUSTER', 'INFO')).toContain('cluster_state:ok'),
    );
    const [a, b] = await twoInstances(redis.url);

    await expectSharing(a, b, 0);

    expect((await findingsOn(a))[0]).toMatchObject({
      verdict: 'ok',
      message: expect.stringContaining('hash slots'),
    });
    for (const { status } of [a, b]) expect((await status()).redis.failures).toBe(0);
  });

  it('works, and passes the doctor, for a user who may run no dangerous command', async () => {
    const redis = await ownRedis('user shop on >secret ~* +@all -@dangerous');
    const [a, b] = await twoInstances(redis.url.replace('//', '//shop:secret@'));

    await expectSharing(a, b, 0);

    expect(await findingsOn(a)).toMatchObject([{ verdict: 'ok' }, { verdict: 'skipped' }]);
  });

  it('is used in the database that its URL names, and in no other', async () => {
    const redis = await ownRedis();
    const { start } = await fleetOf(itemCache(), { realTime: true });

    await expect(start({ redis: `${redis.url}/99` })).rejects.toThrow('Redis refuses database 99');
    await (await start({ redis: `${redis.url}?db=3` })).cache.pin(1);

    expect(String(await redis.command('INFO', 'keyspace')).match(/db\d+/g)).toEqual(['db3']);
  });
});

it.each(['rediss', 'rediss+cluster'])('sends the server its name over %s', async (scheme) => {
  const names: string[] = [];
  const server = createServer({
    SNICallback(name, done) {
      names.push(name);
      done(new Error('No certificate.'));
    },
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUpLater(async () => server.close());
  const redis = `${scheme}://localhost:${(server.address() as AddressInfo).port}?family=4`;

  await boot({ imports: [PreheatTestingModule.forRoot({ redis, entities: [] })] });

  await eventually(() => expect(names[0]).toBe('localhost'));
});
