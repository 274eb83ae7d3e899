import { afterAll, beforeAll, expect, it } from '@jest/globals';
import type { DataSource } from 'typeorm';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { CatalogRows } from '../support/catalog.js';
import { createDatabase, type TestDatabase } from '../support/index.js';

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
