import { describe, expect, it } from '@jest/globals';
import { Freshness } from 'nestjs-preheat';
import { fleetOf, itemCache, range } from './fleet.js';
import { redis, withRedis } from './redis.js';

const ALL = range(1, 20);

describe('a warm-up beside a warm Redis', () => {
  it('loads only what Redis has changed, corrupt, under another key or not at all', async () => {
    const sql = 'UPDATE items SET price = id';
    const { start, commit } = await fleetOf(itemCache(), { items: ALL.length, sql, ...withRedis() });
    const [first, second] = [await start(), await start()];
    await first.cache.warm(ALL);
    const keyOf = (id: number) => first.path.redis.keyOf(String(id));
    await commit('UPDATE items SET price = 0 WHERE id = 1');
    await redis.command('SETRANGE', keyOf(2), 110, 'x');
    await redis.command('COPY', keyOf(9), keyOf(3), 'REPLACE');
    await redis.command('DEL', keyOf(4));
    await second.app.get(Freshness).catchUp();

    await second.cache.warm(ALL);

    expect(second.cache.loads.flat().sort((a, b) => a - b)).toEqual([1, 2, 3, 4]);
    expect((await second.cache.getMany(ALL)).map((item) => item?.price)).toEqual([0, ...ALL.slice(1)]);
  });

  it('loads for a pin what its loader has ended, or a joined row has changed', async () => {
    const sql = `INSERT INTO makers (id, name) VALUES (1, 'Old'); UPDATE items SET "makerId" = 1 WHERE id = 8`;
    const { start, commit, clock } = await fleetOf(itemCache(), { items: ALL.length, sql, ...withRedis() });
    const [first, second] = [await start(), await start()];
    first.cache.duringLoad = (_, { expireAt }) => expireAt(9, new Date(clock.now() + 1_000));
    await first.cache.pin(ALL);

    clock.advance('2s');
    await commit(`UPDATE makers SET name = 'New'`);
    await second.app.get(Freshness).catchUp();
    await second.cache.pin(ALL);

    expect(second.cache.loads).toEqual([[8, 9]]);
  });
});
