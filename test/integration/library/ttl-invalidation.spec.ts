import { describe, expect, it } from '@jest/globals';
import { eventually, startProxy } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache } from './fleet.js';

describe.each(['ttl', 'version'] as const)('a %s cache', (policy) => {
  it('hears of an invalidation within the bound, on an instance that was idle', async () => {
    const { start, clock, database } = await fleetOf(itemCache({ policy }), {
      sql: `INSERT INTO makers VALUES (1, 'Old'); UPDATE items SET "makerId" = 1`,
    });
    const [a, b] = [await start(), await start()];
    await b.cache.get(1);
    clock.advance('11s');
    await b.catchUp();

    // The item's version does not cover its maker.
    await database.query(`UPDATE makers SET name = 'New'`);
    await a.cache.invalidate(1);
    clock.advance('101ms');

    expect((await b.cache.get(1))?.maker).toBe('New');
  });

  it('keeps serving from memory, unmarked, while the feed is down', async () => {
    const { start, clock, database } = await fleetOf(itemCache({ policy }));
    const proxy = await startProxy(database.url);
    cleanUpLater(() => proxy.stop());
    const { cache, status } = await start({ feed: { url: proxy.url } });
    await cache.get(1);

    await proxy.stop();
    clock.advance('101ms');

    expect((await cache.read(1)).source).toBe('memory');
    await eventually(async () => !(await status()).feed.isUp);
    expect(cache.peek(1) !== undefined).toBe(policy === 'ttl');
  });
});

it('keeps a ttl hit waiting for a frozen feed only briefly, and only once', async () => {
  const { start, clock, database } = await fleetOf(itemCache({ policy: 'ttl' }));
  const proxy = await startProxy(database.url);
  const { cache, status } = await start({ feed: { url: proxy.url } });
  cleanUpLater(() => proxy.stop());
  await cache.get(1);
  proxy.blackHole();
  clock.advance('101ms');

  const reading = cache.read(1);
  clock.advance('100ms');

  expect((await reading).source).toBe('memory');
  expect(cache.peek(1)?.source).toBe('memory');
  expect((await status()).feed.isUp).toBe(true);
});

it('lets a ttl cache with no change log answer without waiting for a poll', async () => {
  const { start, clock } = await fleetOf(itemCache({ policy: 'ttl' }), { isInstalled: false });
  const { cache } = await start();
  await cache.get(1);

  clock.advance('101ms');

  expect(cache.peek(1)?.value?.price).toBe(10);
});
