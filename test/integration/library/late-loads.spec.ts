import { describe, expect, it } from '@jest/globals';
import { Audit, type CacheOptions, Freshness } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, inRedis, itemCache } from './fleet.js';
import { withRedis } from './redis.js';

/** A warm-up reads price 10, and stores it only after a reader has loaded 12. */
async function overtakenWarmUp(options: Partial<CacheOptions>, alsoCommit = '') {
  const { start, commit, clock } = await fleetOf(itemCache(options), withRedis());
  const instance = await start();
  const { cache } = instance;
  const { hasRead, release } = cache.holdNextLoad();
  const warming = cache.warm(1);
  await hasRead;
  await commit(`UPDATE items SET price = 12 WHERE id = 1; ${alsoCommit}`);

  const read = cache.get(1);
  await eventually(() => {
    clock.advance('50ms');
    return cache.loads.length === 2;
  });
  expect(await read).toMatchObject({ price: 12 });
  release();
  await warming;
  return instance;
}

describe('a load that ends after a later one', () => {
  it.each(['event', 'ttl'] as const)('does not put the older value back, with policy %s', async (policy) => {
    const { cache, path } = await overtakenWarmUp({ policy });

    expect(cache.peek(1)?.value).toMatchObject({ price: 12 });
    expect((await inRedis(path, '1')).value).toMatchObject({ price: 12 });
  });

  it('does not put back a value from before a restart of Postgres', async () => {
    const { cache } = await overtakenWarmUp({}, 'DELETE FROM preheat.epoch');

    expect(await cache.read(1)).toMatchObject({ source: 'memory', value: { price: 12 } });
  });

  it('is not taken for a change that no trigger reported', async () => {
    const { app } = await overtakenWarmUp({});

    for (let poll = 0; poll < 4; poll++) await app.get(Freshness).catchUp();

    expect([...app.get(Audit).missedChanges]).toEqual([]);
  });
});

it('pins the newer value when a key changes while the rest of its batch loads', async () => {
  const { start, commit } = await fleetOf(itemCache());
  const { cache } = await start();
  await cache.get(1);
  const { hasRead, release } = cache.holdNextLoad();
  const pinning = cache.pin([1, 2]);
  await hasRead;
  await commit('UPDATE items SET price = 12 WHERE id = 1');
  await cache.get(1);

  release();
  await pinning;

  expect(cache.peek(1)?.value).toMatchObject({ price: 12 });
});
