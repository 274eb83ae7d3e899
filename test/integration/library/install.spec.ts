import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, jest } from '@jest/globals';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Column, Entity, JoinTable, ManyToMany, ManyToOne, PrimaryColumn } from 'typeorm';
import pg from 'pg';
import { Doctor, Freshness, preheatMigration, PreheatModule, preheatSql } from 'nestjs-preheat';
import { ChangeLog } from '../../../libs/preheat/src/freshness/change-log.js';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { Installer } from '../../../libs/preheat/src/nest/installer.js';
import { Postgres } from '../../../libs/preheat/src/postgres/postgres.js';
import { eventually, patiently, PROJECT_ROOT } from '../../support/index.js';
import { Item, Maker, Part } from './entities.js';
import { cleanUpLater } from './fleet.js';
import { boot, cacheOf, ownApps, start } from './own-app.js';

const { connect, database, tablesOf } = ownApps();
const entities = [Item, Maker, Part];
const Items = cacheOf<number>({ name: 'item', watch: Item });

const triggered = async () =>
  (
    await database().query(
      'SELECT DISTINCT tgrelid::regclass::text AS name FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1',
    )
  ).map(({ name }) => name as string);

it('boots with install: true on an empty schema that TypeORM drops and makes each time', async () => {
  await tablesOf({ entities: [] });
  const orm = {
    type: 'postgres',
    url: database().url,
    entities,
    synchronize: true,
    dropSchema: true,
  } as const;

  for (const price of [11, 12]) {
    const imports = [TypeOrmModule.forRoot(orm), PreheatModule.forRoot(patiently({ install: true }))];
    const app = await boot({ imports, providers: [Items] });
    expect(await app.get(Items).get(1)).toBeUndefined();
    await database().query(`INSERT INTO items (id, price) VALUES (1, ${price})`);
    await app.get(Freshness).catchUp();
    expect(await app.get(Items).get(1)).toMatchObject({ price });
    await app.close();
  }
});

it('installs from several instances at once, and covers a table at run time only with install: true', async () => {
  const dataSource = await tablesOf({ entities });
  const [eager] = await Promise.all([1, 2, 3].map(() => start([Items], { dataSource, install: true })));
  const careful = await start([Items], { dataSource });
  const makers = [{ schema: 'public', name: 'makers' }];

  expect([await careful.get(Installer).cover(makers), await triggered()]).toEqual([false, ['items']]);
  expect([await eager!.get(Installer).cover(makers), await triggered()]).toEqual([true, ['items', 'makers']]);
  expect(eager!.get(Feed).table('"public"."makers"')).toBeDefined();
});

it('covers many tables in one transaction, and leaves one that a writer holds for a later call', async () => {
  const dataSource = await tablesOf({ entities });
  await database().query('CREATE TABLE notes (body text)');
  const app = await start([], { dataSource, install: true });
  const installer = app.get(Installer);
  const cover = (name: string) => installer.cover([{ schema: 'public', name }]);
  const writer = await database().connect();
  cleanUpLater(() => writer.end());
  await writer.query('BEGIN; INSERT INTO items VALUES (1)');
  const transaction = jest.spyOn(app.get(Postgres), 'transaction');

  expect(await Promise.all(['makers', 'items', 'nothing', 'notes'].map(cover))).toEqual([
    true,
    false,
    false,
    true,
  ]);
  expect(transaction).toHaveBeenCalledTimes(1);

  await writer.query('COMMIT');
  await eventually(() => cover('items'));
  expect(await triggered()).toEqual(['items', 'makers', 'notes']);
});

it('gives all instances one secret, and makes another after a restore with no rows', async () => {
  const dataSource = await tablesOf({ entities });
  const secretOf = async (install = true) => (await start([], { dataSource, install })).get(ChangeLog).secret;
  expect(await secretOf(false)).toBeUndefined();

  const first = await secretOf();
  expect([first?.length, await secretOf()]).toEqual([32, first]);
  await database().query('TRUNCATE preheat.secret');

  const second = await secretOf(false);
  expect([second?.length, second?.equals(first!)]).toEqual([32, false]);
});

it('installs, polls and examines whatever type parsers the pool has', async () => {
  await tablesOf({ entities });
  const types = {
    getTypeParser: (type: number) =>
      type === pg.types.builtins.TEXT ? String : (text: string) => ({ text }),
  };
  const pool = new pg.Pool({ connectionString: database().url, types });
  cleanUpLater(() => pool.end());
  const Rows = cacheOf<number>({ watch: 'items', guards: { existenceFilter: true } });
  const app = await start([Rows], { pool, install: true });
  expect(await app.get(Rows).get(1)).toBeUndefined();

  await database().query('INSERT INTO items (id, price) VALUES (1, 11)');
  await app.get(Freshness).catchUp();

  expect(await app.get(Rows).get(1)).toMatchObject({ price: { text: '11' } });
  expect((await app.get(Doctor).examine()).filter(({ verdict }) => verdict === 'fault')).toEqual([]);
});

it('migrates all tables but those left out, which a later migration may change', async () => {
  class All1800000000000 extends preheatMigration('all', { except: [Part, 'migrations'] }) {}
  class Fewer1800000000001 extends preheatMigration('all', { except: [Part, 'migrations', 'events'] }) {}
  const dataSource = await tablesOf({ entities, migrations: [All1800000000000] });
  await database()
    .query(`CREATE TABLE "Back Office"."Ledger" (amount numeric); CREATE VIEW cheap AS TABLE items;
    CREATE TABLE events (id int) PARTITION BY LIST (id); CREATE TABLE early PARTITION OF events DEFAULT`);

  await dataSource.runMigrations();
  expect(await triggered()).toEqual(['"Back Office"."Ledger"', 'early', 'events', 'items', 'makers']);
  const feed = (await start([], { dataSource })).get(Feed);
  const [before, ledger] = [feed.stamp, { topic: '"Back Office"."Ledger"' }];
  expect(feed.changedSince(before, ledger)).toBe(false);
  await database().query('INSERT INTO "Back Office"."Ledger" VALUES (1)');
  await feed.catchUp();
  expect(feed.changedSince(before, ledger)).toBe(true);

  await connect({ entities, migrations: [Fewer1800000000001], migrationsRun: true });
  expect(await triggered()).toEqual(['"Back Office"."Ledger"', 'items', 'makers']);
});

it('boots with install: true while a backup reads every table', async () => {
  const dataSource = await tablesOf({ entities });
  await (await start([Items], { dataSource, install: true })).close();
  const tables = await database().query(
    `SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables WHERE schemaname IN ('public', 'preheat')`,
  );
  const backup = await database().connect();
  await backup.query(`BEGIN; LOCK ${tables.map(({ name }) => name as string).join()} IN ACCESS SHARE MODE`);

  const app = await start([Items], { dataSource, install: true });
  expect(await app.get(Items).read(1)).toMatchObject({ source: 'database' });
  await backup.query('ROLLBACK');
});

it('migrates entities with their junctions and eager relations, and tables by name', async () => {
  @Entity('authors')
  class Author {
    @PrimaryColumn('integer') id!: number;
    @ManyToOne(() => Item, { eager: true }) favourite!: Item;
  }
  @Entity('posts')
  class Post {
    @PrimaryColumn('integer') id!: number;
    @Column('text') title!: string;
    @ManyToOne(() => Author, { eager: true }) author!: Author;
    @ManyToMany(() => Maker) @JoinTable({ name: 'credits' }) makers!: Maker[];
  }
  class Tables1800000000000 extends preheatMigration([Post, 'parts', 'Back Office.Ledger']) {}
  const dataSource = await tablesOf({
    entities: [...entities, Author, Post],
    migrations: [Tables1800000000000],
  });
  await database().query('CREATE TABLE "Back Office"."Ledger" (amount numeric)');

  await dataSource.runMigrations();

  expect(await triggered()).toEqual([
    '"Back Office"."Ledger"',
    'authors',
    'credits',
    'items',
    'parts',
    'posts',
  ]);
});

it('prints SQL for plain tables, which names a table that is missing', async () => {
  await tablesOf({ entities });
  const bin = join(PROJECT_ROOT, 'libs/preheat/dist/esm/bin.js');
  const run = (...args: string[]) => promisify(execFile)(process.execPath, [bin, ...args]);

  await database().query((await run('sql', '--tables', 'items, makers')).stdout);
  expect(await triggered()).toEqual(['items', 'makers']);
  await expect(database().query(preheatSql(['itmes']).up)).rejects.toThrow('"itmes" does not exist');
  await database().query(preheatSql(['makers', 'items']).down);
  expect(await triggered()).toEqual([]);
  await database().query((await run('sql', '--all', '--except', 'parts')).stdout);
  expect(await triggered()).toEqual(['items', 'makers']);
  await database().query(preheatSql('all').down);
  expect(await triggered()).toEqual([]);
  await expect(database().query(preheatSql('all', { except: ['prats'] }).up)).rejects.toThrow('"prats"');
  await expect(run('sql', 'nowhere.js')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cannot load'),
  });
});
