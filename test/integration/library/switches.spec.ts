import { expect, it } from '@jest/globals';
import { Doctor, PreheatAdmin, PreheatMetrics } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache } from './fleet.js';
import { saleFleet } from './sale-fleet.js';

/** How many loads two reads of one key take. */
async function loadsOf({ cache }, id = 1): Promise<number> {
  const before = cache.loads.length;
  await cache.get(id);
  await cache.get(id);
  return cache.loads.length - before;
}

it.each(['item', '*'])(
  'the switch %s holds with no Redis, on running instances and on new ones, until it is undone',
  async (name) => {
    const { start } = await fleetOf(itemCache(), { realTime: true });
    const [a, b] = [await start(), await start()];
    expect(await loadsOf(b)).toBe(1);

    await a.app.get(PreheatAdmin).setEnabled(name, false);

    expect([await loadsOf(a), await loadsOf(b), await loadsOf(b, 404)]).toEqual([2, 2, 2]);
    await a.app.close();
    const c = await start({ waitUntilReady: false });
    expect(await loadsOf(c)).toBe(2);
    expect(await c.app.get(PreheatAdmin).status()).toMatchObject({
      switchedOff: [name],
      caches: [{ isOff: true }],
    });
    expect(await c.app.get(PreheatMetrics).registry.metrics()).toContain(
      'preheat_switched_off{cache="item"} 1',
    );
    expect(await c.app.get(Doctor).examine()).toContainEqual(
      expect.objectContaining({ check: 'switches', verdict: 'warning' }),
    );

    await c.app.get(PreheatAdmin).setEnabled(name, true);

    await eventually(async () => expect([await loadsOf(b), await loadsOf(c)]).toEqual([0, 0]));
  },
);

it('a wrong entry does not come back when its cache is switched on again', async () => {
  const { start } = await fleetOf(itemCache(), { realTime: true });
  const { app, cache } = await start();
  const load = cache.load.bind(cache);
  cache.load = () => Promise.resolve(new Map([[1, { price: -1, maker: null, parts: 0 }]]));
  expect((await cache.get(1))?.price).toBe(-1);
  cache.load = load;

  await app.get(PreheatAdmin).setEnabled('item', false);
  await app.get(PreheatAdmin).setEnabled('item', true);

  expect((await cache.get(1))?.price).not.toBe(-1);
});

it('a sale and the start-up warm-up wait for a cache that is off, and readiness does not', async () => {
  const { join } = await saleFleet({}, itemCache({ warmup: { blocking: 2 } }));
  const a = await join();
  const kept = await a.sell({ keys: [50] });
  await a.sees(kept, { state: 'done' });
  await a.app.get(PreheatAdmin).setEnabled('item', false);
  const job = await a.sell({ keys: [7, 8, 9] });
  const b = await join();
  await b.sees(job, { state: 'running', warmed: 0, instances: [{ held: 0 }, { held: 0 }] });
  expect(b.loaded()).toEqual([]);

  await a.app.get(PreheatAdmin).setEnabled('item', true);

  await b.sees(job, { state: 'done', warmed: 3, instances: [{ held: 3 }, { held: 3 }] });
  await eventually(() => expect(b.loaded()).toEqual(expect.arrayContaining([1, 2, 50])));
});

it('a database without the table boots, and says what a switch needs', async () => {
  const { start, database } = await fleetOf(itemCache(), { realTime: true });
  await database.query('DROP TABLE preheat.switches');
  const { app } = await start();

  await expect(app.get(PreheatAdmin).setEnabled('*', false)).rejects.toThrow(/preheat.switches.*migration/);
});
