import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import type { DataSource } from 'typeorm';
import { createDataSource } from '../../../apps/catalog/src/database/data-source.js';
import { importCatalog } from '../../../apps/catalog/src/import/import-catalog.js';
import { importOptionsSchema } from '../../../apps/catalog/src/import/import-options.js';
import { productAt, REFERENCES } from '../../../apps/catalog/src/products/product.sql.js';
import { createDatabase, temporaryFolder, type TestDatabase } from '../../support/index.js';

export const lines = (...rows: string[]) => `${rows.join('\n')}\n`;

export const shopify = (...rows: string[]) =>
  lines('Handle,Title,Type,Option1 Name,Option1 Value,Variant SKU,Variant Price', ...rows);
export const HAT = ['hat,Hat,Wear,Size,S,H-S,8', 'hat,,,,M,H-M,9', 'hat,,,,L,H-L,10'];

const PRODUCTS = `
  WITH RECURSIVE paths AS (
    SELECT id, name AS path FROM categories WHERE parent_id IS NULL
    UNION ALL SELECT c.id, path || ' > ' || name FROM categories c JOIN paths ON c.parent_id = paths.id
  )
  SELECT p.*, answer.price AS price_now, answer.available, path AS category, s.name AS shop, ARRAY(
    SELECT path FROM unnest(other_category_ids) WITH ORDINALITY other (id, rank) JOIN paths USING (id) ORDER BY rank
  ) AS other_categories, (
    SELECT coalesce(jsonb_agg(to_jsonb(v) || jsonb_build_object('price', price::text) ORDER BY id), '[]')
    FROM product_variants v WHERE product_id = p.id
  ) AS variants
  FROM products p JOIN shops s ON s.id = shop_id LEFT JOIN paths ON paths.id = category_id,
    ${productAt('now()', REFERENCES)}
  ORDER BY p.id`;

/** A catalog that is empty at the start of each test in the calling file. */
export function useCatalog() {
  let database: TestDatabase;
  let dataSource: DataSource;
  let folder: string;
  let files = 0;

  const clear = () => database.query('DELETE FROM products; DELETE FROM categories; DELETE FROM shops');
  beforeAll(async () => {
    folder = temporaryFolder();
    database = await createDatabase({ catalog: true });
    dataSource = await createDataSource({ connectionString: database.url }).initialize();
  });
  beforeEach(clear);
  afterAll(async () => {
    await dataSource.destroy();
    await database.drop();
  });

  return {
    clear,
    url: () => database.url,
    connect: () => database.connect(),
    sql: (sql: string) => database.query(sql),
    products: () => database.query(PRODUCTS),
    column: async (name: string) => (await database.query(PRODUCTS)).map((product) => product[name]),
    /** Changes whenever a row is written, even with the values it had. */
    rowVersions: async () => {
      const tables = ['shops', 'categories', 'products', 'product_variants'];
      const each = tables.map((table) => `SELECT '${table}:' || id || ':' || xmin AS row FROM ${table}`);
      return (await database.query<{ row: string }>(`${each.join(' UNION ALL ')} ORDER BY 1`)).map(
        ({ row }) => row,
      );
    },
    load: (content: string | Uint8Array, flags: object = {}, through = dataSource, hooks = {}) => {
      const file = join(folder, String(++files));
      writeFileSync(file, content);
      return importCatalog(through, file, importOptionsSchema.parse(flags), hooks);
    },
  };
}
