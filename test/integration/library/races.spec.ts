import { describe, expect, it } from '@jest/globals';
import { eventually } from '../../support/index.js';
import { range } from './fleet.js';
import { twoInstances } from './two-instances.js';

describe('transactions', () => {
  it.each([
    ['COMMIT', 12],
    ['ROLLBACK', 10],
  ])('show nothing while open, and after %s the price is %i', async (end, price) => {
    const { prices, session, clock } = await twoInstances();
    const writer = await session();
    await writer.query('BEGIN; SAVEPOINT inner_one; UPDATE items SET price = 12; RELEASE inner_one');
    clock.advance('101ms');
    expect(await prices()).toEqual([10, 10]);

    await writer.query(end);
    clock.advance('101ms');

    expect(await prices()).toEqual([price, price]);
  });

  it('both arrive when the first to write is the last to commit', async () => {
    const { prices, session, commit, clock } = await twoInstances();
    await Promise.all([prices(1), prices(2)]);
    const first = await session();
    await first.query('BEGIN; UPDATE items SET price = 11 WHERE id = 1');
    await commit('UPDATE items SET price = 22 WHERE id = 2');
    expect([await prices(1), await prices(2)]).toEqual([
      [10, 10],
      [22, 22],
    ]);

    await first.query('COMMIT');
    clock.advance('101ms');

    expect(await prices(1)).toEqual([11, 11]);
  });

  it('carry an invalidation with them', async () => {
    const { a, b, clock, prices } = await twoInstances();
    await prices();

    await a.dataSource.transaction(async (manager) => {
      await a.cache.invalidate(1, { manager });
      clock.advance('101ms');
      expect((await b.cache.read(1)).source).toBe('memory');
    });
    clock.advance('101ms');

    expect((await b.cache.read(1)).source).toBe('database');
  });

  it('are not needed to invalidate, and then the instance itself has caught up at once', async () => {
    const { a } = await twoInstances();
    await a.cache.getMany([1, 2]);

    await a.cache.invalidate(1);
    await a.cache.getMany([1, 2]);
    await a.cache.invalidateAll();
    await a.cache.getMany([1, 2]);

    expect(a.cache.loads).toEqual([[1, 2], [1], [1, 2]]);
  });
});

describe('a slow load that overlaps a write', () => {
  it.each(['a miss', 'a batch', 'a warm-up'])(
    'is never served to a later reader when it is %s',
    async (kind) => {
      const { a, commit, prices } = await twoInstances();
      const { hasRead, release } = a.cache.holdNextLoad();
      const slow =
        kind === 'a miss' ? a.cache.get(1) : kind === 'a batch' ? a.cache.getMany([1, 2]) : a.cache.pin(1);
      await hasRead;

      await commit('UPDATE items SET price = 12');
      await a.catchUp();
      const later = a.cache.get(1);
      release();
      await slow;

      expect((await later)?.price).toBe(12);
      expect(await prices()).toEqual([12, 12]);
    },
  );

  it('answers within two loads although the row changes during each', async () => {
    const { a, database, clock } = await twoInstances();
    a.cache.duringLoad = async () => {
      await database.query('UPDATE items SET price = price + 1');
      clock.advance('101ms');
      await a.catchUp();
    };
    const first = a.cache.get(1);
    await eventually(async () => (await a.status()).feed.changes > 0, { intervalMs: 0 });

    const seconds = await Promise.all(range(1, 20).map(() => a.cache.get(1)));

    expect((await first)?.price).toBe(10);
    expect(new Set(seconds.map((item) => item?.price))).toEqual(new Set([11]));
    expect(a.cache.loads).toHaveLength(2);
  });
});
