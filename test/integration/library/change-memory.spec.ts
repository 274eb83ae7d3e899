import { expect, it } from '@jest/globals';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { MemoryStore } from '../../../libs/preheat/src/stores/memory.js';
import { fleetOf, itemCache } from './fleet.js';

const A_DAY = 86_400_000;
const PARTS = '"public"."parts"';

async function start(memory: `${number}mb`) {
  const fleet = await fleetOf(itemCache(), { preheat: { memory } });
  const { app, cache } = await fleet.start();
  const feed = app.get(Feed);
  const commit = (sql: string) => fleet.commit(sql).then(() => feed.catchUp());
  const upkeep = (rounds: number, longestLife = A_DAY) => {
    for (let round = 0; round < rounds; round++) feed.releaseMemory(longestLife);
  };
  return { ...fleet, cache, feed, store: app.get(MemoryStore), commit, upkeep };
}

it('counts the changes that it remembers in the memory cap, and releases them', async () => {
  const { cache, feed, store, clock, commit, upkeep } = await start('1mb');
  await cache.get(1);
  for (const from of [1, 2, 3])
    await commit(`INSERT INTO items (id) SELECT generate_series(${from * 5_000}, ${from * 5_000 + 4_999})`);

  expect(feed.bytes).toBeGreaterThan(10_000);
  expect(feed.bytes).toBeLessThanOrEqual(store.capacity / 10);
  expect(store.bytes).toBeGreaterThan(feed.bytes);

  upkeep(1, 1_000);
  clock.advance('2s');
  upkeep(1, 1_000);
  expect(feed.bytes).toBe(0);
});

it("remembers a column's keys only while an entry depends on them", async () => {
  const { feed, commit, upkeep } = await start('16mb');
  await commit('INSERT INTO parts (id, "itemId") SELECT generate_series(1, 1000), 1');
  /** Whether a change to all parts but the first seems to have changed the first. */
  const isMistaken = async () => {
    const { stamp } = feed;
    await commit('UPDATE parts SET "itemId" = 3 - "itemId" WHERE id > 1');
    const { bytes } = feed;
    return [feed.changedSince(stamp, { topic: PARTS, column: 'id', values: ['1'] }), bytes > 100_000];
  };

  upkeep(2);
  expect(await isMistaken()).toEqual([true, false]);
  expect(await isMistaken()).toEqual([false, true]);
  upkeep(10);
  expect(await isMistaken()).toEqual([false, true]);

  await commit('UPDATE parts SET "itemId" = 3 - "itemId"');
  upkeep(4);
  expect(feed.bytes).toBeLessThan(1_000);
});
