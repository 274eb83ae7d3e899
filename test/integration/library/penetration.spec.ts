import { describe, expect, it } from '@jest/globals';
import { ExistenceFilters, InvalidKeyError } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache, range } from './fleet.js';

describe('against keys that do not exist', () => {
  it('refuses a malformed key before any I/O', async () => {
    const { cache, path } = await (await fleetOf(itemCache())).start();

    await expect(cache.getMany([1, 1.5])).rejects.toThrow(InvalidKeyError);

    expect([cache.loads, path.memory.count]).toEqual([[], 0]);
  });

  it('remembers an absence for a short while, or until the insert', async () => {
    const { start, clock, commit } = await fleetOf(itemCache());
    const { cache } = await start();
    await cache.getMany([8, 9]);
    await cache.getMany([8, 9]);

    await commit('INSERT INTO items (id) VALUES (8)');
    expect(await cache.getMany([8, 9])).toMatchObject([{ price: 10 }, undefined]);
    clock.advance('30s');
    await cache.getMany([8, 9]);

    expect(cache.loads).toEqual([[8, 9], [8], [9]]);
  });

  it('lets no flood of absences evict an entry', async () => {
    const { start } = await fleetOf(itemCache(), { items: 500, preheat: { memory: '1mb' } });
    const { cache, status } = await start();
    await cache.getMany(range(1, 500));

    await cache.getMany(range(1_000, 6_000));

    expect(range(1, 500).filter((id) => !cache.peek(id))).toEqual([]);
    expect((await status()).memory.bytes).toBeLessThanOrEqual(2 ** 20);
  });

  describe('the existence filter', () => {
    async function filtered(items = 12_000) {
      const fleet = await fleetOf(itemCache({ guards: { existenceFilter: true } }), { items });
      const instance = await fleet.start();
      const filter = instance.app.get(ExistenceFilters).for(instance.path.definition.watches[0]!);
      await eventually(() => filter.isBuilt);
      return { ...fleet, ...instance, filter };
    }

    it('answers 20,000 absent keys with next to no loads, and refuses no row', async () => {
      const { cache, filter } = await filtered();

      await cache.getMany(range(20_001, 40_000));

      expect(cache.loads.flat().length).toBeLessThan(40);
      expect(range(1, 12_000).filter((id) => filter.excludes(String(id)))).toEqual([]);
    });

    it('learns of a new row, and of a hidden one that is listed, within the bound', async () => {
      const { cache, commit } = await filtered(3);
      await commit('INSERT INTO items (id, listed) VALUES (7, true), (8, false)');
      await commit('UPDATE items SET listed = true');

      expect(await cache.getMany([7, 8, 9])).toMatchObject([{ price: 10 }, { price: 10 }, undefined]);
      expect(cache.loads).toEqual([[7, 8]]);
    });

    it('lets everything through after a bulk insert, and misses no row inserted while it is rebuilt', async () => {
      const { cache, commit, filter } = await filtered(3);
      await commit('INSERT INTO items (id) SELECT generate_series(100001, 112000)');
      expect(await cache.get(112_000)).toBeDefined();

      let id = 3;
      await eventually(
        async () => {
          await commit(`INSERT INTO items (id) VALUES (${++id})`);
          await cache.get(1);
          return filter.isBuilt;
        },
        { intervalMs: 0 },
      );

      expect(await cache.getMany(range(1, id))).not.toContain(undefined);
    });

    it('is rebuilt once many rows are deleted', async () => {
      const { cache, commit, filter } = await filtered(1_000);

      await commit('DELETE FROM items WHERE id > 500');
      await cache.get(1);

      await eventually(() =>
        expect(range(501, 1_000).filter((id) => !filter.excludes(String(id)))).toEqual([]),
      );
    });
  });
});
