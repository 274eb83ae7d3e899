import { expect, it } from '@jest/globals';
import type { Type } from '@nestjs/common';
import { DataSource, type MigrationInterface, type QueryRunner } from 'typeorm';
import { preheatMigration, preheatSql, preheatSqlOf } from 'nestjs-preheat';
import { Item, Maker, Part } from './entities.js';
import { cacheOf, ownApps, start } from './own-app.js';

const { connect, database, tablesOf } = ownApps();
const entities = [Item, Maker, Part];

const Items = cacheOf({ name: 'item', watch: Item });
const Makers = cacheOf({ name: 'maker', watch: [Maker] });
const AlsoItems = cacheOf({ name: 'also', watch: Item });
const Checked = cacheOf({ name: 'checked', watch: Item, policy: 'version' });
const ItemsByNotes = cacheOf({ name: 'item', watch: { entity: Item, columns: ['notes'] } });

class First1800000000001 extends preheatMigration([Items]) {}

/** The tables that have a trigger, once for each, or `undefined` if the schema is not there. */
async function installed() {
  const [row] = await database().query(`SELECT to_regnamespace('preheat') AS schema,
    ARRAY(SELECT tgrelid::regclass::text FROM pg_trigger WHERE NOT tgisinternal AND tgname NOT LIKE '%trunc' ORDER BY 1) AS tables`);
  return row?.schema === null && row.tables.length === 0 ? undefined : row?.tables;
}

const watches = (table = 'items') =>
  database().query(
    `SELECT json_array_elements(preheat.describe_table('${table}'::regclass) #> '{layout,watches}')`,
  );

async function migrated(...migrations: Type<MigrationInterface>[]) {
  const dataSource = await tablesOf({ entities, migrations });
  await dataSource.runMigrations();
  return dataSource;
}

/** The same database, as the next release migrates it. */
async function released(...migrations: Type<MigrationInterface>[]) {
  return connect({ entities, migrations, migrationsRun: true });
}

it('goes up, down without a trace, and up again', async () => {
  const dataSource = await migrated(First1800000000001);
  expect(await installed()).toEqual(['items']);

  await dataSource.undoLastMigration();
  expect(await installed()).toBeUndefined();
  await dataSource.query('INSERT INTO items VALUES (1)');
  await dataSource.runMigrations();

  expect(await (await start([Items], { dataSource })).get(Items).get(1)).toMatchObject({ price: 10 });
  expect((await dataSource.driver.createSchemaBuilder().log()).upQueries).toEqual([]);
});

it('undoes a second migration, and spares the trigger that it shares with the first', async () => {
  class Second1800000000002 extends preheatMigration([Items, AlsoItems, Makers]) {}
  const dataSource = await migrated(First1800000000001, Second1800000000002);
  expect(await installed()).toEqual(['items', 'makers']);

  await dataSource.undoLastMigration();

  expect(await installed()).toEqual(['items']);
});

it('keeps the change log for an earlier migration that has no triggers', async () => {
  class Log1800000000000 extends preheatMigration([Checked]) {}
  const dataSource = await migrated(Log1800000000000, First1800000000001);

  await dataSource.undoLastMigration();
  expect(await installed()).toEqual([]);
  await dataSource.undoLastMigration();
  expect(await installed()).toBeUndefined();
});

it('replaces the trigger of a watch that has changed, so that the columns it named can go', async () => {
  class Notes1800000000000 extends preheatMigration([ItemsByNotes]) {}
  await migrated(Notes1800000000000);

  const dataSource = await released(First1800000000001);

  expect(await installed()).toEqual(['items']);
  await dataSource.query(
    'ALTER TABLE items DROP notes; INSERT INTO items VALUES (1); UPDATE items SET price = 1',
  );
});

it('leaves the old release its trigger when a migration that replaced its watch is undone', async () => {
  class Notes1800000000002 extends preheatMigration([ItemsByNotes]) {}
  const dataSource = await migrated(First1800000000001, Notes1800000000002);

  await dataSource.undoLastMigration();
  expect(await installed()).toEqual(['items']);
  await dataSource.undoLastMigration();
  expect(await installed()).toBeUndefined();
});

it.each([
  ['a table that was renamed', 'ALTER TABLE items RENAME TO goods', ['goods', 'makers']],
  ['the doctor’s SQL', `SELECT preheat.install_trigger('parts')`, ['items', 'makers', 'parts']],
])('spares the trigger of %s in a migration for other caches', async (_, sql, tables) => {
  class Other1800000000002 extends preheatMigration([Makers]) {}
  await (await migrated(First1800000000001)).query(sql);

  await released(Other1800000000002);

  expect(await installed()).toEqual(tables);
});

it('can leave the replaced watch to a release that is still running', async () => {
  class Overlap1800000000002 extends preheatMigration([ItemsByNotes], { keepReplaced: true }) {}
  class Tidy1800000000003 extends preheatMigration([ItemsByNotes]) {}
  await migrated(First1800000000001);

  await released(Overlap1800000000002);
  expect(await watches()).toHaveLength(2);
  await released(Tidy1800000000003);
  expect(await watches()).toHaveLength(1);
});

it('forgets the watches of a cache that is retired', async () => {
  class Retire1800000000002 extends preheatMigration([Makers], { retired: ['item'] }) {}
  await migrated(First1800000000001);

  await released(Retire1800000000002);

  expect(await installed()).toEqual(['makers']);
});

it('replays on a new database, though the caches now watch what a later migration creates', async () => {
  class Early1800000000000 extends preheatMigration([ItemsByNotes, Makers]) {}
  class Tables1800000000001 {
    up = (runner: QueryRunner) =>
      runner.query(`INSERT INTO items VALUES (1); UPDATE items SET price = 1;
        ALTER TABLE items ADD notes json; CREATE TABLE makers (id integer PRIMARY KEY, name text)`);
    down = async () => {};
  }
  class Late1800000000002 extends preheatMigration([ItemsByNotes, Makers]) {}
  await (await tablesOf({ entities })).query('DROP TABLE makers; ALTER TABLE items DROP notes');

  await released(Early1800000000000, Tables1800000000001, Late1800000000002);

  expect(await installed()).toEqual(['items', 'makers']);
});

it('replays although `visible` names a value that a later migration adds to an enum', async () => {
  const Live = cacheOf({ watch: { table: 'posts', visible: { state: 'live' } } });
  class Early1800000000000 extends preheatMigration([Live]) {}
  class Value1800000000001 {
    up = (runner: QueryRunner) => runner.query(`ALTER TYPE state ADD VALUE 'live'`);
    down = async () => {};
  }
  class Late1800000000002 extends preheatMigration([Live]) {}
  await tablesOf({ entities: [] });
  await database().query(
    `CREATE TYPE state AS ENUM (); CREATE TABLE posts (id int PRIMARY KEY, state state)`,
  );
  await expect(database().query(preheatSql([Live]).up)).rejects.toThrow('"live"');

  await released(Early1800000000000, Value1800000000001, Late1800000000002);

  expect(await watches('posts')).toHaveLength(1);
});

it('gives SQL that can be run twice in each direction', async () => {
  const dataSource = await tablesOf({ entities });
  const { up, down } = preheatSql(dataSource, [Items, Makers]);

  await dataSource.query(up + up);
  expect(await installed()).toEqual(['items', 'makers']);
  await dataSource.query(down + down);
  expect(await installed()).toBeUndefined();
});

it('finds the DataSource and the caches among exports, without connecting', async () => {
  const expected = preheatSql(await tablesOf({ entities }), [Items, Makers]);
  const dataSource = new DataSource({ type: 'postgres', entities });

  expect(
    await preheatSqlOf([{ default: Promise.resolve(dataSource) }, { Items, Item, all: [Items, Makers] }]),
  ).toEqual(expected);
  await expect(preheatSqlOf([{ Items }])).rejects.toThrow('there is no TypeORM DataSource');
  await expect(preheatSqlOf([{ dataSource }])).rejects.toThrow('no class with @Cached');
});
