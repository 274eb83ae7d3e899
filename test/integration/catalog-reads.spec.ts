import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { AppModule } from '../../apps/catalog/src/app.module.js';
import { loadConfig } from '../../apps/catalog/src/config.js';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { createHttpApp } from '../../apps/catalog/src/http/create-http-app.js';
import { offerSchema, productSchema } from '../../apps/catalog/src/products/product.schemas.js';
import { CatalogRows, idsFrom } from '../support/catalog.js';
import { parsedBy, RawClient } from '../support/raw-client.js';
import { createDatabase, PATIENT_ENV } from '../support/index.js';

const STOREFRONT = 'https://shop.example';
const LONG_HANDLE = '铸铁锅/'.repeat(60);

let database, app, lane, router;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  const rows = new CatalogRows(database);
  await rows.shop({ id: 1, level: 5, good_comment_rate: 0.98 });
  await rows.category({ id: 1 });
  await rows.category({ id: 2, name: 'Bulk', parent_id: 1 });
  const description = 'Two coats of "enamel". '.repeat(60);
  await rows.product({
    id: 1,
    shop_id: 1,
    category_id: 1,
    handle: 'kettle',
    description,
    stock: 0,
    pictures: ['/k.svg'],
  });
  await rows.variant('1', { id: 10, sku: 'K-L', options: { Size: 'L' }, price: '56.10', stock: 2 });
  await rows.variant('1', { id: 9, options: null });
  await rows.product({ id: 2, shop_id: 1, handle: LONG_HANDLE, pictures: null, specification: null });
  await rows.product({ id: 3, shop_id: 1, category_id: 1, handle: 'draft', published: false });
  await rows.products(101, 1_200, '2');
  await rows.review('1', { rating: 4, body: 'Newer', created_at: '2026-05-02T12:00:00+02:00' });
  await rows.review('1', { rating: 5, body: 'Older', created_at: '2026-05-01T00:00:00Z' });

  const config = loadConfig({ DATABASE_URL: database.url, CORS_ORIGINS: STOREFRONT, ...PATIENT_ENV });
  const dataSource = await createDataSource({ connectionString: database.url }).initialize();
  const http = await createHttpApp(AppModule.register(config, dataSource), {
    logger: false,
    abortOnError: false,
  });
  app = http.app;
  lane = await listen(http.listener);
  http.attach(lane);
  router = await listen(http.listener);
});

afterAll(async () => {
  for (const server of [lane, router]) server.close().closeAllConnections();
  await app.close();
  await database.drop();
});

async function listen(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

/** Unlike fetch, this adds no header and decodes nothing. */
async function ask(path, options = {}, server = lane) {
  const sent = request({ host: '127.0.0.1', port: server.address().port, path, ...options }).end();
  const [response] = await once(sent, 'response');
  const { date: _date, ...headers } = response.headers;
  return { status: response.statusCode, headers, content: (await buffer(response)).toString('latin1') };
}

const json = async (path) => JSON.parse(Buffer.from((await ask(path)).content, 'latin1').toString());
const idsAt = async (path) => (await json(path)).items.map(({ id }) => id);

describe('answers', () => {
  it('give a product as the contract spells it, and as OpenAPI describes it', async () => {
    const product = await json('/products/1');
    expect(product).toEqual({
      id: '1',
      handle: 'kettle',
      sku: null,
      options: null,
      memberIds: null,
      tags: [],
      otherCategoryIds: [],
      name: 'Kettle',
      description: expect.stringContaining('"enamel"'),
      price: '48.00',
      compareAtPrice: null,
      currency: 'USD',
      stock: 0,
      available: true,
      pictures: ['/k.svg'],
      specification: {},
      service: null,
      color: null,
      size: null,
      variants: [
        {
          id: '9',
          sku: null,
          options: {},
          price: '48.00',
          compareAtPrice: null,
          stock: null,
          available: false,
          picture: null,
        },
        {
          id: '10',
          sku: 'K-L',
          options: { Size: 'L' },
          price: '56.10',
          compareAtPrice: null,
          stock: 2,
          available: true,
          picture: null,
        },
      ],
      shop: { id: '1', name: 'Ember & Iron', level: 5, goodCommentRate: 0.98 },
      category: { id: '1', name: 'Cookware' },
    });
    expect(productSchema.parse(product)).toEqual(product);
    expect(await json('/products/1/offer')).toEqual(offerSchema.parse(product));
  });

  it('give empty lists for null columns', async () => {
    expect(await json('/products/2')).toMatchObject({
      pictures: [],
      specification: {},
      variants: [],
      category: null,
      available: true,
    });
  });

  it('find a product by any handle, and by any spelling of its id', async () => {
    expect((await json(`/shops/1/products/${encodeURIComponent(LONG_HANDLE)}`)).id).toBe('2');
    expect((await json('/products/002?utm=1')).id).toBe('2');
    expect(await json('/products?ids=2,003,%201&ids=02')).toMatchObject({
      items: [{ id: '2' }, { id: '1' }],
      missing: ['3'],
    });
  });

  it('page a list across its blocks, and end it with an empty page', async () => {
    expect(await idsAt('/categories/2/products?page=34&limit=30')).toEqual(idsFrom(1_091, 1_120));
    expect(await idsAt('/categories/2/products?page=37&limit=30')).toEqual(idsFrom(1_181, 1_200));
    expect(await json('/categories/2/products?page=9999')).toEqual({
      items: [],
      page: 9_999,
      limit: 24,
      total: 1_100,
    });
    expect(await json('/products?limit=2')).toMatchObject({
      items: [{ id: '1' }, { id: '101' }],
      total: 1_102,
    });
    expect(await json('/categories?limit=1&page=2')).toMatchObject({
      items: [{ id: '2', parentId: '1' }],
      total: 2,
    });
  });

  it('give reviews newest first, with their average', async () => {
    expect(await json('/products/1/reviews')).toMatchObject({
      items: [{ body: 'Newer', createdAt: '2026-05-02T10:00:00.000Z' }, { body: 'Older' }],
      total: 2,
      averageRating: 4.5,
    });
  });

  it('keep offers out of every cache, and make shared caches revalidate the rest', async () => {
    const { headers } = await ask('/products/1');
    expect(headers['cache-control']).toMatch(/no-cache|max-age=0/);
    expect(await ask('/products/1', { headers: { 'if-none-match': headers.etag } })).toMatchObject({
      status: 304,
      content: '',
    });
    expect((await ask('/products/1/offer')).headers['cache-control']).toBe('no-store');
  });
});

const REFUSALS: [status: number, path: string, cause: string][] = [
  [400, '/products/abc', 'id'],
  [400, '/products?ids=', 'ids'],
  [400, `/products?ids=${'1,'.repeat(200)}1`, 'at most 200'],
  [400, '/products?limit=101', 'limit'],
  [400, '/categories?page=0', 'page'],
  [400, '/categories/1/products?page=1&page=2', 'page'],
  [400, '/shops/1/products/a%00', 'handle'],
  [400, '/products/%E0%A4', 'url'],
  [404, '/products/3', 'product'],
  [404, '/products/3/offer', 'product'],
  [404, '/products/3/reviews', 'product'],
  [404, '/p/3', 'product'],
  [404, '/shops/1/products/draft', 'handle'],
  [404, '/shops/77', 'shop'],
  [404, '/categories/77/products', 'category'],
  [404, '/nowhere', '/nowhere'],
];

it.each(REFUSALS)('answers %d with a problem document for %s', async (status, path, cause) => {
  const headers = { 'content-type': 'application/problem+json', 'cache-control': 'no-store' };
  expect(await ask(path)).toMatchObject({ status, headers });
  expect(await json(path)).toMatchObject({
    status,
    title: expect.any(String),
    detail: expect.stringContaining(cause),
  });
});

describe('the fast lane', () => {
  const PATHS = `/products/1 /products/1/offer /products/1/reviews /products?ids=1,3 /products / /p/1
    /shops/1 /shops/1/products/kettle /categories /categories/1 /categories/1/products`.split(/\s+/);

  it.each([...PATHS, '/products/', '/products/1/', ...REFUSALS.map(([, path]) => path)])(
    'answers %s just as the router does',
    async (path) => {
      const { etag = '"none"' } = (await ask(path)).headers;
      for (const options of [
        {},
        { method: 'HEAD' },
        { headers: { 'if-none-match': etag } },
        { headers: { 'accept-encoding': 'gzip', accept: 'text/html', origin: STOREFRONT } },
      ]) {
        await ask(path, options);
        expect(await ask(path, options)).toEqual(await ask(path, options, router));
      }
    },
  );

  it('takes every public read, from another origin too, and no other route', async () => {
    const client = await RawClient.to(lane);
    const parsedFor = async (paths: string[]) => {
      const before = parsedBy(lane);
      for (const path of paths) await client.ask(path, { Origin: STOREFRONT });
      return parsedBy(lane) - before;
    };
    await parsedFor(PATHS);

    expect(await parsedFor([...PATHS, '/products/1199', '/products/77'])).toBe(0);
    expect(await parsedFor(['/health/live', '/admin/products/1', '/products/1'])).toBe(2);
  });
});

describe('CORS', () => {
  it('lets a listed origin read answers and problems, and tells caches that the origin matters', async () => {
    for (const path of ['/products/1', '/products/77', '/admin/shops/1']) {
      expect((await ask(path, { headers: { origin: STOREFRONT } })).headers).toMatchObject({
        'access-control-allow-origin': STOREFRONT,
        'access-control-expose-headers': expect.stringContaining('ETag'),
      });
    }
    expect((await ask('/products/1')).headers.vary.split(/, */)).toEqual(
      expect.arrayContaining(['Origin', 'Accept-Encoding']),
    );
  });

  it('tells them so on an answer to a request with no origin too', async () => {
    for (const server of [lane, lane, router])
      expect(String((await ask('/products/1', {}, server)).headers.vary)).toContain('Origin');
  });

  it('answers a preflight for a listed origin only', async () => {
    const preflight = (origin) =>
      ask('/admin/products/1', {
        method: 'OPTIONS',
        headers: {
          origin,
          'access-control-request-method': 'PATCH',
          'access-control-request-headers': 'if-match',
        },
      });

    expect(await preflight(STOREFRONT)).toMatchObject({
      status: 204,
      headers: { 'access-control-allow-origin': STOREFRONT, 'access-control-allow-headers': 'if-match' },
    });
    expect((await preflight('https://other.example')).headers).not.toHaveProperty(
      'access-control-allow-origin',
    );
  });
});

it('describes its routes, bodies and answers in OpenAPI, with no dangling reference', async () => {
  const document = await json('/docs-json');
  const { paths, components } = document;

  expect(paths['/products/{id}'].get.responses[200].content['application/json'].schema).toEqual({
    $ref: '#/components/schemas/Product',
  });
  expect(paths['/admin/products'].post.requestBody.content['application/json'].schema.required).toEqual([
    'shopId',
    'name',
  ]);
  const references = JSON.stringify(document).match(/(?<=#\/components\/schemas\/)\w+/g) ?? [];
  expect(Object.keys(components.schemas)).toEqual(expect.arrayContaining(references));
  expect((await ask('/docs')).content).toContain('swagger-ui');
});
