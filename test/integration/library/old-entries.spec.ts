import { describe, expect, it } from '@jest/globals';
import { eventually } from '../../support/index.js';
import { itemCache } from './fleet.js';
import { redis } from './redis.js';
import { triggerOn } from './fleet.js';
import { twoInstances } from './two-instances.js';

describe('Redis is not trusted', () => {
  it('when it comes back with older data', async () => {
    const { a, start, commit } = await twoInstances();
    await a.cache.pin(1);
    await redis.command('SAVE');
    await commit('UPDATE items SET price = 12');
    await a.cache.get(1);

    await redis.kill();
    await redis.restart();
    const newcomer = await start();

    expect(await redis.command('EXISTS', newcomer.path.redis.keyOf('1'))).toBe(1);
    expect((await newcomer.cache.get(1))?.price).toBe(12);
  });

  it.each([
    ['garbage', 'SET', 'not a record at all, though long enough to be taken for the head of one'],
    ['nothing', 'SET', ''],
    ['another type', 'LPUSH', 'x'],
  ])('when an entry is %s: it is a miss that heals', async (_, command, content) => {
    const { a, b } = await twoInstances();
    const key = a.path.redis.keyOf('1');
    await redis.command('DEL', key);
    await redis.command(command, key, content);

    expect(await a.cache.read(1)).toMatchObject({ source: 'database', value: { price: 10 } });
    expect(await b.cache.read(1)).toMatchObject({ source: 'redis', value: { price: 10 } });
  });

  it('across releases: neither reads the other’s shape, and a write reaches both', async () => {
    const { a, start, commit } = await twoInstances();
    const next = await start({ as: itemCache({ shape: 2 }) });
    await a.cache.get(1);
    expect((await next.cache.read(1)).source).toBe('database');

    await commit('UPDATE items SET price = 12');

    expect([(await a.cache.get(1))?.price, (await next.cache.get(1))?.price]).toEqual([12, 12]);
  });
});

describe('an instance that starts later', () => {
  it('adopts what is unchanged in Redis, and loads only what has changed since', async () => {
    const { a, start, commit } = await twoInstances();
    await a.cache.pin([1, 2, 3]);
    await commit('UPDATE items SET price = 12 WHERE id = 2');

    const newcomer = await start();

    expect(await newcomer.cache.getMany([1, 2, 3])).toMatchObject([
      { price: 10 },
      { price: 12 },
      { price: 10 },
    ]);
    expect(newcomer.cache.loads).toEqual([[2]]);
  });

  it('distrusts what is older than a spell with the trigger off', async () => {
    const { a, database, start, commit } = await twoInstances();
    await a.cache.pin(1);
    const trigger = await triggerOn(database, 'items');
    await commit(`ALTER TABLE items DISABLE TRIGGER ${trigger}; UPDATE items SET price = 12;
      ALTER TABLE items ENABLE ALWAYS TRIGGER ${trigger}`);

    expect((await (await start()).cache.get(1))?.price).toBe(12);
    expect((await a.cache.get(1))?.price).toBe(12);
  });
});

describe('pruning', () => {
  const prune = async ({ a, database }: Awaited<ReturnType<typeof twoInstances>>) => {
    const age = `UPDATE preheat.marks SET taken_at = taken_at - interval '1 hour'`;
    await a.catchUp();
    await eventually(async () => {
      await database.query(age);
      await a.runJob('log pruning');
      expect(await database.query('SELECT * FROM preheat.changes')).toEqual([]);
    });
  };

  it('hides no change from an instance that was paused, or from one that starts afterwards', async () => {
    const fleet = await twoInstances();
    const { b, database, clock, start } = fleet;
    await b.cache.pin(1);
    await database.query('UPDATE items SET price = 12');

    await prune(fleet);
    const newcomer = await start();
    expect((await newcomer.cache.get(1))?.price).toBe(12);
    clock.advance('101ms');

    expect((await b.cache.get(1))?.price).toBe(12);
    expect((await b.status()).feed.restarts).toBe(1);
  });

  it('keeps the rows of a transaction that was open at the oldest mark', async () => {
    const fleet = await twoInstances();
    const writer = await fleet.session();
    await writer.query('BEGIN; UPDATE items SET price = 12 WHERE id = 1');
    await fleet.commit('UPDATE items SET price = 22 WHERE id = 2');
    await prune(fleet);
    await fleet.b.catchUp();
    await fleet.prices();

    await writer.query('COMMIT');
    await fleet.a.runJob('log pruning');
    fleet.clock.advance('101ms');

    expect(await fleet.prices()).toEqual([12, 12]);
  });
});

describe('a new epoch', () => {
  it('voids every entry, and drops log rows that came with a dump', async () => {
    const { database, prices, commit } = await twoInstances();
    await prices();
    const trigger = await triggerOn(database, 'items');

    await commit(`UPDATE items SET price = 12; DELETE FROM preheat.changes; DELETE FROM preheat.epoch;
      INSERT INTO preheat.changes VALUES ('999999999', '${trigger}', '1', false)`);

    expect(await prices()).toEqual([12, 12]);
    expect(await database.query('SELECT * FROM preheat.changes')).toEqual([]);
  });
});
