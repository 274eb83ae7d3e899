import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import {
  afterTheBound,
  CatalogRows,
  countQueries,
  NO_BACKGROUND_WORK,
  startCountedCatalog,
} from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  eventually,
  PATIENT_ENV,
  type Service,
  startRedis,
  startService,
} from '../support/index.js';

const [LONG_AGO, RECENTLY, NEXT_CENTURY, FAR_AHEAD] = [
  '2001-01-01T00:00:00.000Z',
  '2002-01-01T00:00:00.000Z',
  '2100-01-01T00:00:00.000Z',
  '2999-01-01T00:00:00.000Z',
];

let postgres, redis, database, rows: CatalogRows, shopId: string, a: Service, b: Service;

beforeAll(async () => {
  [{ postgres, database }, redis] = await Promise.all([startCountedCatalog(), startRedis()]);
  rows = new CatalogRows(database);
  shopId = await rows.shop();
  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, ...NO_BACKGROUND_WORK, ...PATIENT_ENV };
  [a, b] = await Promise.all([startService({ env }), startService({ env })]);
});

afterAll(async () => {
  await Promise.all([a.stop(), b.stop()]);
  await Promise.all([postgres.stop(), redis.stop()]);
});

const read = async (path: string, instance = a): Promise<any> => (await instance.fetch(path)).json();
const admin = async (method: string, path: string, body?: object): Promise<any> =>
  (await a.admin(method, `/admin/products${path}`, body)).json();
const create = (fields: object) => admin('POST', '', { shopId, name: 'Kettle', ...fields });

/** As `price/compareAtPrice`: the product's, and then each variant's. */
const pricesOf = (answer): string =>
  [answer, ...answer.variants]
    .map(({ price, compareAtPrice }) => `${price}/${compareAtPrice ?? ''}`)
    .join(' ');

describe('a sale that is written by SQL', () => {
  const CASES: [string, Record<string, unknown>, Record<string, unknown>[], string][] = [
    ['with no times', { sale_price: 8, compare_at_price: 15 }, [], '8/10'],
    ['that is under way', { sale_price: 0, sale_starts_at: LONG_AGO, sale_ends_at: FAR_AHEAD }, [], '0/10'],
    [
      'between infinities',
      { sale_price: 8, sale_starts_at: '-infinity', sale_ends_at: 'infinity' },
      [],
      '8/10',
    ],
    ['that is to come', { sale_price: 8, sale_starts_at: FAR_AHEAD, compare_at_price: 15 }, [], '10/15'],
    ['that has ended', { sale_price: 8, sale_ends_at: RECENTLY }, [], '10/'],
    ['that is no lower', { sale_price: 12 }, [], '10/'],
    ['of the product', { sale_price: 11 }, [{ price: 10 }, { price: 20 }], '10/ 10/ 11/20'],
    ['of a dear variant', {}, [{ price: 10 }, { price: 20, sale_price: 7 }], '7/20 10/ 7/20'],
    ['of both', { sale_price: 9 }, [{ price: 10, sale_price: 5 }, { price: 10 }], '5/10 5/10 9/10'],
  ];
  const ids = new Map<string, string>();

  beforeAll(async () => {
    for (const [name, product, variants] of CASES) {
      const id = await rows.product({ shop_id: shopId, price: 10, ...product });
      for (const variant of variants) await rows.variant(id, variant);
      ids.set(name, id);
    }
    await afterTheBound();
  });

  it.each(CASES)('%s shows alike in the product and its offer', async (name, _product, _variants, prices) => {
    const path = `/products/${ids.get(name)}`;
    expect([await read(path), await read(`${path}/offer`)].map(pricesOf)).toEqual([prices, prices]);
  });
});

it('opens and closes a sale at its instants, on two instances and with no load', async () => {
  const id = await rows.product({ shop_id: shopId, price: 10 });
  const path = `/products/${id}`;
  const [opens, closes] = [Date.now() + 2_000, Date.now() + 2_600];
  await admin('PATCH', `/${id}`, {
    salePrice: 8,
    saleStartsAt: new Date(opens),
    saleEndsAt: new Date(closes),
  });
  for (const instance of [a, b]) await read(path, instance);
  const priceAt = (time: number) => (time >= opens && time < closes ? '8' : '10');
  const wrong: object[] = [];

  const watch = async (instance: Service, watched: string) => {
    for (let sent = Date.now(); sent < closes + 200; sent = Date.now()) {
      const { price } = await read(watched, instance);
      const received = Date.now();
      // An answer that was under way at an instant may have either price.
      const spansOne = [opens, closes].some((instant) => sent <= instant && instant <= received);
      if (!spansOne && price !== priceAt(sent)) wrong.push({ watched, price, afterOpening: sent - opens });
    }
  };
  const loads = await countQueries(database, 'load_products', () =>
    Promise.all([watch(a, path), watch(b, path), watch(b, `${path}/offer`)]),
  );

  expect({ wrong: wrong.slice(0, 5), loads }).toEqual({ wrong: [], loads: 0 });
});

it('follows more changes of price than an entry holds', async () => {
  const id = await rows.product({ shop_id: shopId, price: 10 });
  await database.query(`
    INSERT INTO product_variants (product_id, price, sale_price, sale_starts_at)
    SELECT ${id}, 10, 10 - step, now() + (300 + step * 40) * interval '1 ms' FROM generate_series(1, 8) step`);

  await eventually(async () => expect((await read(`/products/${id}`)).price).toBe('2'));
});

describe('the admin routes', () => {
  it('show a sale as it is stored, and end it with null', async () => {
    const sale = { salePrice: '8', saleStartsAt: '2001-01-01T01:00:00+01:00', saleEndsAt: FAR_AHEAD };
    const created = await create({ price: '10', ...sale });

    expect(created).toMatchObject({ price: '10', compareAtPrice: null, ...sale, saleStartsAt: LONG_AGO });
    expect(pricesOf(await read(`/products/${created.id}`, b))).toBe('8/10');
    await admin('PATCH', `/${created.id}`, { salePrice: null });
    expect(pricesOf(await read(`/products/${created.id}`, b))).toBe('10/');
  });

  it('keep the regular prices when a public answer is sent back during a sale', async () => {
    const { id } = await create({ variants: [{ price: 10, salePrice: 7 }, { price: 20 }] });
    const { price, compareAtPrice, variants } = await read(`/products/${id}`);

    const stored = await admin('PATCH', `/${id}`, { name: 'Pot', price, compareAtPrice, variants });

    expect(pricesOf(stored)).toBe('10/ 10/ 20/');
  });

  it('notice by If-Match that a sale was scheduled meanwhile, and take the public ETag too', async () => {
    const { id } = await create({ price: 10, salePrice: 9, saleStartsAt: FAR_AHEAD });
    const etagOf = async (response: Promise<Response>) => String((await response).headers.get('etag'));
    const patch = async (etag: string, salePrice: number) => {
      const headers = {
        authorization: `Bearer ${ADMIN_TOKEN}`,
        'content-type': 'application/json',
        'if-match': etag,
      };
      const body = JSON.stringify({ salePrice });
      return (await a.fetch(`/admin/products/${id}`, { method: 'PATCH', headers, body })).status;
    };
    const etag = await etagOf(a.admin('GET', `/admin/products/${id}`));

    expect([await patch(etag, 8), await patch(etag, 7)]).toEqual([200, 412]);
    expect(await patch(await etagOf(a.fetch(`/products/${id}`)), 7)).toBe(200);
  });

  it.each([
    ['salePrice', { price: 10, salePrice: 10 }],
    ['saleStartsAt', { price: 10, salePrice: 8, saleStartsAt: '2030-11-29T00:00:00' }],
    ['saleEndsAt', { price: 10, salePrice: 8, saleStartsAt: RECENTLY, saleEndsAt: LONG_AGO }],
    ['variants.1.salePrice', { variants: [{ price: 5 }, { price: 6, salePrice: 7 }] }],
    ['salePrice', { salePrice: 4, variants: [{ price: 5 }, { price: 60 }] }],
  ])('refuse the %s of %j', async (field, fields) => {
    expect(await create(fields)).toMatchObject({ status: 400, errors: [{ field }] });
  });
});

describe.each([
  ['a product', (id: string) => `/${id}`, (sale: object) => ({ price: 10, ...sale }), (shown) => shown],
  [
    'a variant',
    (id: string, variants) => `/${id}/variants/${variants[0].id}`,
    (sale: object) => ({ variants: [{ price: 10, ...sale }] }),
    (shown) => shown.variants[0],
  ],
])('a change to the sale of %s', (_row, pathOf, withSale, rowOf) => {
  const OVER = { salePrice: '8', saleStartsAt: LONG_AGO, saleEndsAt: RECENTLY };
  const HOLDS = { salePrice: '8', saleStartsAt: LONG_AGO, saleEndsAt: NEXT_CENTURY };

  it.concurrent.each([
    ['forgets the times of one that is over', OVER, { salePrice: 7 }, '7', [null, null]],
    ['repeats one that is over', OVER, { salePrice: 8 }, '8', [null, null]],
    ['schedules one after it', OVER, { salePrice: 7, saleStartsAt: FAR_AHEAD }, '10', [FAR_AHEAD, null]],
    ['leaves one over that is sent back', OVER, OVER, '10', [LONG_AGO, RECENTLY]],
    ['keeps the end of one that holds', HOLDS, { salePrice: 7 }, '7', [LONG_AGO, NEXT_CENTURY]],
    ['ends one by its time', HOLDS, { saleEndsAt: RECENTLY }, '10', [LONG_AGO, RECENTLY]],
    ['calls one off with its times', HOLDS, { ...HOLDS, salePrice: null }, '10', [null, null]],
    [
      'postpones one by its start alone',
      { salePrice: 8 },
      { saleStartsAt: FAR_AHEAD },
      '10',
      [FAR_AHEAD, null],
    ],
  ])('%s', async (_case, stored, change, price, times) => {
    const { id, variants } = await create(withSale(stored));
    const { saleStartsAt, saleEndsAt } = rowOf(await admin('PATCH', pathOf(id, variants), change));

    expect([(await read(`/products/${id}`)).price, saleStartsAt, saleEndsAt]).toEqual([price, ...times]);
  });

  it.concurrent.each([
    ['a new price with the old end', OVER, { ...OVER, salePrice: 7 }, 'saleEndsAt', 'null for no end'],
    [
      'a later sale',
      { salePrice: 8 },
      { salePrice: 7, saleStartsAt: FAR_AHEAD },
      'saleStartsAt',
      '"salePrice": null',
    ],
    ['later times', HOLDS, { saleStartsAt: FAR_AHEAD, saleEndsAt: null }, 'saleStartsAt', NEXT_CENTURY],
  ])('refuses %s, and says what to send', async (_case, stored, change, field, advice) => {
    const created = await create(withSale(stored));

    expect(await admin('PATCH', pathOf(created.id, created.variants), change)).toMatchObject({
      status: 400,
      errors: [{ field, message: expect.stringContaining(advice) }],
    });
    expect(await admin('GET', `/${created.id}`)).toEqual(created);
  });
});

describe('times on a product, with sale prices on its variants', () => {
  const TIMES = { saleStartsAt: NEXT_CENTURY, saleEndsAt: FAR_AHEAD };
  const NO_TIMES = { saleStartsAt: null, saleEndsAt: null };
  const onSale = (price: number, times?: object) => ({ price, salePrice: price - 1, ...times });

  it.concurrent.each([
    ['alone', TIMES, undefined],
    ['where the variants give null', TIMES, NO_TIMES],
    ['beside a sale price of its own', { ...TIMES, salePrice: 5 }, undefined],
  ])('hold for the variants when given %s', async (_case, product, times) => {
    const { id, variants } = await create({ ...product, variants: [onSale(10, times), { price: 10 }] });

    expect(variants).toMatchObject([TIMES, NO_TIMES]);
    expect(pricesOf(await read(`/products/${id}`))).toBe('10/ 10/ 10/');
  });

  it.concurrent('hold whether they are sent before or after the prices', async () => {
    const before = await create({ ...TIMES, variants: [{ price: 10 }] });
    const after = await create({ variants: [onSale(10), onSale(20)] });

    expect(
      await admin('PATCH', `/${before.id}/variants/${before.variants[0].id}`, { salePrice: 9 }),
    ).toMatchObject({
      variants: [TIMES],
    });
    expect((await admin('PATCH', `/${after.id}`, TIMES)).variants).toMatchObject([TIMES, TIMES]);
  });

  it.concurrent('do not revive the product’s own last sale', async () => {
    const { id, variants } = await create({ salePrice: 1, saleEndsAt: RECENTLY, variants: [{ price: 10 }] });
    const change = { saleEndsAt: FAR_AHEAD, variants: [{ id: variants[0].id, salePrice: 9 }] };

    expect((await admin('PATCH', `/${id}`, change)).errors).toMatchObject([{ field: 'salePrice' }]);
    expect((await admin('PATCH', `/${id}`, { ...change, salePrice: null })).variants).toMatchObject([
      { salePrice: '9', saleEndsAt: FAR_AHEAD },
    ]);
  });

  it.concurrent('start anew after a sale that is over', async () => {
    const { id, variants } = await create({ saleEndsAt: RECENTLY, variants: [onSale(10)] });
    const change = { saleStartsAt: FAR_AHEAD, variants: [{ id: variants[0].id, salePrice: 8 }] };

    expect((await admin('PATCH', `/${id}`, change)).variants).toMatchObject([
      { saleStartsAt: FAR_AHEAD, saleEndsAt: null },
    ]);
  });

  it.concurrent('move the sales that took them, and no other', async () => {
    const own = { saleStartsAt: LONG_AGO, saleEndsAt: NEXT_CENTURY };
    const { id } = await create({ ...TIMES, variants: [onSale(10), onSale(20, own)] });

    const opened = await admin('PATCH', `/${id}`, { saleStartsAt: null });
    expect(opened.variants).toMatchObject([{ ...TIMES, saleStartsAt: null }, own]);
    const ended = await admin('PATCH', `/${id}`, { saleEndsAt: RECENTLY, variants: opened.variants });
    expect(ended.variants).toMatchObject([{ saleEndsAt: RECENTLY }, own]);
  });

  it.concurrent(
    'neither revive an old sale nor stop a lasting one, in a list that is sent back',
    async () => {
      const old = { saleStartsAt: LONG_AGO, saleEndsAt: RECENTLY };
      const { id, variants } = await create({ variants: [onSale(10, old), onSale(20, old), onSale(30)] });
      variants[0].salePrice = '5';

      const changed = await admin('PATCH', `/${id}`, { ...TIMES, variants });

      expect(changed.variants).toMatchObject([TIMES, old, NO_TIMES]);
    },
  );

  it.concurrent.each([
    ['saleStartsAt', [onSale(10), onSale(20, { saleEndsAt: FAR_AHEAD })], TIMES],
    ['saleStartsAt', [onSale(10, { saleEndsAt: NEXT_CENTURY })], TIMES],
    ['saleEndsAt', [onSale(10, { saleStartsAt: FAR_AHEAD })], { saleEndsAt: NEXT_CENTURY }],
    ['salePrice', [onSale(10)], { salePrice: null }],
  ])('are refused for their %s over %j', async (field, variants, change) => {
    const { id } = await create({ variants });
    expect(await admin('PATCH', `/${id}`, change)).toMatchObject({ status: 400, errors: [{ field }] });
  });
});
