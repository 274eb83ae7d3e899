import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from '@jest/globals';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Column, Entity, JoinTable, ManyToMany, PrimaryColumn } from 'typeorm';
import { Freshness, preheatMigration, PreheatModule, preheatSql } from 'nestjs-preheat';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { Installer } from '../../../libs/preheat/src/nest/installer.js';
import { PROJECT_ROOT } from '../../support/index.js';
import { Item, Maker, Part } from './entities.js';
import { boot, cacheOf, ownApps, start } from './own-app.js';

const { database, tablesOf } = ownApps();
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
    const imports = [TypeOrmModule.forRoot(orm), PreheatModule.forRoot({ install: true })];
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

it('migrates entities with their junctions, and tables by name', async () => {
  @Entity('posts')
  class Post {
    @PrimaryColumn('integer') id!: number;
    @Column('text') title!: string;
    @ManyToMany(() => Maker) @JoinTable({ name: 'credits' }) makers!: Maker[];
  }
  class Tables1800000000000 extends preheatMigration([Post, 'parts', 'Back Office.Ledger']) {}
  const dataSource = await tablesOf({ entities: [...entities, Post], migrations: [Tables1800000000000] });
  await database().query('CREATE TABLE "Back Office"."Ledger" (amount numeric)');

  await dataSource.runMigrations();

  expect(await triggered()).toEqual(['"Back Office"."Ledger"', 'credits', 'parts', 'posts']);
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
  await expect(run('sql', 'nowhere.js')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cannot load'),
  });
});
