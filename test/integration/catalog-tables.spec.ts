import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import type pg from 'pg';
import { CHORES_SQL } from '../../apps/catalog/src/database/housekeeping.js';
import { LOAD_PRODUCTS } from '../../apps/catalog/src/products/product.sql.js';
import { CatalogRows } from '../support/catalog.js';
import { createDatabase, eventually, type TestDatabase } from '../support/index.js';

let database: TestDatabase;
let rows: CatalogRows;
let ann: pg.Client;
let bob: pg.Client;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  [ann, bob] = await Promise.all([database.connect(), database.connect()]);
});
afterAll(async () => {
  await Promise.all([ann.end(), bob.end()]);
  await database.drop();
});

it('gives rows their ids without scanning a table that was analysed while small', async () => {
  const id = await rows.product();
  await rows.variant(id);
  await database.query('ANALYZE product_variants');

  await ann.query(`BEGIN;
    INSERT INTO product_variants (product_id, price) SELECT ${id}, 1 FROM generate_series(1, 500)`);
  const { rows: counts } = await ann.query(
    `SELECT seq_tup_read::int FROM pg_stat_xact_user_tables WHERE relname = 'product_variants'`,
  );
  await ann.query('ROLLBACK');

  expect(counts).toEqual([{ seq_tup_read: 0 }]);
});

it('remembers an idempotency key for a day', async () => {
  await database.query(`INSERT INTO stock_receipts VALUES
    ('old', '', '{}', now() - interval '25 hours'), ('recent', '', '{}', now() - interval '23 hours')`);

  await database.query(CHORES_SQL);

  expect(await database.query('SELECT idempotency_key FROM stock_receipts')).toEqual([
    { idempotency_key: 'recent' },
  ]);
});

describe('a product whose variants are written by SQL', () => {
  async function setUp() {
    const id = await rows.product({ price: 10 });
    const small = await rows.variant(id, { price: 10 });
    const large = await rows.variant(id, { price: 12 });
    return { id, small, large };
  }
  /** `price` is the column, and `now` is what the product's answer says. */
  const read = async (id: string) =>
    (
      await database.query(
        `SELECT price, json::json ->> 'price' AS now
        FROM products JOIN (${LOAD_PRODUCTS.call.text}) loaded USING (id)`,
        [[id]],
      )
    )[0];
  const reprice = (variant: string, price: number) =>
    `UPDATE product_variants SET price = ${price} WHERE id = ${variant}`;

  it('has their lowest price', async () => {
    const { id, small, large } = await setUp();

    await database.query(reprice(small, 15));
    expect(await read(id)).toMatchObject({ price: '12' });
    await database.query(`DELETE FROM product_variants WHERE id = ${large}`);
    expect(await read(id)).toMatchObject({ price: '15' });
    await rows.variant(id, { price: 9 });
    expect(await read(id)).toMatchObject({ price: '9' });
  });

  it('follows a variant that moves to another product, on both sides', async () => {
    const { id, small } = await setUp();
    const other = await rows.product({ price: 99 });

    await database.query(`UPDATE product_variants SET product_id = ${other} WHERE id = ${small}`);

    expect([await read(id), await read(other)]).toMatchObject([{ price: '12' }, { price: '10' }]);
  });

  it.each(['READ COMMITTED', 'REPEATABLE READ'])(
    'is priced right after two overlapping transactions at %s',
    async (level) => {
      const { id, small, large } = await setUp();

      await ann.query(`BEGIN ISOLATION LEVEL ${level}; ${reprice(small, 20)}`);
      const bobsWrite = `BEGIN ISOLATION LEVEL ${level}; ${reprice(large, 30)}`;
      await bob.query(bobsWrite);
      await ann.query('COMMIT');
      await bob.query('COMMIT').catch((error) => {
        // Both change the product's place in the lists, so at the stricter level the later one must try again.
        if (level === 'READ COMMITTED' || error.code !== '40001') throw error;
        return bob.query(`${bobsWrite}; COMMIT`);
      });

      expect(await read(id)).toMatchObject({ now: '20' });
    },
  );

  it('does not deadlock with a writer that locks the product first', async () => {
    const { id, small } = await setUp();

    await ann.query(`BEGIN; UPDATE products SET name = 'Pot' WHERE id = ${id}`);
    await bob.query(`BEGIN; ${reprice(small, 8)}`);
    const waiting = ann.query(`UPDATE product_variants SET sku = 'S' WHERE id = ${small}`);
    await eventually(async () => {
      expect(await database.query('SELECT FROM pg_locks WHERE NOT granted')).not.toEqual([]);
    });
    await bob.query('COMMIT');
    await waiting;
    await ann.query('COMMIT');

    expect(await read(id)).toMatchObject({ now: '8' });
    await database.query(CHORES_SQL);
    expect(await read(id)).toMatchObject({ price: '8', now: '8' });
    expect(await database.query('TABLE lagging_prices')).toEqual([]);
  });
});
