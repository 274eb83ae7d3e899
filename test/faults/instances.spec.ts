import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterTheBound, CatalogRows, idsFrom, NO_BACKGROUND_WORK } from '../support/catalog.js';
import {
  createDatabase,
  eventually,
  PATIENT_ENV,
  type RedisServer,
  type Service,
  startRedis,
  startService,
  type TestDatabase,
} from '../support/index.js';
import { outcomeOf, priceOf } from './answers.js';
import { preloading } from './preload.js';

/** The wall clock is 15 minutes ahead, and each SIGUSR2 moves it to the other side of the true time. */
const WITH_WRONG_CLOCK = preloading(`
  let error = 15 * 60_000;
  process.on('SIGUSR2', () => (error = -error));
  const trueNow = Date.now;
  const now = () => trueNow() + error;
  Date.now = now;
  globalThis.Date = new Proxy(Date, {
    construct: (date, args, target) => Reflect.construct(date, args.length > 0 ? args : [now()], target),
  });`);

let database: TestDatabase;
let redis: RedisServer;
let a: Service;
let b: Service;

beforeAll(async () => {
  [database, redis] = await Promise.all([createDatabase({ catalog: true }), startRedis()]);
  await new CatalogRows(database).products(1, 30);
  const env = {
    DATABASE_URL: database.url,
    REDIS_URL: redis.url,
    ...PATIENT_ENV,
    WARMUP_BLOCKING: '20',
    ...NO_BACKGROUND_WORK,
  };
  [a, b] = await Promise.all([startService({ env }), startService({ env: { ...env, ...WITH_WRONG_CLOCK } })]);
}, 120_000);
afterAll(async () => {
  await Promise.all([a.kill(), b.kill(), redis.stop()]);
  await database.drop();
});

it('an instance that was paused gives no old answer and no stale mark when it wakes', async () => {
  const ids = idsFrom(1, 20);
  await Promise.all(ids.map((id) => priceOf(a, id)));

  a.pause();
  await database.query('UPDATE products SET price = 11');
  await sleep(1_200); // Longer than readers wait for a poll.
  const waiting = Promise.all(ids.map((id) => priceOf(a, id)));
  await sleep(20);
  a.resume();

  expect(await waiting).toEqual(ids.map(() => ({ price: '11', source: expect.not.stringMatching('stale') })));
});

it.each([
  ['ahead', 21],
  ['behind', 22],
])(
  'an instance whose clock is 15 minutes %s is as fresh as another, and shares entries',
  async (side, id) => {
    if (side === 'behind') process.kill(b.pid, 'SIGUSR2');

    for (const [price, first, second] of [['12', a, b] as const, ['13', b, a] as const]) {
      await database.query('UPDATE products SET price = $1 WHERE id = $2', [price, id]);
      await afterTheBound();
      expect(await priceOf(first, id)).toEqual({ price, source: 'miss' });
      expect(await priceOf(second, id)).toEqual({ price, source: 'redis' });
      expect(await priceOf(second, id)).toEqual({ price, source: 'memory' });
    }
    // Reviews live for 5 s, so by its own clock the reader would find the other's long expired.
    const [behind, ahead] = side === 'ahead' ? [a, b] : [b, a];
    await outcomeOf(behind, `/products/${id}/reviews`);
    expect(await outcomeOf(ahead, `/products/${id}/reviews`)).toBe('200 redis');
  },
);

it('an instance never asks Redis to list its keys, whatever lists it is asked for', async () => {
  for (const page of idsFrom(1, 50)) await outcomeOf(a, `/products?page=${page}&limit=${page}`);

  const commands = await redis.command('INFO', 'commandstats');

  expect(commands).toMatch(/cmdstat_eval/);
  expect(commands).not.toMatch(/cmdstat_(keys|scan):/);
});

it('an instance takes over the load of a lease holder that is killed', async () => {
  const blocker = await database.connect();
  await blocker.query('BEGIN; LOCK product_variants');
  const doomed = priceOf(b, 30).catch(() => 'no answer');
  await eventually(async () => String(await redis.command('KEYS', '*:30}:lease')) !== '');

  await b.kill();
  await blocker.end();

  expect(await priceOf(a, 30)).toMatchObject({ source: 'miss' });
  expect(await doomed).toBe('no answer');
});
