import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { seedSample } from '../../apps/catalog/src/sample/seed-sample.js';
import { afterTheBound, CatalogRows } from '../support/catalog.js';
import { createDatabase, eventually, launchBrowser, startService } from '../support/index.js';

let database, rows, service, browser, page, complaints;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  const dataSource = await createDataSource({ connectionString: database.url }).initialize();
  await seedSample(dataSource).finally(() => dataSource.destroy());
  [service, browser] = await Promise.all([
    startService({ env: { DATABASE_URL: database.url } }),
    launchBrowser(),
  ]);
});

afterAll(async () => {
  await Promise.all([browser.close(), service.stop()]);
  await database.drop();
});

beforeEach(async () => {
  complaints = [];
  page = await browser.newPage({ baseURL: service.url });
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
});

afterEach(() => page.close());

const text = (selector) => page.locator(selector).innerText();
const choose = (name) => page.getByRole('radio', { name }).check();

describe('the sample catalog', () => {
  it('is browsed by category down to a product’s page, with nothing from outside', async () => {
    const origins = new Set();
    page.on('request', (request) => origins.add(new URL(request.url()).origin));

    await page.goto('/');
    expect(await page.locator('.card').count()).toBe(12);
    await page.getByRole('link', { name: 'Cookware' }).click();
    await page.getByRole('link', { name: 'Enamel Stovetop Kettle' }).click();
    await page.waitForURL('/p/1');

    const shown = await text('main');
    for (const part of [
      '$48.00',
      '$60.00',
      'Enamelled steel',
      '30-day returns',
      'Ember, Sage, Ocean',
      '1.5 L, 2.2 L',
      'KETTLE-SAGE-2',
      'Pours well',
      'Ember & Iron',
      'Level 5',
      '98.4%',
    ]) {
      expect(shown).toContain(part);
    }
    expect(await page.locator('#picture').evaluate((image) => image.naturalWidth)).toBeGreaterThan(0);
    expect(origins).toEqual(new Set([service.url]));
    expect(complaints).toEqual([]);
  });

  it('shows the price and picture of the chosen variant, also through a link', async () => {
    await page.goto('/p/1');
    await choose('Sage');
    await choose('2.2 L');
    await page.reload();

    expect([await text('#price'), await text('#was')]).toEqual(['$56.00', '']);
    expect(await page.locator('#picture').getAttribute('src')).toBe('/sample/kettle-sage.svg');
  });

  it.each(['/', '/p/1'])('fits %s on a phone', async (path) => {
    await page.setViewportSize({ width: 340, height: 700 });
    await page.goto(path);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(340);
  });
});

it('moves to a variant that exists when the chosen combination does not', async () => {
  const id = await rows.product({ price: 5, currency: 'EUR' });
  await rows.variant(id, { options: { Color: 'Red', Size: 'Small' }, price: 5 });
  await rows.variant(id, { options: { Color: 'Blue', Size: 'Large' }, price: 7, stock: 0 });
  await afterTheBound();

  await page.goto(`/p/${id}`);
  await choose('Blue');

  expect([await text('#price'), await text('#stock')]).toEqual(['€7.00', 'Sold out']);
  expect(await page.getByRole('radio', { name: 'Large' }).isChecked()).toBe(true);
});

it('shows a subcategory’s products under its parent, and pages through them', async () => {
  const parent_id = await rows.category({ name: 'Outdoors' });
  await rows.products(1_001, 1_030, await rows.category({ name: 'Grills', parent_id }));
  await afterTheBound();

  await page.goto(`/?category=${parent_id}`);
  expect(await text('.heading')).toContain('30 products');
  await page.getByRole('link', { name: 'Grills' }).click();
  await page.getByRole('link', { name: 'Next' }).click();

  await eventually(async () => expect(await page.locator('.card').count()).toBe(6));
  expect(await text('.trail')).toContain('Outdoors');
});

it('shows a browser a page, not JSON, for a product that is gone', async () => {
  expect((await page.goto('/p/424242')).status()).toBe(404);
  expect(await text('h1')).toBe('We can’t find that page');
});

it('runs no stored text or picture address, even with the content policy off', async () => {
  const markup = `"'><script>window.ran = 1</script><img src=x onerror="window.ran = 1">`;
  const address = 'javascript:window.ran = 1';
  const category_id = await rows.category({ name: markup });
  const id = await rows.product({
    ...Object.fromEntries(['name', 'service', 'color', 'size', 'currency'].map((column) => [column, markup])),
    shop_id: await rows.shop({ name: markup }),
    category_id,
    description: `<p><b>Bold</b> <a href="${address}">link</a></p>${markup}<svg onload="window.ran = 1"><iframe src="${address}">`,
    pictures: [address, `/x${markup}`, null],
    specification: { [markup]: markup },
  });
  await rows.variant(id, { sku: markup, options: { [markup]: markup }, picture: address });
  await rows.review(id, { body: markup, rating: -3 });
  await afterTheBound();
  const unguarded = await browser.newPage({ baseURL: service.url, bypassCSP: true });

  for (const path of [`/?category=${category_id}`, `/p/${id}`]) {
    const response = await unguarded.goto(path);
    expect(response.headers()['content-security-policy']).toContain("script-src 'self'");
    expect(await unguarded.locator('h1').innerText()).toBe(markup);
    expect(await unguarded.evaluate('window.ran')).toBeUndefined();
    const active = 'script:not([src]), iframe, svg, [onerror], [src^="javascript"], [href^="javascript"]';
    expect(await unguarded.locator(active).count()).toBe(0);
  }
  expect(await unguarded.locator('.description b').innerText()).toBe('Bold');
});
