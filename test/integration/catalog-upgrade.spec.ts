import { afterAll, beforeAll, expect, it } from '@jest/globals';
import type { DataSource } from 'typeorm';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { migrate } from '../../apps/catalog/src/database/migrate.js';
import { CatalogRows } from '../support/catalog.js';
import { createDatabase, type TestDatabase } from '../support/index.js';

/** Running instances know a trigger by its name, so an upgrade must keep it. */
const TRIGGER = 'preheat_products_e8538592d1';

/** As the first two migrations left it in databases that are in use. */
const FIRST_FUNCTION = `
  CREATE OR REPLACE FUNCTION preheat.${TRIGGER}() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    old_key text;
    new_key text;
    is_gone boolean;
    logged integer;
  BEGIN
    IF TG_OP = 'UPDATE' THEN
      NEW."popularity" := OLD."popularity";
      IF OLD *= NEW THEN RETURN NULL; END IF;
    END IF;
    IF TG_OP <> 'INSERT' THEN old_key := coalesce(OLD."id"::text, ''); END IF;
    IF TG_OP <> 'DELETE' THEN new_key := coalesce(NEW."id"::text, ''); END IF;
    is_gone := old_key IS NOT NULL AND (old_key = new_key AND NEW."published" = 'true') IS NOT TRUE;
    logged := coalesce(nullif(current_setting('preheat.${TRIGGER}', true), ''), '0');
    IF logged BETWEEN 0 AND 9999 THEN
      INSERT INTO preheat.changes (topic, key, gone) VALUES ('${TRIGGER}', coalesce(old_key, new_key), is_gone);
      IF old_key <> new_key THEN
        INSERT INTO preheat.changes (topic, key, gone) VALUES ('${TRIGGER}', new_key, false);
      END IF;
      logged := set_config('preheat.${TRIGGER}', (logged + 1)::text, true);
    ELSIF logged > 0 OR (logged = -1 AND is_gone) THEN
      INSERT INTO preheat.changes (topic, key, gone) VALUES ('${TRIGGER}', NULL, is_gone);
      logged := set_config('preheat.${TRIGGER}', CASE WHEN is_gone THEN '-2' ELSE '-1' END, true);
    END IF;
    RETURN NULL;
  END $$`;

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

const triggers = () =>
  database.query(`SELECT tgname, tgenabled, pg_get_functiondef(tgfoid) AS definition
    FROM pg_trigger WHERE NOT tgisinternal ORDER BY tgname`);

it('gives a database in use the triggers of a new one, and keeps its rows and its log', async () => {
  const ofANewDatabase = await triggers();
  while ((await database.query('SELECT FROM migrations')).length > 2) await dataSource.undoLastMigration();
  await database.query(FIRST_FUNCTION);
  const id = await new CatalogRows(database).product();
  expect(await triggers()).not.toEqual(ofANewDatabase);

  await migrate(dataSource);
  await database.query('UPDATE products SET published = false');

  expect(await triggers()).toEqual(ofANewDatabase);
  expect(
    await database.query('SELECT key, gone FROM preheat.changes WHERE topic = $1 ORDER BY xid', [TRIGGER]),
  ).toEqual([
    { key: id, gone: false },
    { key: id, gone: true },
  ]);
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
