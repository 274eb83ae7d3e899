import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { findProducts } from '../../apps/catalog/src/listings/find-products.js';
import { parseListQuery } from '../../apps/catalog/src/listings/list-query.js';
import { collect } from '../../apps/catalog/src/listings/sort-matches.js';
import { createDatabase, type TestDatabase } from '../support/index.js';

let database: TestDatabase;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
});
afterAll(() => database.drop());

it.each([
  ['no ids', []],
  ['neighbours', ['7', '8', '15', '16', '4000']],
  ['ids on both sides of zero', ['-9', '0', '3']],
  ['ids on both sides of 2^32', ['4294967290', '4294967300']],
  ['ids far apart', ['1', '9000000000000']],
  ['ids too large for a number', ['9007199254740993', '9007199254740997']],
])('holds just the ids that it collected: %s', async (_, ids) => {
  const given = `SELECT unnest('{${ids.join()}}'::bigint[]) AS product_id`;
  const set = await collect((sql) => database.query(sql), given);

  const [found] = await database.query(`
    SELECT ${set?.array}::text[] AS listed, ARRAY(
      SELECT DISTINCT id FROM (${given} UNION SELECT 1) given, generate_series(product_id - 9, product_id + 9) id
      WHERE ${set?.has('id')} ORDER BY id
    )::text[] AS tested`);
  expect(found).toEqual({ listed: ids, tested: ids });
});

describe('a list of many matches', () => {
  /** Only the tables that lists read are filled, with the rows in no order. A cup is in two of three. */
  beforeAll(() =>
    database.query(`
      CREATE TABLE facts AS
      SELECT id, abs(hashint4(id)) % 1000 AS price, abs(hashint4(-id)) % 500 AS popularity, id % 50 > 0 AS listed,
        id % 7 > 0 AS available, id % 3 > 0 AS is_cup, id % 3 > 0 AND id % 40 = 1 AS is_named, id % 5 = 0 AS is_red
      FROM generate_series(1, 24000) id ORDER BY hashint4(id + 1);

      ALTER TABLE products DISABLE TRIGGER ALL;
      INSERT INTO products (id, shop_id, name, price, popularity, listed)
      SELECT id, 1, '', price, popularity, listed FROM facts;
      INSERT INTO product_listings SELECT id, '-infinity', 'infinity', 1, NULL, listed, available, false, price FROM facts;
      INSERT INTO product_words SELECT id, array_to_tsvector(array_remove(ARRAY[
        CASE WHEN is_named THEN '^cup' WHEN is_cup THEN 'cup' END, CASE WHEN is_red THEN 'red' END], NULL))
      FROM facts;
      INSERT INTO search_vocabulary VALUES ('cup', '^');
      ANALYZE`),
  );

  const FILTERS = {
    'q=cup': 'is_cup',
    'q=red': 'is_red',
    'q=cup&inStock=true': 'is_cup AND available',
    'q=cup&minPrice=500': 'is_cup AND price >= 500',
    'inStock=true': 'available',
  };

  it.each([
    ['', 'id'],
    ['newest', 'id DESC'],
    ['price', 'price, id'],
    ['popular', 'popularity DESC, id'],
  ])('is what a plain query gives, at any depth, with sort=%s', async (sort, order) => {
    for (const [filter, condition] of Object.entries(FILTERS)) {
      const namedFirst = !sort && filter.includes('cup') ? 'is_named DESC,' : '';
      const rows = await database.query<{ found: string }>(
        `SELECT id::text AS found FROM facts WHERE listed AND ${condition} ORDER BY ${namedFirst} ${order}`,
      );
      const query = parseListQuery({ ...Object.fromEntries(new URLSearchParams(filter)), sort });
      for (const limit of [120, 10_000]) {
        const { ids, total, isCapped } = await findProducts((sql) => database.query(sql), query, {
          offset: 0,
          limit,
        });
        expect({ filter, ids: ids.join(), total, isCapped }).toEqual({
          filter,
          ids: rows
            .slice(0, limit)
            .map(({ found }) => found)
            .join(),
          total: Math.min(rows.length, 10_000),
          isCapped: rows.length > 10_000,
        });
      }
    }
  });

  it('keeps the matches by name first when some leave between the count and the ids', async () => {
    const session = await database.connect();
    await session.query('BEGIN');
    const run = async (sql: string) => {
      const { rows } = await session.query(sql);
      const lastId = rows[0]?.lastIds?.[0];
      if (lastId)
        await session.query('UPDATE product_listings SET listed = false WHERE product_id <= $1', [lastId]);
      return rows;
    };

    const { ids } = await findProducts(run, { q: 'cup' }, { offset: 0, limit: 120 }).finally(() =>
      session.end(),
    );

    expect(Number(ids[0])).toBeGreaterThan(1);
    expect(ids.map((id) => Number(id) % 40)).toEqual(Array.from({ length: 120 }, () => 1));
  });
});
