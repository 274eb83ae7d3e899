import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { afterTheBound, CatalogRows } from '../support/catalog.js';
import { ADMIN_TOKEN, createDatabase, PATIENT_ENV, type Service, startService } from '../support/index.js';

let database, rows: CatalogRows, services: Service[];

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  services = await Promise.all(
    [1, 2, 3].map(() => startService({ env: { DATABASE_URL: database.url, ...PATIENT_ENV } })),
  );
});

afterAll(async () => {
  await Promise.all(services.map((service) => service.stop()));
  await database.drop();
});

let turn = 0;

/** Each request goes to the next instance. */
async function post(changes: object[], key?: string) {
  const response = await services[turn++ % services.length]!.fetch('/admin/stock', {
    method: 'POST',
    headers: {
      authorization: `Bearer ${ADMIN_TOKEN}`,
      'content-type': 'application/json',
      ...(key !== undefined && { 'idempotency-key': key }),
    },
    body: JSON.stringify({ changes }),
  });
  return { status: response.status, body: (await response.json()) as Record<string, any> };
}

/** As a checkout would. On a busy machine an order can outwait its patience. */
async function buy(changes: object[], key?: string) {
  const answer = await post(changes, key);
  return answer.status === 503 ? buy(changes, key) : answer;
}

const stockOf = async (id: string, table = 'products') =>
  (await database.query(`SELECT stock FROM ${table} WHERE id = ${id}`))[0].stock;
const times = <T>(count: number, act: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => act(index)));
const withStatus = (answers, status: number) => answers.filter((answer) => answer.status === status);

it('sells 100 units to exactly 100 of 1,000 buyers on three instances', async () => {
  const productId = await rows.product({ stock: 100 });
  const read = async () => (await services[0]!.fetch(`/products/${productId}`)).json();
  await afterTheBound();
  expect(await read()).toMatchObject({ stock: 100 });

  const answers = await times(1_000, () => buy([{ productId, by: -1 }]));
  await afterTheBound();

  expect(withStatus(answers, 409)).toHaveLength(900);
  expect(new Set(withStatus(answers, 200).map(({ body }) => body.items[0].stock)).size).toBe(100);
  expect(await read()).toMatchObject({ stock: 0, available: false });
});

it('fills carts that name the same products in either order, each whole or not at all', async () => {
  const [pan, lid] = [await rows.product({ stock: 40 }), await rows.product({ stock: 25 })];
  const cart = [pan, lid].map((productId) => ({ productId, by: -1 }));

  const answers = await times(60, (index) => buy(index % 2 ? cart : cart.toReversed()));

  expect([withStatus(answers, 200).length, await stockOf(pan), await stockOf(lid)]).toEqual([25, 15, 0]);
});

it('sells nothing that is marked as sold out, whatever its stock, and still takes deliveries', async () => {
  const productId = await rows.product({ sold_out: true, stock: 5 });
  const variantIds = [
    await rows.variant(productId),
    await rows.variant(await rows.product(), { sold_out: true }),
  ];

  for (const named of [{ productId }, ...variantIds.map((variantId) => ({ variantId }))]) {
    expect(await buy([{ ...named, by: -1 }])).toMatchObject({
      status: 409,
      body: { detail: expect.stringContaining('sold out') },
    });
  }
  expect((await buy([{ productId, by: 2 }])).body.items).toMatchObject([{ stock: 7 }]);
});

it('finds a stock by product, variant or SKU, and keeps the product’s total', async () => {
  const mug = await rows.product({ sku: 'MUG', stock: 5 });
  const shirt = await rows.product({ sku: 'SHIRT-S', stock: 7 });
  const small = await rows.variant(shirt, { sku: 'SHIRT-S', stock: 3 });
  const large = await rows.variant(shirt, { sku: 'SHIRT-L', stock: 4 });

  const { body } = await post([
    { sku: 'MUG', by: -1 },
    { productId: Number(mug), by: -1 },
    { sku: 'SHIRT-S', by: -3 },
    { variantId: large, by: 6 },
  ]);

  expect(body.items).toEqual([
    { productId: mug, variantId: null, sku: 'MUG', stock: 3 },
    { productId: mug, variantId: null, sku: 'MUG', stock: 3 },
    { productId: shirt, variantId: small, sku: 'SHIRT-S', stock: 0 },
    { productId: shirt, variantId: large, sku: 'SHIRT-L', stock: 10 },
  ]);
  expect(await stockOf(shirt)).toBe(10);
});

it('draws variants without a stock on their product’s, and never runs out of what is not tracked', async () => {
  const [shared, untracked] = [await rows.product({ stock: 3 }), await rows.product()];
  const both = [await rows.variant(shared), await rows.variant(shared)];

  expect((await post(both.map((variantId) => ({ variantId, by: -2 })))).status).toBe(409);
  expect((await post(both.map((variantId) => ({ variantId, by: -1 })))).status).toBe(200);
  expect(await stockOf(shared)).toBe(1);
  expect((await post([{ productId: untracked, by: -9 }])).body.items).toMatchObject([{ stock: null }]);
});

it('names what would fall below zero, and changes nothing', async () => {
  const [plenty, scarce] = [await rows.product({ stock: 9 }), await rows.product({ sku: 'RARE', stock: 1 })];

  const answer = await post([
    { productId: plenty, by: -1 },
    { sku: 'RARE', by: -2 },
  ]);

  const message = `product ${scarce} (SKU RARE) has 1 in stock, and would fall to -1`;
  expect(answer).toMatchObject({ status: 409, body: { errors: [{ field: 'changes.1', message }] } });
  expect(await stockOf(plenty)).toBe(9);
});

it('refuses a change that names no one stock, without failing the requests beside it', async () => {
  const productId = await rows.product({ stock: 50 });
  const sized = await rows.product();
  await Promise.all([1, 2].map((stock) => rows.variant(sized, { sku: 'TWIN', stock })));
  const faults: [string, object][] = [
    ['changes.1.productId', { productId: 424_242, by: 1 }],
    ['changes.1.variantId', { variantId: 424_242, by: 1 }],
    ['changes.1.sku', { sku: 'NONE', by: 1 }],
    ['changes.1.sku', { sku: 'TWIN', by: 1 }],
    ['changes.1.productId', { productId: sized, by: 1 }],
    ['changes.0.by', { productId, by: 2 ** 31 - 1 }],
    ['changes.1.by', { productId, by: 0.5 }],
    ['changes.1', { productId, sku: 'TWIN', by: 1 }],
    ['changes.1', { by: 1 }],
  ];

  const [refused] = await Promise.all([
    Promise.all(faults.map(([, change]) => buy([{ productId, by: -1 }, change]))),
    times(9, () => buy([{ productId, by: -1 }])),
  ]);

  expect(refused).toMatchObject(faults.map(([field]) => ({ status: 400, body: { errors: [{ field }] } })));
  expect(await stockOf(productId)).toBe(41);
});

it('answers a repeated Idempotency-Key as before, on any instance and at the same moment', async () => {
  const productId = await rows.product({ stock: 5 });

  const answers = await times(30, () => buy([{ productId, by: -2 }], 'order-1'));
  const refusal = await post([{ productId, by: -4 }], 'order-2');
  await post([{ productId, by: 10 }]);

  expect(answers).toMatchObject(answers.map(() => ({ status: 200, body: { items: [{ stock: 3 }] } })));
  expect(await post([{ productId, by: -4 }], 'order-2')).toEqual({ status: 409, body: refusal.body });
  expect((await post([{ productId, by: -1 }], 'order-1')).status).toBe(422);
  expect(await stockOf(productId)).toBe(13);
});

it('sells other products while one is locked, and that one once it is free', async () => {
  const [locked, free] = [await rows.product({ stock: 9 }), await rows.product({ stock: 9 })];
  const rival = await database.connect();
  await rival.query(`BEGIN; UPDATE products SET stock = 2 WHERE id = ${locked}`);

  const waiting = times(3, () => buy([{ productId: locked, by: -1 }]));
  const others = await times(9, () => post([{ productId: free, by: -1 }]));
  await rival.query('COMMIT').finally(() => rival.end());

  expect(withStatus(others, 200)).toHaveLength(9);
  expect(withStatus(await waiting, 200)).toHaveLength(2);
});
