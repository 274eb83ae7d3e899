import { describe, expect, it } from '@jest/globals';
import { fleetOf, itemCache } from './fleet.js';

describe('a cache with maxStaleness: 0', () => {
  // The clock stands still, so a bounded cache would never poll.
  it('sees a commit at once, and loads only what has changed', async () => {
    const { start, database } = await fleetOf(itemCache());
    const [exact, bounded] = [await start({ caches: { item: { maxStaleness: 0 } } }), await start()];
    for (const { cache } of [exact, bounded]) await cache.getMany([1, 2]);

    await database.query('UPDATE items SET price = 12 WHERE id = 1');

    expect((await bounded.cache.get(1))?.price).toBe(10);
    expect(exact.cache.peek(1)).toBeUndefined();
    const answers = await exact.cache.readMany([1, 2]);
    expect(answers.map(({ source, value }) => [source, value?.price])).toEqual([
      ['database', 12],
      ['memory', 10],
    ]);
  });

  it('is refused under a policy that hears of no commit', async () => {
    const { start } = await fleetOf(itemCache({ policy: 'ttl', maxStaleness: 0 }));

    await expect(start()).rejects.toThrow("has maxStaleness: 0, but under policy: 'ttl'");
  });
});
