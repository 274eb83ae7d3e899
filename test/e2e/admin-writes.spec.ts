import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { CatalogRows } from '../support/catalog.js';
import { ADMIN_TOKEN, createDatabase, eventually, PATIENT_ENV, startService } from '../support/index.js';

let database, rows, writer, reader, shopId;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  shopId = await rows.shop();
  [writer, reader] = await Promise.all([
    startService({ env: { DATABASE_URL: database.url, ...PATIENT_ENV } }),
    startService({ env: { DATABASE_URL: database.url, ADMIN_TOKEN: undefined } }),
  ]);
});

afterAll(async () => {
  await Promise.all([writer.stop(), reader.stop()]);
  await database.drop();
});

async function outcome(pending) {
  const response = await pending;
  const text = await response.text();
  const { status, headers } = response;
  return { status, headers, etag: headers.get('etag'), body: text && JSON.parse(text) };
}

/** A string is sent as it is. */
function admin(method, path, body?, headers?) {
  return outcome(
    writer.fetch(`/admin/${path}`, {
      method,
      headers: { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    }),
  );
}

const read = (path) => outcome(reader.fetch(`/${path}`));
const create = async (fields = {}) =>
  (await admin('POST', 'products', { shopId, name: 'Kettle', price: '48.00', ...fields })).body;
const everyRow = () =>
  database.query(
    'SELECT p::text FROM products p UNION ALL SELECT v::text FROM product_variants v ORDER BY 1',
  );

describe('access', () => {
  it.each(['', 'Bearer', 'Bearer wrong', `Bearer ${ADMIN_TOKEN}x`, ADMIN_TOKEN])(
    'is refused with "%s"',
    async (authorization) => {
      const before = await everyRow();
      const { status, headers } = await admin(
        'POST',
        'products',
        { shopId, name: 'Wok', price: 1 },
        { authorization },
      );

      expect([status, headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
      expect(await everyRow()).toEqual(before);
    },
  );

  it('is checked before the body is read', async () => {
    expect((await admin('POST', 'products', '{"name":', { authorization: '' })).status).toBe(401);
  });

  it('is off on an instance with no token', async () => {
    expect(await outcome(reader.admin('DELETE', `/admin/shops/${shopId}`))).toMatchObject({
      status: 404,
      body: { detail: expect.stringContaining('ADMIN_TOKEN') },
    });
  });
});

describe('products', () => {
  it('are served by another instance as soon as a create, a change or a delete has answered', async () => {
    expect((await read('products/700')).status).toBe(404);
    const created = await admin('POST', 'products', {
      id: 700,
      shopId: Number(shopId),
      name: 'Wok',
      price: 9.5,
    });
    expect(created).toMatchObject({
      status: 201,
      body: { id: '700', price: '9.5', currency: 'USD', published: true },
    });
    expect(Object.fromEntries(created.headers)).toMatchObject({
      location: '/products/700',
      'cache-control': 'no-store',
    });
    expect((await read('products/700')).body.name).toBe('Wok');

    expect((await admin('PATCH', 'products/700', { stock: 0, color: 'Black' })).status).toBe(200);
    expect((await read('products/700')).body).toMatchObject({
      name: 'Wok',
      color: 'Black',
      available: false,
    });

    expect((await admin('DELETE', 'products/700')).status).toBe(204);
    expect((await read('products/700')).status).toBe(404);
    expect((await admin('DELETE', 'products/700')).status).toBe(404);
    expect((await admin('PATCH', 'products/700', {})).status).toBe(404);
  });

  it('keep ids and prices exact, and drafts for admins alone', async () => {
    const exact = { id: '9223372036854775807', price: '999999999999999.00000001' };
    await create({ ...exact, published: false });

    expect((await admin('GET', `products/${exact.id}`)).body).toMatchObject({ ...exact, published: false });
    expect((await read(`products/${exact.id}`)).status).toBe(404);
  });

  it('get an id after rows were inserted with their own, even the largest', async () => {
    await database.query('TRUNCATE products RESTART IDENTITY CASCADE');
    await rows.product({ id: '9223372036854775807' });
    await rows.products(1, 20);
    expect(await create()).toMatchObject({ id: '21' });

    await admin('POST', 'imports', 'name,price\nWok,25\n', { 'content-type': 'text/csv' });
    expect((await read('products/22')).body.name).toBe('Wok');
  });

  it('follow their variants in price and stock, and keep the variants’ ids', async () => {
    const { id, variants, ...created } = await create({
      price: undefined,
      variants: [
        { sku: 'L', price: '100', stock: 1 },
        { sku: 'S', price: '20', compareAtPrice: '25', stock: 2, options: { Size: 'S' } },
      ],
    });
    expect(created).toMatchObject({ price: '20', compareAtPrice: '25', stock: 3 });

    const changed = await admin('PATCH', `products/${id}`, {
      variants: [
        { id: variants[0].id, stock: 5 },
        { sku: 'XL', price: 120 },
      ],
    });
    expect(changed.body).toMatchObject({
      price: '100',
      compareAtPrice: null,
      stock: null,
      variants: [
        { id: variants[0].id, sku: 'L', price: '100', stock: 5 },
        { sku: 'XL', options: {} },
      ],
    });
    expect((await admin('PATCH', `products/${id}`, { variants: changed.body.variants })).body).toEqual(
      changed.body,
    );
  });

  it('pass a new price on to variants that cost the same, and refuse it where they differ', async () => {
    const same = await create({ variants: [{ price: 5 }, { price: 5 }] });
    const different = await create({ variants: [{ price: 5 }, { price: 6 }] });

    expect((await admin('PATCH', `products/${same.id}`, { price: 7 })).body.variants).toMatchObject([
      { price: '7' },
      { price: '7' },
    ]);
    expect((await admin('PATCH', `products/${different.id}`, { price: 7 })).body.errors).toMatchObject([
      { field: 'price' },
    ]);
  });

  it('pass a compare-at price and a stock of 0 on to their variants, and refuse what is ambiguous', async () => {
    const same = await create({ variants: [5, 5].map((price) => ({ price, stock: 2 })) });
    const different = await create({
      compareAtPrice: 9,
      variants: [5, 6].map((price) => ({ price, stock: 2 })),
    });
    const patch = async ({ id }, change) => (await admin('PATCH', `products/${id}`, change)).body;
    const soldOut = { compareAtPrice: '8', stock: 0, available: false };

    await patch(same, { compareAtPrice: 8, stock: 0 });
    expect((await read(`products/${same.id}`)).body).toMatchObject({
      ...soldOut,
      variants: [soldOut, soldOut],
    });
    expect(different.variants).toMatchObject([{ compareAtPrice: '9' }, { compareAtPrice: null }]);
    expect(await patch(different, { compareAtPrice: 9, stock: 4 })).toEqual(different);
    expect((await patch(different, { compareAtPrice: 8 })).errors).toMatchObject([
      { field: 'compareAtPrice' },
    ]);
    expect((await patch(different, { stock: 3 })).errors).toMatchObject([{ field: 'stock' }]);
    expect(await patch(different, { compareAtPrice: null })).toMatchObject({ compareAtPrice: null });
  });

  it('keep the compare-at price that a change repeats, when all their variants are replaced', async () => {
    const change = { compareAtPrice: '9', variants: [{ price: '5' }] };
    const { id } = await create(change);
    const patch = async (fields) => (await admin('PATCH', `products/${id}`, fields)).body.compareAtPrice;

    expect(await patch(change)).toBe('9');
    expect(await patch({ price: '5', compareAtPrice: '9', variants: [] })).toBe('9');
  });

  it.each([
    [null, [{ price: 5 }, { price: 6, compareAtPrice: 9 }]],
    ['9', [{ price: 5, compareAtPrice: 9 }, { price: 5 }]],
  ])(
    'pass a compare-at price of %s on, though the cheapest variant has it',
    async (compareAtPrice, variants) => {
      const { id } = await create({ variants });

      const { body } = await admin('PATCH', `products/${id}`, { compareAtPrice });

      expect(body.variants).toMatchObject([{ compareAtPrice }, { compareAtPrice }]);
    },
  );

  it('leave the fields of a variant that a change does not name exactly as they are stored', async () => {
    const { id, variants } = await create({ variants: [{ price: 5 }] });
    await database.query(
      `UPDATE product_variants SET options = '{"code": 12345678901234567891}', sale_price = 4,
         sale_ends_at = 'infinity' WHERE product_id = ${id}`,
    );
    const stored = () =>
      database.query(`SELECT (to_jsonb(v) - 'stock')::text FROM product_variants v WHERE product_id = ${id}`);
    const before = await stored();

    const changed = await admin('PATCH', `products/${id}`, { variants: [{ id: variants[0].id, stock: 3 }] });

    expect(changed).toMatchObject({ status: 200, body: { variants: [{ stock: 3 }] } });
    expect(await stored()).toEqual(before);
  });

  it('take a SKU of their own, and can be sold out whatever their stock', async () => {
    const { id } = await create({ sku: 'K-1', stock: 2 });
    await admin('PATCH', `products/${id}`, { sku: 'K-2', soldOut: true });

    expect((await read(`products/${id}`)).body).toMatchObject({ sku: 'K-2', stock: 2, available: false });
  });

  it.each([
    ['name', { name: undefined }],
    ['name', { name: ' ' }],
    ['name', { name: 'a\0b' }],
    ['description', { description: 'half a pair: \ud83d' }],
    ['price', { price: undefined }],
    ['price', { price: -1 }],
    ['price', { price: 1e40 }],
    ['price', { price: 'NaN' }],
    ['stock', { stock: 2 ** 31 }],
    ['shopId', { shopId: '424242' }],
    ['shopId', { shopId: 2 ** 53 }],
    ['categoryId', { categoryId: '9223372036854775808' }],
    ['categoryId', { categoryId: '424242' }],
    ['pictures.1', { pictures: ['/a.jpg', '\0'] }],
    ['specification', { specification: { a: [{ '\0': 1 }] } }],
    ['specification', { specification: { a: JSON.parse('['.repeat(12) + ']'.repeat(12)) } }],
    ['variants.1.price', { variants: [{ price: 1 }, { sku: 'no price' }] }],
    ['variants.0.id', { variants: [{ id: 1, price: 1 }] }],
    ['pictures.0', { pictures: ['a mug'] }],
    ['pictures.0', { pictures: ['https://'] }],
    ['variants.0.picture', { variants: [{ price: 1, picture: 'javascript:1' }] }],
    ['memberIds.0', { memberIds: ['424242'] }],
    ['memberIds.0', { id: '424242', memberIds: ['424242'] }],
    [
      'variants.1.options',
      {
        variants: [
          { Size: 38, Fit: 'Slim' },
          { Fit: 'Slim ', Size: '38', Cut: null },
        ].map((options) => ({ price: 1, options })),
      },
    ],
    ['prize', { prize: 1 }],
  ])('are refused for their %s in %j, with nothing written', async (field, fields) => {
    const before = await everyRow();
    expect(await create(fields)).toMatchObject({
      status: 400,
      errors: [{ field }],
      detail: expect.stringContaining(field),
    });
    expect(await everyRow()).toEqual(before);
  });

  it.each([
    [400, 'broken JSON', '{"name":', {}],
    [400, 'no body', '', {}],
    [400, 'a body nested thousands deep', `{"name":"\\"]","size":${'['.repeat(9_000)}`, {}],
    [413, 'a body with too many values', JSON.stringify({ pictures: Array(100_001).fill(0) }), {}],
    [413, 'a body past the limit', JSON.stringify({ name: 'a'.repeat(2_100_000) }), {}],
    [415, 'a form', 'name=Wok', { 'content-type': 'application/x-www-form-urlencoded' }],
  ])('get a %d problem for %s', async (status, _case, body, headers) => {
    const answer = await admin('POST', 'products', body, headers);
    expect(answer).toMatchObject({ status, body: { status } });
    expect(answer.headers.get('content-type')).toBe('application/problem+json');
  });

  it('conflict over an id, or a handle in one shop', async () => {
    const { id } = await create({ handle: 'taken' });

    expect(await create({ id })).toMatchObject({ status: 409 });
    expect(await create({ handle: 'taken' })).toMatchObject({
      status: 409,
      detail: expect.stringMatching(/^handle/),
    });
    expect(await create({ handle: 'taken', shopId: await rows.shop() })).toMatchObject({ handle: 'taken' });
  });
});

describe('variants', () => {
  const sized = (...sizes: string[]) =>
    sizes.map((Size, at) => ({ options: { Size }, price: 10 + at, stock: 1 }));

  it('are changed, added and deleted one at a time, and their product follows', async () => {
    const { id, variants } = await create({ variants: sized('S', 'M') });
    const path = `products/${id}/variants`;

    const changed = await admin('PATCH', `${path}/${variants[1].id}`, { price: 4, stock: 5 });
    expect(changed.body).toMatchObject({ price: '4', stock: 6, variants: [variants[0], { price: '4' }] });
    expect((await admin('POST', path, sized('L')[0], { 'if-match': changed.etag })).status).toBe(201);
    const remove = async (headers?) =>
      (await admin('DELETE', `${path}/${variants[1].id}`, undefined, headers)).status;
    expect([await remove({ 'if-match': changed.etag }), await remove(), await remove()]).toEqual([
      412, 204, 404,
    ]);

    expect((await read(`products/${id}`)).body).toMatchObject({
      price: '10',
      stock: 2,
      options: [{ name: 'Size', values: ['S', 'L'] }],
    });
  });

  it('are not changed through another product, nor given the options of another variant', async () => {
    const [{ id, variants }, other] = [await create({ variants: sized('S', 'M') }), await create()];
    const change = { options: { Size: 'M' } };

    expect((await admin('PATCH', `products/${other.id}/variants/${variants[0].id}`, change)).status).toBe(
      404,
    );
    expect((await admin('PATCH', `products/${id}/variants/${variants[0].id}`, change)).body.errors).toEqual([
      { field: 'options', message: expect.stringContaining(`variant ${variants[1].id}`) },
    ]);
  });

  it('can be sent back with the faults that SQL gave them', async () => {
    const id = await rows.product({ pictures: ['mug.jpg'], member_ids: [424242] });
    for (const sku of ['A', 'B']) await rows.variant(id, { sku, options: { Size: 'S' } });
    const { pictures, memberIds, variants } = (await admin('GET', `products/${id}`)).body;

    expect((await admin('PATCH', `products/${id}`, { pictures, memberIds, variants })).status).toBe(200);
  });
});

describe('If-Match', () => {
  it('lets one of several writers with the public ETag through', async () => {
    const { id } = await create({ description: 'Long enough to be compressed. '.repeat(100) });
    const { etag } = await read(`products/${id}`);
    await database.query(`UPDATE products SET popularity = 9 WHERE id = ${id}`);

    const answers = await Promise.all(
      [1, 2, 3, 4].map((stock) => admin('PATCH', `products/${id}`, { stock }, { 'if-match': etag })),
    );

    expect(answers.map(({ status }) => status).toSorted((x, y) => x - y)).toEqual([200, 412, 412, 412]);
    const winner = answers.find(({ status }) => status === 200);
    expect((await read(`products/${id}`)).body.stock).toBe(winner?.body.stock);
    expect((await admin('DELETE', `products/${id}`, undefined, { 'if-match': etag })).status).toBe(412);
    expect((await admin('DELETE', `products/${id}`, undefined, { 'if-match': winner?.etag })).status).toBe(
      204,
    );
  });

  it('notices a change of a variant that commits while the write waits for it', async () => {
    const { id, variants } = await create({ variants: [{ price: 5, stock: 10 }] });
    const { etag } = await admin('GET', `products/${id}`);
    const checkout = await database.connect();
    await checkout.query(`BEGIN; UPDATE product_variants SET stock = stock - 1 WHERE product_id = ${id}`);

    const restock = { variants: [{ id: variants[0].id, stock: 15 }] };
    const answer = admin('PATCH', `products/${id}`, restock, { 'if-match': etag });
    const waitsSql =
      'SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))';
    await eventually(async () => (await checkout.query(waitsSql)).rowCount > 0);
    await checkout.query('COMMIT');
    await checkout.end();

    expect((await answer).status).toBe(412);
  });

  it('refuses a weak ETag, which vouches for no exact version', async () => {
    const { id } = await create();
    const { etag } = await read(`products/${id}`);
    const patch = async (ifMatch: string) =>
      (await admin('PATCH', `products/${id}`, { stock: 1 }, { 'if-match': ifMatch })).status;

    expect([await patch(`W/${etag}`), await patch(`W/"other", ${etag}`)]).toEqual([412, 200]);
  });

  it('notices that a product was hidden meanwhile', async () => {
    const { id } = await create();
    const { etag } = await admin('GET', `products/${id}`);
    await database.query(`UPDATE products SET published = false WHERE id = ${id}`);

    expect((await admin('PATCH', `products/${id}`, { published: true }, { 'if-match': etag })).status).toBe(
      412,
    );
  });
});

describe('shops and categories', () => {
  it('a shop is created and changed, and deleted once it has no products', async () => {
    const { id } = (await admin('POST', 'shops', { name: 'Low Tide', level: 3 })).body;
    const product = await create({ shopId: id });
    const { etag } = await read(`shops/${id}`);

    await admin('PATCH', `shops/${id}`, { goodCommentRate: 0.97 }, { 'if-match': etag });
    expect((await read(`shops/${id}`)).body).toEqual({
      id,
      name: 'Low Tide',
      level: 3,
      goodCommentRate: 0.97,
    });
    expect((await admin('PATCH', `shops/${id}`, { goodCommentRate: 97 })).status).toBe(400);
    expect((await admin('DELETE', `shops/${id}`)).status).toBe(409);
    await admin('DELETE', `products/${product.id}`);
    expect((await admin('DELETE', `shops/${id}`)).status).toBe(204);
  });

  it('a deleted category lets go of its products and children', async () => {
    const { id } = (await admin('POST', 'categories', { name: 'Pans' })).body;
    const child = (await admin('POST', 'categories', { name: 'Woks', parentId: id })).body;
    const product = await create({ categoryId: id });
    await Promise.all([read(`products/${product.id}`), read(`categories/${child.id}`)]);

    await admin('DELETE', `categories/${id}`);

    expect((await read(`products/${product.id}`)).body.category).toBeNull();
    expect((await read(`categories/${child.id}`)).body.parentId).toBeNull();
  });

  it('a category cannot move inside itself, even by two moves at once', async () => {
    const top = await rows.category();
    const low = await rows.category({ parent_id: await rows.category({ parent_id: top }) });
    const other = await rows.category();
    const move = async (id, parentId) => (await admin('PATCH', `categories/${id}`, { parentId })).status;

    expect([await move(top, top), await move(top, low), await move(top, '424242')]).toEqual([409, 409, 400]);
    expect(new Set(await Promise.all([move(top, other), move(other, low)]))).toEqual(new Set([200, 409]));
  });
});
