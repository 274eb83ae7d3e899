import { afterAll, beforeAll, expect, it } from '@jest/globals';
import type { DataSource } from 'typeorm';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { migrate } from '../../apps/catalog/src/database/migrate.js';
import { RestorableRoutines1798761601001 } from '../../migrations/1798761601001-restorable-routines.js';
import { findProducts } from '../../apps/catalog/src/listings/find-products.js';
import { OffersAndSearch1798761601250 } from '../../migrations/1798761601250-offers-and-search.js';
import { CoveringLookUps1798761600912 } from '../../migrations/1798761600912-covering-look-ups.js';
import { FillOptions1798761601200 } from '../../migrations/1798761601200-fill-options.js';
import { migrations } from '../../migrations/index.js';
import { addIndexes, buildPendingIndexes, replaceIndex } from '../../migrations/indexes.js';
import { CatalogRows } from '../support/catalog.js';
import { createDatabase, eventually, type TestDatabase } from '../support/index.js';

let database: TestDatabase;
let dataSource: DataSource;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  dataSource = await createDataSource({ connectionString: database.url }).initialize();
});
afterAll(async () => {
  await dataSource.destroy();
  await database.drop();
});

it('deletes a category without reading the products of the others', async () => {
  const rows = new CatalogRows(database);
  await rows.products(1_001, 3_000, await rows.category());
  const doomed = await rows.category();
  await rows.product({ category_id: doomed, published: false });
  await database.query('ANALYZE products');
  const session = await database.connect();

  await session.query(`BEGIN; DELETE FROM categories WHERE id = ${doomed}`);
  const { rows: counts } = await session
    .query(
      `SELECT seq_tup_read::int, n_tup_upd::int FROM pg_stat_xact_user_tables WHERE relname = 'products'`,
    )
    .finally(() => session.end());

  expect(counts).toEqual([{ seq_tup_read: 0, n_tup_upd: 1 }]);
});

it('gives stored products the options that their variants name, unless they have some', async () => {
  const rows = new CatalogRows(database);
  const declared = [{ name: 'Size', values: ['L', 'M', 'S'] }];
  const ids = [await rows.product(), await rows.product({ options: JSON.stringify(declared) })];
  for (const id of ids) {
    for (const options of [{ Size: 'S' }, { Size: 'L', Color: 'Red' }, { Size: 'S', Color: '' }, '"odd"'])
      await rows.variant(id, { options });
  }

  await dataSource.transaction(({ queryRunner }) => new FillOptions1798761601200().up(queryRunner!));

  expect(await database.query('SELECT options FROM products WHERE id = ANY($1) ORDER BY id', [ids])).toEqual([
    {
      options: [
        { name: 'Size', values: ['S', 'L'] },
        { name: 'Color', values: ['Red'] },
      ],
    },
    { options: declared },
  ]);
});

it('builds an index on a table in use while writes go on, once, and again if it was interrupted', async () => {
  const id = await new CatalogRows(database).product();
  await dataSource.transaction(({ queryRunner }) =>
    addIndexes(queryRunner!, { by_color: 'products (color)' }),
  );
  const builds = () =>
    database.query('SELECT pid FROM pg_stat_progress_create_index WHERE datname = current_database()');
  const open = await database.connect();
  await open.query(`BEGIN; UPDATE products SET color = 'red' WHERE id = ${id}`);

  const interrupted = buildPendingIndexes(dataSource).catch((error: Error) => error.message);
  await eventually(async () => (await builds()).length === 1);
  await new CatalogRows(database).product();
  await database.query('SELECT pg_cancel_backend($1)', [(await builds())[0]?.pid]);
  expect(await interrupted).toContain('canceling');
  await open.end();
  await database.query(`UPDATE pending_indexes SET claimed_at = claimed_at - interval '5 seconds'`);
  await Promise.all([buildPendingIndexes(dataSource), buildPendingIndexes(dataSource)]);

  const valid = await database.query(
    `SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_color'::regclass`,
  );
  expect(valid).toEqual([{ indisvalid: true }]);
});

it('keeps an index until the one that replaces it is built', async () => {
  await new CatalogRows(database).product();
  await database.query('CREATE INDEX sized_before ON products (size)');
  const indexes = () => database.query(`SELECT indexname FROM pg_indexes WHERE indexname LIKE 'sized%'`);

  await dataSource.transaction(({ queryRunner }) =>
    replaceIndex(queryRunner!, 'sized_before', 'sized_after', 'products (size, id)'),
  );
  expect(await indexes()).toEqual([{ indexname: 'sized_before' }]);

  await buildPendingIndexes(dataSource);
  expect(await indexes()).toEqual([{ indexname: 'sized_after' }]);
});

it('installs the change log and the extensions again after a restore of the schema public alone', async () => {
  const triggers = () =>
    database.query(`SELECT tgname FROM pg_trigger WHERE tgname LIKE 'preheat%' ORDER BY 1`);
  const installed = await triggers();
  await database.query('DROP SCHEMA preheat CASCADE; DROP EXTENSION pg_trgm, unaccent CASCADE');

  expect([await migrate(dataSource), await migrate(dataSource)]).toEqual([
    ['the extensions for search', 'the change log and its triggers'],
    [],
  ]);
  expect(await triggers()).toEqual(installed);
  await new CatalogRows(database).product({ name: 'Straße' });
});

it('leaves no function with a result named json, which a dump of Postgres 13 could not restore on 18', async () => {
  await database.query(`CREATE FUNCTION load_offers_0123abcd(bigint[]) RETURNS TABLE (id bigint, "json" text)
    LANGUAGE plpgsql STABLE SET jit = off AS $$ BEGIN RETURN QUERY SELECT unnest($1), '{}'; END $$`);

  await dataSource.transaction(({ queryRunner }) => new RestorableRoutines1798761601001().up(queryRunner!));

  expect(
    await database.query(`SELECT proname FROM pg_proc WHERE oid >= 16384 AND 'json' = ANY (proargnames)`),
  ).toEqual([]);
  expect(await database.query(`SELECT * FROM load_offers_0123abcd('{7}')`)).toEqual([
    { id: '7', json: '{}' },
  ]);
});

it('searches and filters the products that were stored before lists went by variants', async () => {
  const old = await createDatabase();
  const earlier = migrations.slice(0, migrations.indexOf(CoveringLookUps1798761600912) + 1);
  const before = await createDataSource({ connectionString: old.url })
    .setOptions({ migrations: earlier })
    .initialize();
  await before.runMigrations().finally(() => before.destroy());
  await old.query(`
    INSERT INTO shops (id, name) VALUES (1, 'Loomcraft');
    INSERT INTO products (id, shop_id, name, price, member_ids) VALUES (1, 1, 'Rug', 100, NULL), (2, 1, 'Bundle', 0, '{1}');
    INSERT INTO product_variants (product_id, price, options) VALUES (1, 100, '{}'), (1, 200, '{"Colour": "Ochre"}')`);

  const after = await createDataSource({ connectionString: old.url }).initialize();
  await migrate(after).finally(() => after.destroy());

  const find = async (query: object) => {
    const { ids, total } = await findProducts((sql) => old.query(sql), query, { offset: 0, limit: 9 });
    return [ids.join(), total];
  };
  expect(
    await Promise.all([{}, { minPrice: '150' }, { maxPrice: '50' }, { q: 'loomcraft ocher' }].map(find)),
  ).toEqual([
    ['1,2', 2],
    ['1,2', 2],
    ['', 0],
    ['1', 1],
  ]);
  await old.drop();
});

// Last, since it takes the shared database back to earlier tables.
it('replaces a primary key in use, and lets writes pass while it waits for a reader', async () => {
  const id = await new CatalogRows(database).product();
  await dataSource.transaction(({ queryRunner }) => new OffersAndSearch1798761601250().down(queryRunner!));
  await database.query('SELECT count(queue_listing(id, false, true)) FROM products');
  const migration = new CoveringLookUps1798761600912();
  await dataSource.transaction(({ queryRunner }) => migration.down(queryRunner!));
  await dataSource.transaction(({ queryRunner }) => migration.up(queryRunner!));
  const uniqueIndexes = () =>
    database.query(`
      SELECT indexrelid::regclass::text AS name, indisprimary AS "isKey" FROM pg_index
      WHERE indrelid = 'product_listings'::regclass AND indisunique AND indisvalid ORDER BY 2`);
  const reader = await database.connect();
  await reader.query('BEGIN; LOCK TABLE product_listings IN ACCESS SHARE MODE');

  const building = buildPendingIndexes(dataSource);
  await eventually(async () => {
    const waiting = await database.query(
      `SELECT FROM pg_locks WHERE relation = 'product_listings'::regclass AND NOT granted`,
    );
    return waiting.length > 0;
  });
  await database.query(`UPDATE products SET price = 77 WHERE id = ${id}`);
  expect((await uniqueIndexes()).at(-1)).toEqual({ name: 'product_listings_pkey', isKey: true });
  await reader.end();
  await building;

  expect(await uniqueIndexes()).toEqual([{ name: 'listings_by_product', isKey: true }]);
});
