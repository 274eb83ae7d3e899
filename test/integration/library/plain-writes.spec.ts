import { describe, expect, it } from '@jest/globals';
import { PreheatAdmin } from 'nestjs-preheat';
import { triggerOn } from './fleet.js';
import { twoInstances } from './two-instances.js';

describe('a change made with plain SQL', () => {
  it('reaches both instances within the bound, for one load between them', async () => {
    const { a, b, prices, commit } = await twoInstances();
    expect(await prices()).toEqual([10, 10]);

    await commit('UPDATE items SET price = 12 WHERE id = 1');

    expect(await prices()).toEqual([12, 12]);
    expect([...a.cache.loads, ...b.cache.loads]).toEqual([[1], [1]]);
  });

  it('is followed through joined and child rows, and touches no other entry', async () => {
    const sql = `INSERT INTO makers VALUES (1, 'Old'), (2, 'Other'); UPDATE items SET "makerId" = id WHERE id < 3`;
    const { a, commit } = await twoInstances({ sql });
    await a.cache.getMany([1, 2, 3]);

    await commit(`UPDATE makers SET name = 'New' WHERE id = 1; INSERT INTO parts VALUES (1, 3)`);
    expect(await a.cache.getMany([1, 2, 3])).toMatchObject([
      { maker: 'New' },
      { maker: 'Other' },
      { parts: 1 },
    ]);
    await commit('UPDATE parts SET "itemId" = 2');
    expect(await a.cache.getMany([1, 2, 3])).toMatchObject([{ parts: 0 }, { parts: 1 }, { parts: 0 }]);

    expect(a.cache.loads).toEqual([
      [1, 2, 3],
      [1, 3],
      [2, 3],
    ]);
  });

  it.each([
    ['DELETE', 'DELETE FROM items WHERE id = 1'],
    ['TRUNCATE', 'TRUNCATE items'],
    ['hiding the row', 'UPDATE items SET listed = false'],
    ['a new primary key', 'UPDATE items SET id = 9 WHERE id = 1'],
    [
      'a replica session',
      'SET session_replication_role = replica; DELETE FROM items; RESET session_replication_role',
    ],
  ])('removes the entry when it is %s', async (_, statement) => {
    const { prices, commit } = await twoInstances();
    await prices();

    await commit(statement);

    expect(await prices()).toEqual([undefined, undefined]);
  });

  it('reloads nothing if it changes no watched column, json included', async () => {
    const { a, commit } = await twoInstances({ sql: `UPDATE items SET notes = '{"a": 1}'` });
    await a.cache.getMany([1, 2]);

    await commit('UPDATE items SET views = views + 1, price = price');
    await commit(`UPDATE items SET notes = '{"a": 2}' WHERE id = 2`);
    await a.cache.getMany([1, 2]);

    expect(a.cache.loads).toEqual([[1, 2], [2]]);
  });

  it('is seen when made by a role with no rights in the preheat schema', async () => {
    const { database, prices, commit } = await twoInstances();
    const role = `writer_${new URL(database.url).pathname.slice(1)}`;
    await prices();

    await commit(
      `CREATE ROLE ${role}; GRANT ALL ON items TO ${role}; SET LOCAL ROLE ${role}; UPDATE items SET price = 12`,
    );

    expect(await prices()).toEqual([12, 12]);
  });

  it('is seen when it writes to, or truncates, one partition', async () => {
    const sql = `ALTER TABLE items RENAME TO plain;
      CREATE TABLE items (LIKE plain INCLUDING DEFAULTS) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF items FOR VALUES FROM (1) TO (100);
      INSERT INTO items SELECT * FROM plain`;
    const { prices, commit } = await twoInstances({ sql });
    await prices();

    await commit('UPDATE low SET price = 12');
    expect(await prices()).toEqual([12, 12]);
    await commit('TRUNCATE low');
    expect(await prices()).toEqual([undefined, undefined]);
  });

  it('runs none of the writer’s own functions with the trigger’s rights, whatever the search path', async () => {
    const { prices, commit } = await twoInstances();
    await prices();

    await commit(`CREATE FUNCTION public.current_setting(text, boolean) RETURNS text LANGUAGE sql AS $$SELECT '-2'$$;
      SET LOCAL search_path = public, pg_catalog; UPDATE items SET price = 12`);

    expect(await prices()).toEqual([12, 12]);
  });
});

describe('a missing trigger', () => {
  it('is reported, and its cache reads from Postgres until it is back', async () => {
    const { a, database, commit } = await twoInstances();
    const trigger = await triggerOn(database, 'items');
    await a.cache.get(1);

    await commit(`ALTER TABLE items DISABLE TRIGGER ${trigger}`);
    await a.cache.get(1);
    await commit('UPDATE items SET price = 12');

    expect(await a.cache.read(1)).toMatchObject({ source: 'database', value: { price: 12 } });
    expect(a.health()).toMatchObject({ status: 'degraded', reasons: ['A trigger is missing or disabled.'] });
    expect((await a.app.get(PreheatAdmin).status()).troubles).toEqual(['The trigger on items is disabled.']);

    await commit(`UPDATE items SET price = 13; ALTER TABLE items ENABLE ALWAYS TRIGGER ${trigger}`);
    expect((await a.cache.get(1))?.price).toBe(13);
    expect((await a.cache.read(1)).source).toBe('memory');
  });

  it('is noticed when the table is swapped for another', async () => {
    const { prices, commit } = await twoInstances();
    await prices();

    await commit(`CREATE TABLE fresh (LIKE items INCLUDING ALL); INSERT INTO fresh (id, price) VALUES (1, 12);
      ALTER TABLE items RENAME TO retired; ALTER TABLE fresh RENAME TO items`);

    expect(await prices()).toEqual([12, 12]);
  });
});
