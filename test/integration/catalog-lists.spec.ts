import { afterAll, beforeAll, expect, it, jest } from '@jest/globals';
import { Freshness, PreheatAdmin, UnavailableError } from 'nestjs-preheat';
import { AppModule } from '../../apps/catalog/src/app.module.js';
import { CategoriesController } from '../../apps/catalog/src/categories/categories.controller.js';
import { ListingsController } from '../../apps/catalog/src/listings/listings.controller.js';
import { loadConfig } from '../../apps/catalog/src/config.js';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { createHttpApp } from '../../apps/catalog/src/http/create-http-app.js';
import { ReviewCache } from '../../apps/catalog/src/reviews/review.cache.js';
import { StorefrontController } from '../../apps/catalog/src/storefront/storefront.controller.js';
import { CatalogRows, NO_BACKGROUND_WORK } from '../support/catalog.js';
import { createDatabase, eventually, startProxy, startRedis } from '../support/index.js';

const MEGABYTE = 2 ** 20;

let database, redis, feedNetwork, app;

beforeAll(async () => {
  [database, redis] = await Promise.all([createDatabase({ catalog: true }), startRedis()]);
  feedNetwork = await startProxy(database.url);
  const rows = new CatalogRows(database);
  await rows.category({ id: 1 });
  await rows.category({ id: 2 });
  await rows.products(1, 2_500, '1');
  await rows.review('1', { body: 'Pours well' });

  const config = loadConfig({
    DATABASE_URL: database.url,
    FEED_DATABASE_URL: feedNetwork.url,
    REDIS_URL: redis.url,
    REDIS_TIMEOUT: '5s',
    CACHE_MEMORY: '16mb',
    ...NO_BACKGROUND_WORK,
  });
  const dataSource = await createDataSource({ connectionString: database.url }).initialize();
  const options = { logger: false as const, abortOnError: false };
  ({ app } = await createHttpApp(AppModule.register(config, dataSource), options));
});

afterAll(async () => {
  await app.close();
  await Promise.all([feedNetwork.stop(), redis.stop(), database.drop()]);
});

it('answers 100,000 distinct list queries in bounded memory, in Redis too, and never lists keys there', async () => {
  const listings = app.get(ListingsController);
  let bytesSent = 0;

  for (let page = 1; page <= 1_000; page++) {
    for (let limit = 1; limit <= 100; limit++) {
      const query = { page: String(page), limit: String(limit) };
      bytesSent += (await listings.ofCategory('1', query)).body.length;
    }
  }

  const { memory, caches } = await app.get(PreheatAdmin).status();
  expect(bytesSent).toBeGreaterThan(64 * MEGABYTE);
  expect(memory.bytes).toBeLessThanOrEqual(16 * MEGABYTE);
  expect(caches.find(({ name }) => name === 'listing').origin.rows).toBe(4);
  expect(await redis.command('INFO', 'commandstats')).not.toMatch(/cmdstat_(keys|scan):/);
  expect(await redis.command('KEYS', '*listing*')).toHaveLength(4);
  expect(await redis.command('DBSIZE')).toBeLessThan(2_600);
});

it('marks a page that lacks its reviews stale, and does not recall it once they are back', async () => {
  const page = () => app.get(StorefrontController).product('1', {});
  jest.spyOn(app.get(ReviewCache), 'read').mockRejectedValueOnce(new UnavailableError('Postgres is busy.'));

  expect((await page()).source).toBe('stale');
  expect(String((await page()).body.bytes)).toContain('Pours well');
});

it('marks a listing stale when its category is, although the list itself was loaded afresh', async () => {
  const categories = app.get(CategoriesController);
  const listing = () => app.get(ListingsController).ofCategory('2', {});
  await categories.detail('2');
  await feedNetwork.stop();
  await eventually(async () => !(await app.get(PreheatAdmin).status()).feed.isUp);
  await database.query('DELETE FROM categories WHERE id = 2');

  expect((await listing()).source).toBe('stale');

  await feedNetwork.start();
  await app.get(Freshness).catchUp();
  await eventually(async () => expect((await listing()).body).toBeUndefined());
});
