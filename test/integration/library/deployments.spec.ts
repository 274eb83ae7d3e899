import { afterAll, describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import {
  Cache,
  Cached,
  Freshness,
  type LoadContext,
  PreheatAdmin,
  PreheatModule,
  SaleWarmup,
} from 'nestjs-preheat';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import { Ranking } from '../../../libs/preheat/src/warmup/ranking.js';
import { createDatabase, eventually, patiently } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache } from './fleet.js';
import { cacheOf, ownApps, start as startApp } from './own-app.js';
import { withRedis } from './redis.js';

const { database: shared, connect, tablesOf } = ownApps();

@Entity('accounts')
class Account {
  @PrimaryColumn('int') id!: number;
  @Column('text') name!: string;
}

describe('deployments on one database and one Redis', () => {
  const [ann, bob] = ['ann', 'bob'].map((name) => `${name}_${randomBytes(4).toString('hex')}`);
  const sql = `
    DO $$ BEGIN CREATE ROLE ${ann}; CREATE ROLE ${bob}; EXCEPTION WHEN duplicate_object THEN END $$;
    GRANT pg_read_all_data, pg_write_all_data TO ${ann}, ${bob};
    ALTER TABLE items ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON items USING (current_user = '${ann}' OR current_setting('app.tenant', true) = 'ann');
    CREATE SCHEMA empty;
    CREATE VIEW empty.items AS SELECT *, xmin FROM public.items WHERE false`;

  it.each([
    ['role', `-c role=${ann}`, `-c role=${bob}`],
    ['search path', '-c search_path=public', '-c search_path=empty,public'],
    ['tenant setting', `-c role=${bob} -c app.tenant=ann`, `-c role=${bob} -c app.tenant=bob`],
  ])('share no entry, hot key, sale or status with another %s', async (_, own, other) => {
    const type = itemCache({ policy: 'version', warmup: { detectHot: true } });
    const { start, database } = await fleetOf(type, { sql, ...withRedis() });
    const as = (options: string) => start({ url: `${database.url}?options=${encodeURIComponent(options)}` });
    const [owner, colleague, stranger] = [await as(own), await as(own), await as(other)];
    await owner.cache.pin(1);
    await owner.cache.get(1);
    await owner.app.get(Ranking).trafficOf(owner.path)?.report();
    await owner.app.get(Ranking).save(owner.path);
    await owner.app.get(SaleWarmup).start({ cache: 'item', keys: [2], label: 'Secret' });
    const seenBy = async ({ app, path, cache }: typeof owner) => ({
      ranked: await app.get(Ranking).workingSet(path),
      sales: (await app.get(SaleWarmup).list()).map(({ label }) => label),
      instances: (await app.get(PreheatAdmin).status()).instances.length,
      item: await cache.read(1).then(({ source, value }) => `${value?.price} from ${source}`),
    });

    expect(await seenBy(stranger)).toEqual({
      ranked: [],
      sales: [],
      instances: 1,
      item: 'undefined from database',
    });
    expect(await seenBy(colleague)).toEqual({
      ranked: ['1'],
      sales: ['Secret'],
      instances: 2,
      item: '10 from redis',
    });
  });
});

describe('deployments whose tables have the same names', () => {
  @Cached({ name: 'name', key: 'integer', policy: 'ttl' })
  class Names extends Cache<number, string> {
    override async load(_: readonly number[], { manager }: LoadContext<number>) {
      return new Map((await manager.find(Account)).map(({ id, name }) => [id, name]));
    }
  }

  it.each([{ schema: 'Back Office' }, { entityPrefix: 'office_' }])(
    'share no entry if TypeORM is given %j',
    async (orm) => {
      const shop = await tablesOf({ entities: [Account] });
      const office = await connect({ entities: [Account], synchronize: true, ...orm });
      await shop.manager.insert(Account, { id: 1, name: 'shop' });
      await office.manager.insert(Account, { id: 1, name: 'office' });
      const names: unknown[] = [];

      for (const dataSource of [shop, office]) {
        const cache = (await startApp([Names], { dataSource, ...withRedis().preheat })).get(Names);
        await cache.warm([1]);
        names.push(await cache.get(1));
      }

      expect(names).toEqual(['shop', 'office']);
    },
  );

  it("share a ttl entry only if their client's SQL names the same schema", async () => {
    await tablesOf({});
    await shared().query(`CREATE SCHEMA IF NOT EXISTS office;
      CREATE TABLE public.signs AS SELECT 'shop' AS name; CREATE TABLE office.signs AS SELECT 'office' AS name`);
    const startOn = async (table: string) => {
      @Cached({ name: 'sign', key: 'integer', policy: 'ttl' })
      class Signs extends Cache<number, string> {
        override async load(ids: readonly number[], { query }: LoadContext<number>) {
          const [row] = await query<{ name: string }>(`select "name" from ${table}`);
          return new Map(ids.map((id) => [id, row!.name]));
        }
      }
      const pool = new pg.Pool({ connectionString: shared().url }).on('error', () => {});
      cleanUpLater(() => pool.end());
      return (await startApp([Signs], { pool, ...withRedis().preheat })).get(Signs);
    };
    const [shop, office, colleague] = [
      await startOn('"signs"'),
      await startOn('"office"."signs"'),
      await startOn('"signs"'),
    ];
    await shop.warm([1, 2, 3]);

    expect([await office.get(1), await colleague.get(2)]).toEqual(['office', 'shop']);
    expect(await colleague.read(3)).toMatchObject({ source: 'redis', value: 'shop' });
  });

  it('each follow their own, also where the pool sets the search path on connecting', async () => {
    await tablesOf({});
    const Rows = cacheOf({ watch: 'rows' });
    const startOn = async (schema: string) => {
      await shared().query(`CREATE TABLE ${schema}.rows (id int PRIMARY KEY, price int);
        INSERT INTO ${schema}.rows VALUES (1, 10)`);
      const pool = new pg.Pool({ connectionString: shared().url }).on('error', () => {});
      pool.on('connect', (client) => void client.query(`SET search_path = ${schema}`));
      cleanUpLater(() => pool.end());
      return startApp([Rows], { pool, install: true });
    };
    await startOn('public');
    const app = await startOn('"Back Office"');
    await app.get(Rows).get(1);

    await shared().query(
      'UPDATE "Back Office".rows SET price = 12; INSERT INTO "Back Office".rows VALUES (2, 5)',
    );
    await app.get(Freshness).catchUp();

    expect(await app.get(Rows).getMany([1, 2])).toMatchObject([{ price: 12 }, { price: 5 }]);
    expect(await app.get(Rows).read(1)).toMatchObject({ source: 'memory' });
  });
});

describe('releases whose loaders have the same text', () => {
  const CACHE = `
    const { SQL } = require('./sql.cjs');
    const { round } = require('helpers');
    const { tax } = require('../common/tax.cjs');
    module.exports = (Cached, Cache, options) => {
      class Prices extends Cache {
        async load(ids, { query }) {
          return new Map((await query(SQL, [ids])).map(({ id, price }) => [id, round(price) + tax]));
        }
      }
      Cached({ name: 'price', key: 'integer', policy: 'ttl', ...options })(Prices);
      return Prices;
    };`;

  const releases = mkdtempSync(join(tmpdir(), 'releases-'));
  afterAll(() => rmSync(releases, { recursive: true }));

  /** An application, with a workspace package, built into a folder of its own. */
  function release({ price = 'price', round = 'price', tax = 0, fee = 0, built = 'app/dist', options = {} }) {
    const root = mkdtempSync(join(releases, 'release-'));
    const files = {
      'app/package.json': '{}',
      [`${built}/prices/package.json`]: '{ "type": "commonjs" }',
      [`${built}/common/tax.cjs`]: `exports.tax = ${tax} + require('./fee.json');`,
      [`${built}/common/fee.json`]: String(fee),
      [`${built}/prices/cache.cjs`]: CACHE,
      [`${built}/prices/sql.cjs`]: `exports.SQL = 'SELECT id, ${price} AS price FROM items WHERE id = ANY($1)';`,
      'helpers/index.js': `exports.round = (price) => ${round};`,
    };
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), text);
    }
    mkdirSync(join(root, 'app/node_modules'));
    symlinkSync(join(root, 'helpers'), join(root, 'app/node_modules/helpers'));
    const define = createRequire(import.meta.url)(join(root, built, 'prices/cache.cjs'));
    return define(Cached, Cache, options) as new () => Cache<number, number>;
  }

  it.each([
    ['keep apart if SQL in a constant differs', {}, { price: 'price * 2' }, '20 from database'],
    ['keep apart if a workspace package differs', {}, { round: 'price + 1' }, '11 from database'],
    [
      'keep apart if a helper differs, with the build copied to the root',
      { built: 'app' },
      { tax: 2 },
      '12 from database',
    ],
    ['keep apart if imported JSON differs', {}, { fee: 3 }, '13 from database'],
    ['share if their code is the same', {}, {}, '10 from redis'],
    ['share if they have the same shape', { options: { shape: 1 } }, { round: '+price' }, '10 from redis'],
  ])('%s', async (_, both, change, answer) => {
    const { start } = await fleetOf(release(both), { isInstalled: false, ...withRedis() });
    await (await start()).cache.get(1);

    const { source, value } = await (await start({ as: release({ ...both, ...change }) })).cache.read(1);

    expect(`${value} from ${source}`).toBe(answer);
  });
});

it('runs and cancels a sale on a plain pool, with no ORM', async () => {
  @Cached({ name: 'row', watch: 'rows' })
  class Rows extends Cache<number, unknown> {}
  const database = await createDatabase();
  await database.query('CREATE TABLE rows AS SELECT 1 AS id; ALTER TABLE rows ADD PRIMARY KEY (id)');
  const pool = new pg.Pool({ connectionString: database.url }).on('error', () => {});
  const imports = [PreheatModule.forRoot(patiently({ pool, install: true }))];
  const app = await Test.createTestingModule({ imports, providers: [Rows] }).compile();
  app.useLogger(false);
  cleanUpLater(async () => (await app.close(), await pool.end(), database.drop()));
  await app.init();
  const sales = app.get(SaleWarmup);

  const { id } = await sales.start({ cache: 'row', keys: [1, 2] });

  await eventually(async () =>
    expect(await sales.find(id)).toMatchObject({ state: 'done', warmed: 1, missing: 1 }),
  );
  expect(await sales.cancel(id)).toMatchObject({ state: 'cancelled' });
});
