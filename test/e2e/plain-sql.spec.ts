import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { from as copyFrom } from 'pg-copy-streams';
import {
  afterTheBound,
  CatalogRows,
  countQueries,
  idsFrom,
  NO_BACKGROUND_WORK,
  startCountedCatalog,
} from '../support/catalog.js';
import { eventually, PATIENT_ENV, startRedis, startService } from '../support/index.js';

const MEMORY_HIT = 'preheat; hit; detail=memory';

let postgres, redis, database, rows, instances, a, bigCategory;

beforeAll(async () => {
  [{ postgres, database }, redis] = await Promise.all([startCountedCatalog(), startRedis()]);
  rows = new CatalogRows(database);
  bigCategory = await rows.category();
  await rows.products(1, 2_500, bigCategory);
  await rows.products(2_501, 50_000);
  await database.query(
    `INSERT INTO categories (name) SELECT 'Category ' || n FROM generate_series(2, 100) n; ANALYZE`,
  );

  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, ...NO_BACKGROUND_WORK, ...PATIENT_ENV };
  instances = await Promise.all([startService({ env }), startService({ env })]);
  [a] = instances;
});

afterAll(async () => {
  await Promise.all(instances.map((instance) => instance.stop()));
  await Promise.all([postgres.stop(), redis.stop()]);
});

async function read(instance, path) {
  const response = await instance.fetch(path);
  return {
    status: response.status,
    source: response.headers.get('cache-status'),
    body: await response.json(),
  };
}

const onBoth = (path) => Promise.all(instances.map((instance) => read(instance, path)));

/** Caches `path` on both instances, commits, and returns what both serve once the bound has passed. */
async function servedAfter(path, write) {
  await afterTheBound();
  await onBoth(path);
  expect((await onBoth(path)).map(({ source }) => source)).toEqual([MEMORY_HIT, MEMORY_HIT]);

  await (typeof write === 'string' ? database.query(write) : write());
  await afterTheBound();
  const [first, second] = await onBoth(path);
  expect(second.body).toEqual(first.body);
  return first;
}

/** Each of the catalog's loaders reads its tables as JSON, or calls one of its functions. */
const LOADS = String.raw`to_json.*\m(products|product_listings|reviews|shops|categories)\M|load_products|load_offers|offer_versions`;
const loadsDuring = (work, pattern = LOADS) => countQueries(database, pattern, work);

describe('the load on Postgres', () => {
  it('is none for the hot set after readiness', async () => {
    const loads = await loadsDuring(async () => {
      for (let first = 1; first <= 1_000; first += 200) {
        const answers = await onBoth(`/products?ids=${idsFrom(first, first + 199).join()}`);
        expect(answers).toMatchObject([0, 1].map(() => ({ source: MEMORY_HIT, body: { missing: [] } })));
      }
      for (const id of idsFrom(1, 100)) {
        expect(await onBoth(`/categories/${id}`)).toMatchObject([
          { source: MEMORY_HIT },
          { source: MEMORY_HIT },
        ]);
      }
    });
    expect(loads).toBe(0);
  });

  it('is one query for 100 ids of which 60 are cached and 5 absent, and then none', async () => {
    await database.query('UPDATE products SET published = false WHERE id BETWEEN 3036 AND 3040');
    await afterTheBound();
    const ids = [...idsFrom(3_001, 3_040), ...idsFrom(1, 60)].toReversed();
    const missing = ids.slice(60, 65);
    const ask = async () => {
      const { body } = await read(a, `/products?ids=${ids.join()}`);
      expect(body.items.map(({ id }) => id)).toEqual(ids.filter((id) => !missing.includes(id)));
      expect(body.missing).toEqual(missing);
    };

    expect(await loadsDuring(ask)).toBe(1);
    expect(await loadsDuring(ask)).toBe(0);
  });

  it('is none for malformed ids, which leave nothing in Redis', async () => {
    const before = await redis.command('KEYS', '*product*');
    const loads = await loadsDuring(async () => {
      for (const id of ['-1', '0', '1.5', '0x7', '1e3', '12345678901234567890', '9223372036854775808']) {
        for (const path of [`/products/${id}`, `/products/${id}/offer`, `/products?ids=4000,${id}`]) {
          expect(await read(a, path)).toMatchObject({ status: 400 });
        }
      }
    });
    expect(loads).toBe(0);
    expect(before).toEqual(expect.arrayContaining(await redis.command('KEYS', '*product*')));
  });

  it('is only the version lookup for an unchanged offer, whatever its popularity does', async () => {
    await read(a, '/products/7/offer');
    await database.query('UPDATE products SET popularity = popularity + 1 WHERE id = 7');
    const ask = () => read(a, '/products/7/offer');

    expect(await loadsDuring(ask, 'load_offers')).toBe(0);
    expect(await loadsDuring(ask)).toBe(1);
  });

  it('is none after a change of popularity alone', async () => {
    const paths = ['/products/8', `/categories/${bigCategory}/products`, '/products'];
    await Promise.all(paths.map(onBoth));
    await database.query('UPDATE products SET popularity = popularity + 1 WHERE id <= 100');
    await afterTheBound();

    expect(await loadsDuring(() => Promise.all(paths.map(onBoth)))).toBe(0);
  });

  it('is one row, and no product, after a change of a shop or a category', async () => {
    const path = `/products?ids=${idsFrom(1, 200).join()}`;
    const { shop } = (await read(a, path)).body.items[0];
    await database.query(`UPDATE shops SET good_comment_rate = 0.5 WHERE id = ${shop.id};
      UPDATE categories SET name = 'Everything' WHERE id = ${bigCategory}`);
    await afterTheBound();

    const loads = await loadsDuring(async () => {
      const changed = { shop: { goodCommentRate: 0.5 }, category: { name: 'Everything' } };
      expect((await read(a, path)).body.items).toMatchObject(idsFrom(1, 200).map(() => changed));
    });

    expect(loads).toBe(2);
    expect(await database.query(`SELECT FROM pg_stat_statements WHERE query ~ 'load_products'`)).toEqual([]);
  });

  it('is none for a warmed product of a shop and a category that no instance had seen', async () => {
    const id = await rows.product({ category_id: await rows.category() });
    await afterTheBound();
    const job = (await (await a.admin('POST', '/admin/warmups', { productIds: [id] })).json()).id;
    await eventually(async () => {
      const { instances: holders } = await (await a.admin('GET', `/admin/warmups/${job}`)).json();
      expect(holders).toMatchObject([{ state: 'complete' }, { state: 'complete' }]);
    });

    expect(await onBoth(`/products/${id}`)).toMatchObject([{ source: MEMORY_HIT }, { source: MEMORY_HIT }]);
  });

  it('is one product, and no list, after a change of price and stock', async () => {
    const path = `/categories/${bigCategory}/products?limit=3`;
    await read(a, path);
    await database.query('UPDATE products SET price = 11, stock = 4 WHERE id = 2');
    await afterTheBound();

    const loads = await loadsDuring(async () => {
      expect((await read(a, path)).body.items[1]).toMatchObject({ price: '11', stock: 4 });
    });
    expect(loads).toBe(1);
  });
});

describe('within the bound, both instances serve', () => {
  it('an update of a product, its shop, its category or a variant', async () => {
    const [shop_id, category_id] = [await rows.shop(), await rows.category()];
    const id = await rows.product({ shop_id, category_id });
    const variant = await rows.variant(id);
    const after = async (sql) => (await servedAfter(`/products/${id}`, sql)).body;

    expect(await after(`UPDATE products SET price = 39.50 WHERE id = ${id}`)).toMatchObject({
      price: '39.50',
    });
    expect((await after(`UPDATE shops SET level = 4 WHERE id = ${shop_id}`)).shop.level).toBe(4);
    expect((await after(`UPDATE categories SET name = 'Pans' WHERE id = ${category_id}`)).category.name).toBe(
      'Pans',
    );
    expect(await after(`UPDATE product_variants SET stock = 0 WHERE id = ${variant}`)).toMatchObject({
      available: false,
      variants: [{ stock: 0 }],
    });
    expect((await after(`DELETE FROM product_variants WHERE id = ${variant}`)).variants).toEqual([]);
    expect(await after(`DELETE FROM products WHERE id = ${id}`)).toMatchObject({ status: 404 });
  });

  it('a variant’s price, in the product’s own', async () => {
    const id = await rows.product({ price: 10 });
    const [variant] = [await rows.variant(id, { price: 10 }), await rows.variant(id, { price: 12 })];

    const { body } = await servedAfter(
      `/products/${id}`,
      `UPDATE product_variants SET price = 15 WHERE id = ${variant}`,
    );

    expect(body.price).toBe('12');
  });

  it('a variant’s stock, in the product’s total', async () => {
    const id = await rows.product({ stock: 8 });
    const [variant] = [await rows.variant(id, { stock: 5 }), await rows.variant(id, { stock: 3 })];
    const after = async (stock) => {
      const sql = `UPDATE product_variants SET stock = ${stock} WHERE id = ${variant}`;
      const { body } = await servedAfter(`/products/${id}`, sql);
      const offer = await read(a, `/products/${id}/offer`);
      const stored = await (await a.admin('GET', `/admin/products/${id}`)).json();
      return [body.stock, offer.body.stock, stored.stock];
    };

    expect(await after(1)).toEqual([4, 4, 4]);
    expect(await after(null)).toEqual([8, 8, 8]);
  });

  it('a category’s ancestors, even in a cycle', async () => {
    const top = await rows.category({ name: 'Top' });
    const middle = await rows.category({ name: 'Middle', parent_id: top });
    const low = await rows.category({ parent_id: middle });
    const namesAfter = async (change) =>
      (
        await servedAfter(`/categories/${low}`, `UPDATE categories SET ${change} WHERE id = ${top}`)
      ).body.ancestors.map(({ name }) => name);

    expect(await namesAfter(`name = 'Summit'`)).toEqual(['Summit', 'Middle']);
    expect(await namesAfter(`parent_id = ${low}`)).toEqual(['Summit', 'Middle']);
  });

  it('the list of shops', async () => {
    const { total } = (await read(a, '/shops')).body;
    const path = `/shops?limit=1&page=${total + 1}`;

    expect((await servedAfter(path, () => rows.shop({ name: 'Kiln' }))).body).toMatchObject({
      items: [{ name: 'Kiln', level: null }],
      total: total + 1,
    });
  });

  it('a shop, a category’s children and the list of categories', async () => {
    const [shop, parent] = [await rows.shop(), await rows.category()];
    const rename = (table, id) => `UPDATE ${table} SET name = '0 first' WHERE id = ${id}`;

    expect((await servedAfter(`/shops/${shop}`, rename('shops', shop))).body.name).toBe('0 first');
    expect((await servedAfter('/categories', rename('categories', parent))).body.items[0].id).toBe(parent);
    const { body } = await servedAfter(`/categories/${parent}`, () =>
      rows.category({ name: 'Woks', parent_id: parent }),
    );
    expect(body.children).toMatchObject([{ name: 'Woks' }]);
  });

  it('a product that was copied in after its 404 was cached', async () => {
    const shop = await rows.shop();
    const copy = async () => {
      const client = await database.connect();
      const target = client.query(copyFrom('COPY products (id, shop_id, name, price) FROM STDIN CSV'));
      await pipeline(Readable.from([`900001,${shop},Wok,25\n`]), target).finally(() => client.end());
    };
    expect(await servedAfter('/products/900001', copy)).toMatchObject({ status: 200, body: { name: 'Wok' } });
  });

  it('a handle that is given, and then moves to another product', async () => {
    const shop_id = await rows.shop();
    const [old, next] = [await rows.product({ shop_id }), await rows.product({ shop_id })];
    const path = `/shops/${shop_id}/products/wok`;
    const give = (id) => `UPDATE products SET handle = 'wok' WHERE id = ${id}`;

    expect((await servedAfter(path, give(old))).body.id).toBe(old);
    expect(
      (await servedAfter(path, `UPDATE products SET handle = NULL WHERE id = ${old}; ${give(next)}`)).body.id,
    ).toBe(next);
  });

  it('both lists and their counts when a draft is published, moves and is hidden', async () => {
    const [pots, pans] = [await rows.category(), await rows.category()];
    const id = await rows.product({ category_id: pots, published: false });
    const set = (change) => `UPDATE products SET ${change} WHERE id = ${id}`;
    const [listed, empty] = [{ body: { total: 1, items: [{ id }] } }, { body: { total: 0, items: [] } }];

    expect(await servedAfter(`/categories/${pots}/products`, set('published = true'))).toMatchObject(listed);
    expect(await servedAfter(`/categories/${pans}/products`, set(`category_id = ${pans}`))).toMatchObject(
      listed,
    );
    expect(await onBoth(`/categories/${pots}/products`)).toMatchObject([empty, empty]);

    const { total } = (await read(a, '/products')).body;
    expect((await servedAfter('/products', set('published = false'))).body.total).toBe(total - 1);
    expect(await onBoth(`/categories/${pans}/products`)).toMatchObject([empty, empty]);
  });

  it('a whole branch when a category joins it, and when a product is added far down', async () => {
    const [top, middle] = [await rows.category(), await rows.category()];
    const category_id = await rows.category({ parent_id: middle });
    await rows.product({ category_id });
    const path = `/categories/${top}/products?descendants=true`;

    expect(
      (await servedAfter(path, `UPDATE categories SET parent_id = ${top} WHERE id = ${middle}`)).body.total,
    ).toBe(1);
    expect((await servedAfter(path, () => rows.product({ category_id }))).body.total).toBe(2);
    expect((await read(a, `/categories/${top}/products`)).body.total).toBe(0);
  });

  it('a description of 100 kB', async () => {
    const description = 'é"\n'.repeat(34_000);
    const save = () => database.query('UPDATE products SET description = $1 WHERE id = 9', [description]);
    expect((await servedAfter('/products/9', save)).body.description).toBe(description);
  });

  it('50,000 rows that changed in one statement', async () => {
    const { body } = await servedAfter('/products?ids=1,25000,50000', 'UPDATE products SET price = 12');
    expect(body.items.map(({ price }) => price)).toEqual(['12', '12', '12']);
  });
});

describe('the other policies', () => {
  it('an offer shows a commit at once', async () => {
    const id = await rows.product();
    const variant = await rows.variant(id, { stock: 3 });
    for (const [write, offer] of [
      [`UPDATE product_variants SET stock = 2 WHERE id = ${variant}`, { variants: [{ stock: 2 }] }],
      [`UPDATE products SET price = 5 WHERE id = ${id}`, { price: '5' }],
      [`DELETE FROM product_variants WHERE id = ${variant}`, { variants: [] }],
      [`UPDATE products SET published = false WHERE id = ${id}`, { status: 404 }],
    ]) {
      await onBoth(`/products/${id}/offer`);
      await database.query(write);
      expect(await onBoth(`/products/${id}/offer`)).toMatchObject([{ body: offer }, { body: offer }]);
    }
  });

  it('reviews are cached, and at most 5 s old', async () => {
    await onBoth('/products/1/reviews');
    await rows.review('1');
    const committed = performance.now();
    expect(await read(a, '/products/1/reviews')).toMatchObject({ source: MEMORY_HIT, body: { total: 0 } });

    await eventually(() => performance.now() - committed > 5_000);
    expect(await onBoth('/products/1/reviews')).toMatchObject([
      { body: { total: 1 } },
      { body: { total: 1 } },
    ]);
  });
});

it('serves a TRUNCATE on both instances within the bound', async () => {
  await onBoth(`/categories/${bigCategory}/products`);
  expect(await servedAfter('/products/1', 'TRUNCATE products CASCADE')).toMatchObject({ status: 404 });
  expect(await onBoth(`/categories/${bigCategory}/products`)).toMatchObject([
    { body: { total: 0 } },
    { body: { total: 0 } },
  ]);
});
