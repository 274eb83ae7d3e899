import { expect, it } from '@jest/globals';
import { findProducts } from '../../apps/catalog/src/listings/find-products.js';
import { parseListQuery } from '../../apps/catalog/src/listings/list-query.js';
import { createDatabase } from '../support/index.js';

it('loses no product from a list that another enters between its count and its ids', async () => {
  const database = await createDatabase({ catalog: true });
  const add = (id: number) =>
    database.query(
      `INSERT INTO products (id, shop_id, category_id, name, price) VALUES (${id}, 1, 1, 'Pan', ${id})`,
    );
  await database.query(
    "INSERT INTO shops (id, name) VALUES (1, 'Shop'); INSERT INTO categories (id, name) VALUES (1, 'Pans')",
  );
  await add(9);

  for (const [entering, order] of [
    [1, { descendants: 'true' }],
    [2, { sort: 'price' }],
  ] as const) {
    let statements = 0;
    const run = async (sql: string) => {
      if (++statements === 2) await add(entering);
      return database.query(sql);
    };
    const { ids, total } = await findProducts(run, parseListQuery({ category: '1', ...order }), {
      offset: 0,
      limit: 10,
    });

    expect(ids.slice(0, total)).toContain('9');
  }
  await database.drop();
});
