import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { migrate } from '../../apps/catalog/src/database/migrate.js';
import { findProducts } from '../../apps/catalog/src/listings/find-products.js';
import { FOLD_COUNTS_SQL } from '../../apps/catalog/src/listings/fold-counts.sql.js';
import type { ListQuery } from '../../apps/catalog/src/listings/list-query.js';
import { isReduced, offersOf } from '../../apps/catalog/src/listings/offers.js';
import type { ProductDetail } from '../../apps/catalog/src/products/product.schemas.js';
import { productAt, REFERENCES } from '../../apps/catalog/src/products/product.sql.js';
import { wordsSql } from '../../migrations/search/words-sql.js';
import { CatalogRows } from '../support/catalog.js';
import { createDatabase, eventually, TestDatabase } from '../support/index.js';

let database: TestDatabase;
let rows: CatalogRows;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  await database.query(`
    INSERT INTO shops (id, name) VALUES (1, 'One'), (2, 'Two');
    INSERT INTO categories (id, name) VALUES (1, 'One'), (2, 'Two')`);
});
beforeEach(() => database.query('DELETE FROM products; SELECT catch_up_prices()'));
afterAll(() => database.drop());

const insert = (id: number) =>
  `INSERT INTO products (id, shop_id, category_id, name, price) VALUES (${id}, 1, 1, 'Mug', 10)`;

const FILTERS: ListQuery[] = [
  { sort: 'price', withHidden: true },
  { sort: '-price', inStock: true },
  { sort: 'price', minPrice: '6', maxPrice: '15' },
  { sort: 'price', onSale: true, inStock: true },
  { sort: 'price', onSale: true, minPrice: '5' },
  { sort: 'price', inStock: false, onSale: false, category: '2' },
  { sort: 'price', category: '2' },
];

/** What lists say, and the kept tables, against the products’ own answers. */
async function expectInStep(): Promise<void> {
  const products = await database.query<{ answer: ProductDetail; published: boolean; inLists: boolean }>(`
    SELECT to_json(answer) AS answer, published, published AND listed AND NOT search_only AS "inLists"
    FROM products p, ${productAt('now()', REFERENCES)} ORDER BY p.id`);
  const published = products.flatMap(({ answer, published }) => (published ? answer : []));

  for (const query of FILTERS) {
    const matches = products.flatMap(({ answer, inLists }) => {
      const members = published.filter(({ id }) => answer.memberIds?.includes(id));
      const [all, [offer]] = [offersOf(answer, members), offersOf(answer, members, query)];
      const passes =
        (inLists || query.withHidden) &&
        (offer ?? !(query.minPrice ?? (query.inStock || query.onSale))) &&
        (query.inStock !== false || !all.some((one) => one.available || isReduced(one))) &&
        (!query.category || [answer.category, ...answer.otherCategoryIds].includes(query.category));
      return passes ? { id: answer.id, price: offer && Number(offer.price) } : [];
    });
    const found = await findProducts((sql) => database.query(sql), query, { offset: 0, limit: 10_000 });
    // A group with nothing to sell has no price to be ordered by.
    const priced = matches
      .filter(({ price }) => price !== undefined)
      .sort((one, other) => one.price! - other.price!);
    const ordered = found.ids.filter(
      (id) => !matches.some((one) => one.id === id && one.price === undefined),
    );
    if (query.sort === '-price') ordered.reverse();
    expect([query, ordered, found.total]).toEqual([query, priced.map(({ id }) => id), matches.length]);
  }

  const words = `
    SELECT p.id AS product_id, array_to_tsvector(ARRAY(
      SELECT unnest(ARRAY['^', '=']) || lower(p.name) UNION SELECT '#s' || shop_id
      UNION SELECT '#c' || id FROM unnest(category_id || other_category_ids) id WHERE id IS NOT NULL
      UNION SELECT '^' || sku FROM product_variants WHERE product_id = p.id AND sku <> ''
    )) AS words FROM products p ORDER BY 1`;
  expect(await database.query('SELECT product_id, words FROM product_words ORDER BY 1')).toEqual(
    await database.query(words),
  );

  expect(
    await database.query(
      'SELECT scope, sum(products)::int FROM listing_counts GROUP BY 1 HAVING sum(products) <> 0 ORDER BY 1',
    ),
  ).toEqual(
    await database.query(`
      SELECT scope COLLATE "C", count(DISTINCT id)::int AS sum
      FROM products, unnest(ARRAY['all', 'shop ' || shop_id] || ARRAY(SELECT 'category ' || unnest(category_id || other_category_ids))) scope
      WHERE published AND listed AND NOT search_only AND scope IS NOT NULL GROUP BY 1 ORDER BY 1`),
  );
}

const someoneWaits = () =>
  eventually(async () => {
    const sql = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
    return (await database.query(sql)).length > 0;
  });

async function inSessions(
  count: number,
  work: (...sessions: ((sql: string) => Promise<unknown>)[]) => Promise<void>,
) {
  const sessions = await Promise.all(Array.from({ length: count }, () => database.connect()));
  try {
    await work(...sessions.map((session) => (sql: string) => session.query(sql)));
  } finally {
    await Promise.all(sessions.map((session) => session.end()));
  }
}

it('follows any sequence of plain SQL', async () => {
  const id = fc.integer({ min: 1, max: 3 });
  const variantId = fc.integer({ min: 1, max: 5 });
  const set = (table: string, choices: Record<string, (string | number)[]>) =>
    Object.entries(choices).map(([column, values]) =>
      fc
        .tuple(table === 'products' ? id : variantId, fc.constantFrom(...values))
        .map(([row, value]) => `UPDATE ${table} SET ${column} = ${value} WHERE id = ${row}`),
    );
  const times = ['NULL', `now() - interval '1h'`, `now() + interval '1h'`, `'infinity'`];
  const terms = {
    price: [5, 20],
    compare_at_price: ['NULL', 9],
    sale_price: ['NULL', 3, 15],
    sale_starts_at: times,
    sale_ends_at: times,
    stock: ['NULL', 0, 2],
    sold_out: ['true', 'false'],
  };
  const write = fc.oneof(
    { weight: 3, arbitrary: id.map((row) => `${insert(row)} ON CONFLICT DO NOTHING`) },
    id.map((row) => `DELETE FROM products WHERE id = ${row}`),
    id.map((row) => `DELETE FROM product_variants WHERE id = ${row}`),
    id.map((row) => `SAVEPOINT s; DELETE FROM products WHERE id = ${row}; ROLLBACK TO s`),
    id.map(
      (row) => `UPDATE product_variants SET product_id = (SELECT max(id) FROM products) WHERE id = ${row}`,
    ),
    fc.constantFrom('SET CONSTRAINTS ALL IMMEDIATE', FOLD_COUNTS_SQL),
    {
      weight: 6,
      arbitrary: fc.tuple(variantId, id).map(
        ([row, product]) => `INSERT INTO product_variants (id, product_id, price)
          SELECT ${row}, id, 8 FROM products WHERE id = ${product} ON CONFLICT DO NOTHING`,
      ),
    },
    ...set('products', {
      ...terms,
      name: [`'Mug'`, `'Cup'`],
      shop_id: [1, 2],
      category_id: ['NULL', 2],
      published: ['true', 'false'],
      listed: ['true', 'false'],
      search_only: ['true', 'false'],
      other_category_ids: ['NULL', `'{2}'`, `'{2,1,2}'`],
      member_ids: ['NULL', `'{}'`, `'{2,3}'`, `'{1,9}'`],
    }),
    ...set('product_variants', { ...terms, sku: ['NULL', `'a1'`] }),
  );

  await fc.assert(
    fc.asyncProperty(fc.array(write, { minLength: 1, maxLength: 6 }), async (writes) => {
      await database.query(`BEGIN; ${writes.join(';')}; COMMIT`);
      await expectInStep();
    }),
    { seed: 17, numRuns: 200, endOnFailure: true },
  );
  expect(await database.query('SELECT FROM listing_queue')).toEqual([]);
});

it('keeps a row for each price that a product will have', async () => {
  const id = await rows.product({
    price: 10,
    sale_price: 8,
    sale_starts_at: '2100-01-01Z',
    sale_ends_at: '2100-03-01Z',
  });
  await rows.variant(id, { price: 10 });
  await rows.variant(id, {
    price: 12,
    sale_price: 6,
    sale_starts_at: '2100-02-01Z',
    sale_ends_at: '2100-04-01Z',
  });

  const periods = await database.query(
    `SELECT string_agg(price::text, ' ' ORDER BY rank) AS prices, bool_and(on_sale) AS on_sale FROM product_listings GROUP BY starts_at ORDER BY starts_at`,
  );
  expect(periods.map(({ prices, on_sale }) => `${prices} ${on_sale}`)).toEqual([
    '10 12 false',
    '8 true',
    '6 8 true',
    '6 10 true',
    '10 12 false',
  ]);
});

describe('concurrent writers', () => {
  it('change a variant’s price while its product is locked', async () => {
    await database.query(insert(1));
    await rows.variant('1', { price: 10 });

    await inSessions(1, async (locker) => {
      await locker('BEGIN; UPDATE products SET popularity = 1');
      await database.query('UPDATE product_variants SET price = 30');
    });

    expect(await database.query('SELECT price FROM product_listings')).toEqual([{ price: '30' }]);
  });

  it.each(['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'])(
    'add to one category and delete from it without waiting or failing, under %s',
    async (level) => {
      await database.query(`${insert(3)}; ${insert(4)};
        INSERT INTO products (id, shop_id, category_id, name, price) SELECT n, 1, 1, 'Mug', 10 FROM generate_series(10, 1000) n`);
      // Otherwise the plans depend on when autovacuum last ran.
      await database.query('VACUUM ANALYZE');
      await inSessions(2, async (one, other) => {
        const begin = `BEGIN ISOLATION LEVEL ${level}; SET LOCAL lock_timeout = '2s'`;
        // The first has done all its counting, and holds whatever that locks.
        const counting = level === 'SERIALIZABLE' ? '' : 'SET CONSTRAINTS ALL IMMEDIATE';
        await one(`${begin}; ${insert(1)}; ${counting}`);
        await other(
          `${begin}; ${insert(2)}; ${level === 'SERIALIZABLE' ? '' : 'DELETE FROM products WHERE id = 4;'} COMMIT`,
        );
        await database.query(FOLD_COUNTS_SQL);
        await one('COMMIT');
      });
      await expectInStep();
    },
  );

  it.each(['member', 'group'])(
    'change a member’s price while it joins a group, and the %s commits first',
    async (first) => {
      await database.query(`${insert(1)}; ${insert(2)}`);
      const writes = [
        'UPDATE products SET price = 7 WHERE id = 2',
        `UPDATE products SET member_ids = '{2}' WHERE id = 1`,
      ];
      if (first === 'group') writes.reverse();

      await inSessions(2, async (one, other) => {
        await one(`BEGIN; ${writes[0]}; SET CONSTRAINTS ALL IMMEDIATE`);
        const committing = other(String(writes[1]));
        await someoneWaits();
        await one('COMMIT');
        await committing;
      });

      expect(await database.query('SELECT price FROM product_listings')).toEqual([
        { price: '7' },
        { price: '7' },
      ]);
    },
  );

  it('sell out variants of two products in opposite orders, and both products end sold out', async () => {
    await database.query(`${insert(1)}; ${insert(2)};
      INSERT INTO product_variants (id, product_id, price, stock) SELECT id, id / 10, 10, 1 FROM unnest('{10,11,20,21}'::int[]) id`);
    const sell = (id: number) => `UPDATE product_variants SET stock = 0 WHERE id = ${id}`;

    await inSessions(2, async (one, other) => {
      await one(`BEGIN; ${sell(10)}`);
      await other(`BEGIN; ${sell(21)}`);
      await Promise.all([one(sell(20)), other(sell(11))]);
      await one('SET CONSTRAINTS ALL IMMEDIATE');
      const committing = other('COMMIT');
      await someoneWaits();
      await one('COMMIT');
      await committing;
    });

    expect(await database.query('SELECT FROM product_listings WHERE available')).toEqual([]);
  });
});

it('writes nothing for a change of popularity, or of a stock that stays above zero', async () => {
  await rows.variant(await rows.product({ stock: 5 }), { stock: 5 });
  const versions = () =>
    database.query('SELECT l.xmin, w.xmin AS words FROM product_listings l, product_words w');
  const before = await versions();

  await database.query(
    'UPDATE products SET popularity = 9, stock = 4; UPDATE product_variants SET stock = 1',
  );

  expect(await versions()).toEqual(before);
});

it('writes a listing once when a variant’s price goes on to its product', async () => {
  await rows.variant(await rows.product({ price: 10 }), { price: 10 });

  const session = await database.connect();
  // A session keeps its counts past a commit, until it is next idle.
  const results = await session
    .query(
      `BEGIN; UPDATE product_variants SET price = 7; COMMIT;
       SELECT n_tup_upd::int, price FROM pg_stat_xact_user_tables, products WHERE relname = 'product_listings'`,
    )
    .finally(() => session.end());

  expect([results].flat().at(-1)?.rows).toEqual([{ n_tup_upd: 1, price: '7' }]);
});

it('follows a product with no variant and no sale', async () => {
  await database.query(insert(1));
  const changes = ['compare_at_price = 12', 'price = 15', 'stock = 0', 'stock = 1', 'sold_out = true'];
  for (const change of [
    ...changes,
    'sale_price = 4',
    'sale_price = NULL',
    'category_id = NULL',
    'listed = false',
  ]) {
    await database.query(`UPDATE products SET ${change}`);
    await expectInStep();
  }
});

it('survives bulk writes, TRUNCATE, replication’s role and a writer with no rights on its tables', async () => {
  await database.query(`
    INSERT INTO products (id, shop_id, category_id, name, price) SELECT id, 1, 1, 'Mug', 10 FROM generate_series(1, 2500) id;
    INSERT INTO product_variants (id, product_id, price, stock) VALUES (1, 1, 10, 0)`);
  await database.query('TRUNCATE product_variants');
  await expectInStep();

  await database.query(`${insert(9_000)}; TRUNCATE products CASCADE; ${insert(1)}`);
  await database.query(`SET LOCAL session_replication_role = replica; ${insert(2)}`);
  const role = `writer_${new URL(database.url).pathname.slice(1)}`;
  await database.query(`CREATE ROLE ${role}; GRANT INSERT ON products TO ${role}`);
  await database.query(
    `SET LOCAL ROLE ${role}; SET LOCAL search_path = pg_catalog; ${insert(3).replace('products', 'public.products')}`,
  );
  await database.query(FOLD_COUNTS_SQL);

  await expectInStep();
  expect(await database.query(`SELECT products FROM listing_counts WHERE scope = 'all'`)).toEqual([
    { products: '3' },
  ]);
});

it('lists the products that were there before its triggers, once each, when two instances start', async () => {
  await database.query(`ALTER TABLE products DISABLE TRIGGER queue_listing;
    INSERT INTO products (id, shop_id, name, price) SELECT id, 1, 'Mug', 10 FROM generate_series(-5, 1100) id`);
  await database.query(`ALTER TABLE products ENABLE ALWAYS TRIGGER queue_listing`);
  await database.query(`UPDATE products SET price = 11 WHERE id = 1; ${insert(5_000)}`);
  await database.query(`DROP TABLE listing_backfill; DELETE FROM migrations WHERE name LIKE 'FillListings%'`);

  const dataSource = await createDataSource({ connectionString: database.url }).initialize();
  await Promise.all([migrate(dataSource), migrate(dataSource)]).finally(() => dataSource.destroy());

  await expectInStep();
});

it('takes a product whose text is far too much for an index', async () => {
  const words = Array.from({ length: 150_000 }, (_, at) => `w${at}`).join(' ');
  const description = `${'x'.repeat(5_000)} ${'ﷺ'.repeat(3_000)} ${words}`;
  await rows.product({ name: `${'é'.repeat(3_000)} ${'茶壶'.repeat(20_000)}`, description });

  expect(await database.query(`SELECT FROM product_words WHERE words @@ '^茶壶'`)).toHaveLength(1);
});

it.each([
  [`ENCODING UTF8 LOCALE 'C'`, 'Crème ЧАЙ Straße İI Ｔ 茶杯', 'creme чаи strasse ii t 茶 茶杯 杯'],
  [
    `ENCODING UTF8 LOCALE 'C' LOCALE_PROVIDER icu ICU_LOCALE 'tr'`,
    'Crème ЧАЙ İI 茶杯',
    'creme чаи ii 茶 茶杯 杯',
  ],
  [`ENCODING SQL_ASCII LOCALE 'C'`, 'Crème, Tea茶杯', 'crème tea 茶 茶杯 杯'],
])('finds the words of a text in a database with %s', async (options, text, words) => {
  const name = `${new URL(database.url).pathname.slice(1)}_locale`;
  await database.query(`CREATE DATABASE ${name} TEMPLATE template0 ${options}`);
  const other = new TestDatabase(new URL(`/${name}`, database.url).href);
  try {
    await other.query(`CREATE EXTENSION unaccent; ${wordsSql(options.includes('UTF8'), 'public')}`);
    const [found] = await other.query<{ words: string[] }>('SELECT search_words($1) AS words', [text]);
    expect([...new Set(found?.words)].join(' ')).toBe(words);
  } finally {
    await other.drop();
  }
});
