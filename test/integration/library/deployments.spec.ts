import { afterAll, describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { Cache, Cached, PreheatAdmin, PreheatModule, SaleWarmup } from 'nestjs-preheat';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { Ranking } from '../../../libs/preheat/src/warmup/ranking.js';
import { createDatabase, eventually } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache } from './fleet.js';
import { withRedis } from './redis.js';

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

describe('releases whose loaders have the same text', () => {
  const CACHE = `
    const { SQL } = require('./sql.cjs');
    const { round } = require('helpers');
    module.exports = (Cached, Cache, options) => {
      class Prices extends Cache {
        async load(ids, { query }) {
          return new Map((await query(SQL, [ids])).map(({ id, price }) => [id, round(price)]));
        }
      }
      Cached({ name: 'price', key: 'integer', policy: 'ttl', ...options })(Prices);
      return Prices;
    };`;

  const releases = mkdtempSync(join(tmpdir(), 'releases-'));
  afterAll(() => rmSync(releases, { recursive: true }));

  /** An application, with a workspace package, built into a folder of its own. */
  function release({ price = 'price', round = 'price', options = {} }) {
    const root = mkdtempSync(join(releases, 'release-'));
    const files = {
      'app/package.json': '{ "dependencies": { "helpers": "*" } }',
      'app/dist/prices/cache.cjs': CACHE,
      'app/dist/prices/sql.cjs': `exports.SQL = 'SELECT id, ${price} AS price FROM items WHERE id = ANY($1)';`,
      'helpers/index.js': `exports.round = (price) => ${round};`,
    };
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), text);
    }
    mkdirSync(join(root, 'app/node_modules'));
    symlinkSync(join(root, 'helpers'), join(root, 'app/node_modules/helpers'));
    const define = createRequire(import.meta.url)(join(root, 'app/dist/prices/cache.cjs'));
    return define(Cached, Cache, options) as new () => Cache<number, number>;
  }

  it.each([
    ['keep apart if SQL in a constant differs', {}, { price: 'price * 2' }, '20 from database'],
    ['keep apart if a workspace package differs', {}, { round: 'price + 1' }, '11 from database'],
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
  const pool = new pg.Pool({ connectionString: database.url });
  const imports = [PreheatModule.forRoot({ pool, install: true })];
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
