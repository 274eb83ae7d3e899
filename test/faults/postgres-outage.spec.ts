import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { afterTheBound, CatalogRows, NO_BACKGROUND_WORK } from '../support/catalog.js';
import {
  eventually,
  type PostgresServer,
  type RedisServer,
  type Service,
  startPostgres,
  startRedis,
  startService,
  type TestDatabase,
} from '../support/index.js';
import { outcomeOf, priceOf, readinessOf } from './answers.js';

const REFUSED = '503, retry after 1';
/** So that each instance holds just what it has been asked for. */
const NO_WARMING = { ...NO_BACKGROUND_WORK, WARMUP_BLOCKING: '0' };

let postgres: PostgresServer;
let redis: RedisServer;
let database: TestDatabase;
let a: Service;
let b: Service;

beforeAll(async () => {
  [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  database = await postgres.createDatabase({ catalog: true });
  await new CatalogRows(database).products(1, 100);
  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, REDIS_TIMEOUT: '2s', ...NO_WARMING };
  [a, b] = await Promise.all([startService({ env }), startService({ env })]);
}, 120_000);
afterAll(() => Promise.all([a.kill(), b.kill(), redis.stop(), postgres.stop()]));

describe.each([
  { how: 'frozen', first: 10, begin: async () => postgres.pause(), end: async () => postgres.resume() },
  { how: 'killed', first: 20, begin: () => postgres.kill(), end: () => postgres.restart() },
])('while Postgres is $how', ({ first, begin, end }) => {
  const [held, inRedis, deleted, hidden, cold] = [0, 1, 2, 3, 4].map((at) => `/products/${first + at}`) as [
    string,
    string,
    string,
    string,
    string,
  ];
  const absent = `/products/${first}000`;

  beforeAll(async () => {
    for (const path of [held, `${held}/offer`, deleted, hidden]) await outcomeOf(a, path);
    await outcomeOf(b, inRedis);
    await eventually(async () => String(await redis.command('KEYS', `*{product:*:${first + 1}}`)) !== '');
    let unseen = first * 1_000;
    await eventually(async () => (await outcomeOf(a, `/products/${++unseen}`)) === '404 memory');
    await database.query(`DELETE FROM products WHERE id = ${first + 2}`);
    await database.query(`UPDATE products SET published = false WHERE id = ${first + 3}`);
    await afterTheBound();
    await outcomeOf(a, held);

    await begin();
    await afterTheBound();
  });

  it('a product in memory is served, marked stale and not to be stored', async () => {
    expect(await priceOf(a, first)).toEqual({ price: '10', source: 'stale' });
    expect((await a.fetch(held)).headers.get('cache-control')).toBe('no-store');
  });

  it('so is one that only Redis holds', async () => {
    expect(await outcomeOf(a, inRedis)).toBe('200 stale');
  });

  it('a product that was deleted or hidden, one that is not held, and an offer are each a 503', async () => {
    const paths = [deleted, hidden, cold, `${held}/offer`];

    expect(await Promise.all(paths.map((path) => outcomeOf(a, path)))).toEqual(paths.map(() => REFUSED));
  });

  it('an id that the existence filter lacks is a 503, since it may have been inserted', async () => {
    expect(await outcomeOf(a, absent)).toBe(REFUSED);
  });

  it('the instance stays ready, and says that it is degraded', async () => {
    expect(await readinessOf(a)).toBe('200 degraded');
  });

  it('every admin route answers, and a write says what became of it', async () => {
    const answerTo = async (...request: Parameters<Service['admin']>) => {
      const response = await a.admin(...request);
      return `${response.status} ${await response.text()}`;
    };

    const answers = await Promise.all([
      answerTo('PATCH', `/admin${held}`, { name: 'Never saved' }),
      answerTo('GET', `/admin${held}`),
      answerTo('POST', '/admin/warmups', { shopId: 1 }),
      answerTo('POST', '/admin/warmups', { productIds: [1] }),
      answerTo('GET', '/admin/warmups'),
      answerTo('GET', '/admin/status'),
      answerTo('GET', '/admin/doctor'),
    ]);

    expect(answers).toEqual(
      [/^503 .*Nothing was written/, /^503/, /^503/, /^503 .*List the warm-ups/, /^503/, /^200/, /^200/].map(
        (answer) => expect.stringMatching(answer),
      ),
    );
  });

  it('recovery needs no help', async () => {
    await end();
    await eventually(() => database.query(`UPDATE products SET price = 12 WHERE id = ${first}`));

    for (const service of [a, b]) {
      await eventually(async () => {
        expect(await readinessOf(service)).toBe('200 ok');
        expect(await priceOf(service, first)).toEqual({ price: '12', source: 'memory' });
        expect(await outcomeOf(service, `${held}/offer`)).toMatch(/^200/);
      });
    }
    expect(await database.query(`SELECT FROM products WHERE name = 'Never saved'`)).toEqual([]);
  });
});
