import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Freshness } from 'nestjs-preheat';
import type { Entry } from '../../../libs/preheat/src/cache/entry.js';
import { LoaderCall } from '../../../libs/preheat/src/cache/loader-call.js';
import type { ReadPath } from '../../../libs/preheat/src/cache/read-path.js';
import { slabs } from '../../../libs/preheat/src/cache/record.js';
import { Maintenance } from '../../../libs/preheat/src/maintenance.js';
import { RedisStore } from '../../../libs/preheat/src/stores/redis.js';
import { startRedis, startRedisSentinel } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache, range } from './fleet.js';
import { redis, withRedis } from './redis.js';

const ITEMS = 1_000;
const ALL = range(1, ITEMS);
const PRICED_BY_ID = 'UPDATE items SET price = id';

/** A packed entry is a new object each time. */
const packedIn = ({ memory }: ReadPath) =>
  ALL.filter((id) => memory.peek(String(id)) !== memory.peek(String(id)));

/** `first` has warmed every item from Postgres into Redis, and `second` is cold. */
async function warmedFleet(preheat: object = withRedis().preheat) {
  const fleet = await fleetOf(itemCache(), { items: ITEMS, sql: PRICED_BY_ID, preheat });
  const [first, second] = [await fleet.start(), await fleet.start()];
  await first.cache.warm(ALL);
  return { ...fleet, first, second };
}

describe('warmed entries', () => {
  it('stay packed until they are read, whether they came from Postgres or from Redis', async () => {
    const { first, second } = await warmedFleet();
    await second.cache.warm(ALL);
    await second.cache.warm(ALL);

    for (const { cache, path } of [first, second]) {
      expect(packedIn(path)).toEqual(ALL);
      expect(await cache.read(7)).toMatchObject({ source: 'memory', value: { price: 7 } });
      expect(packedIn(path)).toHaveLength(ITEMS - 1);
      expect(path.memory.count).toBe(ITEMS);
    }
    expect(second.cache.loads).toEqual([]);
  });

  it.each(['warm', 'pin'])(
    'are loaded by %s() if Redis has them changed, corrupt, under another key or not at all',
    async (method) => {
      const { first, second, commit } = await warmedFleet();
      const keyOf = (id: number) => first.path.redis.keyOf(String(id));
      await commit('UPDATE items SET price = 0 WHERE id = 1');
      await redis.command('SETRANGE', keyOf(2), 110, 'x');
      await redis.command('COPY', keyOf(9), keyOf(3), 'REPLACE');
      await redis.command('DEL', keyOf(4));
      await second.app.get(Freshness).catchUp();

      await second.cache[method](ALL);

      expect(second.cache.loads.flat().sort((a, b) => a - b)).toEqual([1, 2, 3, 4]);
      expect((await second.cache.getMany(ALL)).map((item) => item?.price)).toEqual([0, ...ALL.slice(1)]);
    },
  );

  it('are loaded for a pin if a joined row has changed, or their loader has ended them', async () => {
    const sql = `INSERT INTO makers (id, name) VALUES (1, 'Old'); UPDATE items SET "makerId" = 1 WHERE id = 8`;
    const { start, commit, clock } = await fleetOf(itemCache(), { items: ITEMS, sql, ...withRedis() });
    const [first, second, third] = [await start(), await start(), await start()];
    first.cache.duringLoad = (ids, { expireAt }) =>
      ids.includes(9) && expireAt(9, new Date(clock.now() + 1_000));
    await first.cache.pin(ALL);

    clock.advance('2s');
    await second.cache.pin(ALL);
    await commit(`UPDATE makers SET name = 'New'`);
    await third.app.get(Freshness).catchUp();
    await third.cache.pin(ALL);

    expect([second.cache.loads, third.cache.loads]).toEqual([[[9]], [[8]]]);
  });

  it('are shown to afterWarmup, which unpacks only those whose value it reads', async () => {
    const { start } = await warmedFleet();
    const prices: number[] = [];
    const { cache, path } = await start({
      prepare(cache) {
        cache.afterWarmup = async (answers) => {
          prices.push(...answers.map(({ json }) => JSON.parse(String(json)).price));
          prices.push(-answers[0]!.value!.price);
        };
      },
    });

    await cache.warm(ALL);

    expect(prices).toEqual([...ALL, -1]);
    expect(packedIn(path)).toEqual(ALL.slice(1));
  });

  it('are shown to afterWarmup as they were loaded, while memory holds an older value', async () => {
    const { start, commit } = await fleetOf(itemCache());
    const prices: unknown[] = [];
    const { app, cache, path } = await start({
      prepare: (cache) => (cache.afterWarmup = async ([answer]) => prices.push(answer!.value!.price)),
    });
    await cache.get(1);
    await commit('UPDATE items SET price = 77');
    await app.get(Freshness).catchUp();
    cache.duringLoad = () => LoaderCall.current!.doNotKeep();

    await cache.warm(1);

    expect([prices, path.memory.get('1')!.value]).toMatchObject([[77], { price: 10 }]);
  });

  it('do not keep a whole buffer alive for the sake of a few', async () => {
    const { second } = await warmedFleet();
    const { cache, path } = second;
    await cache.warm(ALL);
    const { body } = await cache.read(1);

    for (const id of range(2, ITEMS - 10)) path.memory.forget(path.memory.get(String(id))!.id);

    const buffers = new Set([...path.memory.values()].map(({ record }) => record.buffer));
    expect([...buffers].reduce((sum, one) => sum + one.byteLength, 0)).toBeLessThan(2_500);
    expect(body!.bytes.buffer.byteLength).toBeLessThan(200);
    expect(await cache.getMany([1, ITEMS])).toMatchObject([{ price: 1 }, { price: ITEMS }]);
  });

  it('are void once their row changes, also after a sweep has raised the stamps of the rest', async () => {
    const { first, commit } = await warmedFleet();
    const { app, cache, path } = first;
    const { position } = path.memory.peek('6')!.stamp;
    await commit('UPDATE items SET price = 0 WHERE id = 5');
    await app.get(Freshness).catchUp();

    await app.get(Maintenance).sweep(path);

    expect(packedIn(path)).toEqual(ALL);
    const notRaised = ALL.filter((id) => path.memory.peek(String(id))!.stamp.position <= position);
    expect(notRaised).toEqual([5]);
    expect(await cache.readMany([5, 6])).toMatchObject([
      { source: 'database', value: { price: 0 } },
      { source: 'memory', value: { price: 6 } },
    ]);
  });

  it('keep their pins when they are read, and lose them on time', async () => {
    const { second, clock } = await warmedFleet();
    const { app, cache, path } = second;
    await cache.pin(ALL, { until: new Date(clock.now() + 5_000) });
    expect(packedIn(path)).toEqual(ALL);
    const { store } = path.memory;
    const pinned = store.pinnedBytes;

    for (const id of range(1, 10)) path.memory.get(String(id));
    expect([store.bytes, store.pinnedBytes]).toEqual([pinned, pinned]);

    clock.advance('6s');
    await app.get(Maintenance).sweep(path);
    expect([store.bytes, store.pinnedBytes]).toEqual([pinned, 0]);
  });

  it('lose their pins one at a time when a sale outgrows its room', async () => {
    const { start } = await fleetOf(itemCache({ batchSize: 100 }), {
      items: 2_000,
      preheat: { memory: '2mb' },
    });
    const { cache, path } = await start();
    const pinned = () => range(1, 2_000).filter((id) => path.memory.isPinned(String(id), 0));
    for (let first = 1; first < 2_000; first += 100) await cache.pin(range(first, first + 99));
    const before = pinned();
    expect(packedIn(path).length).toBeGreaterThan(500);

    await cache.getMany(before.slice(-20));

    expect(before.length - pinned().length).toBeGreaterThan(0);
    expect(before.length - pinned().length).toBeLessThan(10);
  });

  it('do not keep a job from the entries that are read, while more are warmed', async () => {
    const { cache, path } = await (await fleetOf(itemCache(), { items: 6_000 })).start();
    await cache.warm(range(1, 3_000));
    await cache.getMany(range(1, 10));
    const more = (await path.source.load(range(3_001, 6_000).map(String), {
      priority: 'background',
      depth: 0,
      onLoaded() {},
      allocate: slabs(),
    })) as Entry[];
    const visited = new Set<number>();

    const visiting = path.memory.visit(({ id }) => visited.add(Number(id)));
    path.memory.keepUnread(more, {});
    await visiting;

    expect(range(1, 3_000).filter((id) => !visited.has(id))).toEqual([]);
  });

  it('give the right values and are all accounted for, whatever is warmed, read and evicted', async () => {
    const { start } = await fleetOf(itemCache({ batchSize: 100 }), {
      items: 5_000,
      sql: PRICED_BY_ID,
      preheat: { ...withRedis().preheat, memory: '2mb' },
    });
    const { cache, path } = await start();
    const { memory } = path;
    const step = fc.record({
      action: fc.constantFrom('warm', 'warm', 'pin', 'unpin', 'getMany'),
      from: fc.integer({ min: 1, max: 4_900 }),
      count: fc.integer({ min: 1, max: 400 }),
      stride: fc.integer({ min: 1, max: 2 }),
    });

    let mostPacked = 0;
    for (const { action, from, count, stride } of fc.sample(step, { seed: 12, numRuns: 120 })) {
      const ids = [...range(0, count).map((at) => from + at * stride), from];
      await cache[action](ids);

      const held = [...memory.values()];
      const wrong = held.filter(({ id, json }) => json && !String(json).includes(`"price":${id},`));
      expect(wrong).toEqual([]);
      expect([held.length, new Set(held.map(({ id }) => id)).size]).toEqual([memory.count, memory.count]);
      expect(memory.store.bytes).toBeGreaterThanOrEqual(held.reduce((sum, { size }) => sum + size, 0));
      const buffers = [...new Set(held.map(({ record }) => record.buffer))];
      expect(memory.store.bytes).toBeGreaterThan(buffers.reduce((sum, one) => sum + one.byteLength, 0));
      expect(memory.store.bytes).toBeLessThanOrEqual(memory.store.capacity);
      mostPacked = Math.max(mostPacked, held.filter(({ queue }) => !queue).length);
    }

    expect(mostPacked).toBeGreaterThan(500);
    expect(memory.store.evictions).toBeGreaterThan(1_000);
    for (const { id } of Array.from(memory.values())) memory.forget(memory.get(id)?.id ?? id);
    expect([memory.count, memory.store.bytes]).toEqual([0, 0]);
  });
});

describe('the connection for warm-ups', () => {
  async function ownRedis(options: Parameters<typeof startRedis>[0]) {
    const server = await startRedis(options);
    cleanUpLater(() => server.kill());
    return server;
  }

  it.each([
    ['over TLS, with a password', async () => (await ownRedis({ tls: true, password: 'sécret' })).url],
    [
      'as a user, in a database',
      async () => {
        const { url } = await ownRedis({ password: 'other', config: ['user shop on >secret ~* +@all'] });
        return `${url.replace(':other@', 'shop:secret@')}/3`;
      },
    ],
    [
      'on the primary that Sentinel names',
      async () => {
        const sentinel = await startRedisSentinel({ tls: true, password: 'secret' });
        cleanUpLater(() => sentinel.stop());
        return sentinel.url;
      },
    ],
  ])('is made %s', async (_, urlOf) => {
    const { second } = await warmedFleet({ redis: { url: await urlOf(), timeout: '5s' } });

    await second.cache.warm(ALL);

    expect(second.cache.loads).toEqual([]);
    expect(packedIn(second.path)).toEqual(ALL);
  });

  it('is done without if Redis refuses it, at no cost to Postgres', async () => {
    const server = await ownRedis({});
    const { second } = await warmedFleet({ redis: { url: server.url, timeout: '5s' } });
    await server.command('CONFIG', 'SET', 'maxclients', '1');

    await second.cache.warm(ALL);

    expect([second.cache.loads, packedIn(second.path)]).toEqual([[], []]);
    expect(second.path.memory.count).toBe(ITEMS);
    expect(second.app.get(RedisStore).state).toBe('up');
  });
});
