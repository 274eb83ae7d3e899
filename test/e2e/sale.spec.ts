import { request } from 'node:http';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import type { SaleJob } from 'nestjs-preheat';
import { afterTheBound, CatalogRows, idsFrom } from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  createDatabase,
  eventually,
  PATIENT_ENV,
  type PgBouncer,
  type RedisServer,
  runCommand,
  type Service,
  startPgBouncer,
  startRedis,
  startService,
  type TestDatabase,
} from '../support/index.js';

const PRODUCTS = 3_000;

let database: TestDatabase;
let pooler: PgBouncer;
let redis: RedisServer;
let rows: CatalogRows;
let a: Service;
let b: Service;
let small: Service | undefined;

/** Nothing but a sale warms these instances, and they reach Postgres through a transaction pooler. */
const startInstance = (env = {}) =>
  startService({
    env: {
      DATABASE_URL: pooler.url,
      REDIS_URL: redis.url,
      ...PATIENT_ENV,
      WARMUP_BLOCKING: '0',
      WARMUP_BACKGROUND: '0',
      REFRESH_TIERS: 'off',
      REFRESH_CRON: 'off',
      ...env,
    },
  });

beforeAll(async () => {
  [database, redis] = await Promise.all([createDatabase({ catalog: true }), startRedis()]);
  rows = new CatalogRows(database);
  await rows.products(1, PRODUCTS);
  pooler = await startPgBouncer(database.url);
  [a, b] = await Promise.all([startInstance(), startInstance()]);
});

afterAll(async () => {
  await Promise.all([a.kill(), b.kill(), small?.kill()]);
  await Promise.all([pooler.stop(), redis.stop()]);
  await database.drop();
});

async function sell(service: Service, body: object): Promise<SaleJob> {
  const response = await service.admin('POST', '/admin/warmups', body);
  expect(response.status).toBe(202);
  return (await response.json()) as SaleJob;
}

const show = async (service: Service, { id }: SaleJob, method = 'GET') =>
  (await (await service.admin(method, `/admin/warmups/${id}`)).json()) as SaleJob;

const sees = (service: Service, job: SaleJob, expected: Record<string, unknown>) =>
  eventually(async () => expect(await show(service, job)).toMatchObject(expected), { intervalMs: 50 });

async function read(service: Service, id: number) {
  const response = await service.fetch(`/products/${id}`);
  const { price } = (await response.json()) as { price: string };
  return { price: Number(price), from: response.headers.get('cache-status')?.split('=')[1] };
}

describe('/admin/warmups', () => {
  it('refuses a bad request with its cause, and stores nothing', async () => {
    const refusals: [object, RegExp][] = [
      [{}, /exactly one of productIds, categoryId, shopId, top/],
      [{ top: 5, shopId: 1 }, /exactly one of/],
      [{ productIds: [] }, /^productIds: must be a list/],
      [{ productIds: ['1', '0x7'] }, /^productIds\.1: "0x7" is not a whole number/],
      [{ productIds: Array(1_000_001).fill(1) }, /^productIds: must list at most 1,000,000/],
      [{ categoryId: 404 }, /^categoryId: names no category/],
      [{ top: 1, ratePerSecond: 1_000_001 }, /^ratePerSecond: must be a whole number from 1 to/],
      [{ top: 1, startAt: '2099-11-27T09:00:00' }, /^startAt: must be a time with a UTC offset/],
      [{ top: 1, keepUntil: '2001-01-01T00:00:00Z' }, /^keepUntil: must be after the start/],
    ];
    for (const [body, detail] of refusals) {
      const response = await a.admin('POST', '/admin/warmups', body);
      expect(await response.json()).toMatchObject({ status: 400, detail: expect.stringMatching(detail) });
    }

    const headers = {
      authorization: `Bearer ${ADMIN_TOKEN}`,
      'content-type': 'application/json',
      'content-length': 33 * 2 ** 20,
    };
    const tooLarge = await new Promise((resolve, reject) =>
      request(`${a.url}/admin/warmups`, { method: 'POST', headers }, (response) =>
        resolve(response.resume().statusCode),
      )
        .on('error', reject)
        .flushHeaders(),
    );
    expect(tooLarge).toBe(413);
    expect((await a.fetch('/admin/warmups')).status).toBe(401);
    expect((await a.admin('DELETE', '/admin/warmups/1')).status).toBe(404);
    expect(await (await b.admin('GET', '/admin/warmups')).json()).toEqual([]);
  });

  it('warms the published products of a category and those under it, or of a shop, at startAt', async () => {
    const [shop_id, parent_id] = [await rows.shop(), await rows.category()];
    const child = await rows.category({ name: 'Pans', parent_id });
    await rows.product({ id: 9_001, shop_id, category_id: parent_id });
    await rows.product({ id: 9_002, shop_id, category_id: child });
    await rows.product({ id: 9_003, shop_id, category_id: child, published: false });
    await rows.product({ id: 9_004, shop_id });
    // A busy machine may take longer than the lead to store the job, which then is not scheduled.
    let lead = 350;
    const { ofShop, startAt } = await eventually(async () => {
      const time = new Date(Date.now() + (lead *= 2));
      const job = await sell(a, { shopId: shop_id, startAt: time });
      if (Date.now() < time.getTime()) return { ofShop: job, startAt: time.toISOString() };
      await show(a, job, 'DELETE');
      throw new Error(`The job was not stored within ${lead} ms.`);
    });
    const ofCategory = await sell(b, { categoryId: parent_id });

    expect(ofShop).toMatchObject({ state: 'scheduled', total: 3, warmed: 0, startAt });
    await sees(a, ofCategory, { state: 'done', total: 2, warmed: 2 });
    await sees(b, ofShop, { state: 'done', warmed: 3 });
    await Promise.all([ofShop, ofCategory].map((job) => show(a, job, 'DELETE')));
  });

  it('stops a running job that any instance cancels', async () => {
    const job = await sell(a, { top: 1_000, ratePerSecond: 40 });
    await eventually(async () => (await show(a, job)).warmed > 0);

    const cancelled = await show(b, job, 'DELETE');

    expect(cancelled).toMatchObject({ state: 'cancelled', total: 1_000, instances: [] });
    await eventually(async () =>
      expect(await database.query(`SELECT FROM preheat.sale_holders WHERE holdings <> '{}'`)).toEqual([]),
    );
    expect(await show(a, job)).toEqual(cancelled);
    expect(await database.query('SELECT FROM preheat.sale_keys')).toEqual([]);
  });
});

describe('during a sale', () => {
  let job: SaleJob;

  it('another instance resumes the job of one that is killed, and the counts are exact', async () => {
    b.pause();
    job = await sell(a, { productIds: [...idsFrom(1, PRODUCTS + 25), 1, '02'], ratePerSecond: 2_000 });
    await eventually(async () => (await show(a, job)).warmed > 0);
    await a.kill();
    b.resume();
    expect(await show(b, job)).toMatchObject({ state: 'running' });

    const starting = startInstance({ CACHE_MEMORY: '1mb' });

    await sees(b, job, { state: 'done', total: PRODUCTS + 25, warmed: PRODUCTS, missing: 25, failed: 0 });
    small = await starting;
  });

  it('an instance that has just started holds the first products, as far as they fit', async () => {
    expect(await read(small!, 1)).toMatchObject({ from: 'memory' });
    const holders = [
      expect.objectContaining({ instance: expect.stringContaining(`:${b.pid}:`), held: PRODUCTS }),
      expect.objectContaining({ instance: expect.stringContaining(`:${small!.pid}:`), state: 'full' }),
    ];
    await sees(small!, job, { instances: expect.arrayContaining(holders) });
    expect(await read(small!, 2_000)).toMatchObject({ from: 'redis' });
  });

  it('a change of price arrives within the bound', async () => {
    await database.query('UPDATE products SET price = 7 WHERE id IN (1, 2000)');
    await afterTheBound();

    const answers = await Promise.all(
      [b, small!].flatMap((service) => [read(service, 1), read(service, 2_000)]),
    );

    expect(answers.map(({ price }) => price)).toEqual([7, 7, 7, 7]);
  });

  it('an emptied Redis is filled again', async () => {
    await redis.command('FLUSHALL');

    const records = async () => ((await redis.command('KEYS', '*{product:*}')) as string[]).length;
    await eventually(async () => expect(await records()).toBeGreaterThanOrEqual(PRODUCTS), {
      intervalMs: 200,
    });
    expect(await show(b, job)).toMatchObject({ state: 'done', warmed: PRODUCTS });
  });
});

describe('preheat warm', () => {
  it('names the flag at fault', async () => {
    const args = ['warm', '--url', b.url, '--top', '5', '--start-at', '2099-11-27 09:00'];

    const { code, output } = await runCommand(args, { env: { ADMIN_TOKEN } });

    expect(output).toMatch(/^preheat: --start-at: must be a time with a UTC offset/);
    expect(code).toBe(1);
  });
});
