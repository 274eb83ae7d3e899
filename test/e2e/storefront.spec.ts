import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { seedSample } from '../../apps/catalog/src/sample/seed-sample.js';
import { afterTheBound, CatalogRows } from '../support/catalog.js';
import { createDatabase, eventually, launchBrowser, PATIENT_ENV, startService } from '../support/index.js';

let database, rows, service, browser, page, complaints;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  const dataSource = await createDataSource({ connectionString: database.url }).initialize();
  await seedSample(dataSource).finally(() => dataSource.destroy());
  [service, browser] = await Promise.all([
    startService({ env: { DATABASE_URL: database.url, ...PATIENT_ENV } }),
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

describe('picking a variant', () => {
  const picture = () => page.locator('#picture').getAttribute('src');

  it('never leaves another colour’s picture, and borrows one of its own colour', async () => {
    const [main, red, green] = ['ember', 'sage', 'ocean'].map((colour) => `/sample/kettle-${colour}.svg`);
    const id = await rows.product({ pictures: [red, main] });
    await rows.variant(id, { options: { Color: 'Red', Size: 'Small' }, picture: red });
    await rows.variant(id, { options: { Color: 'Blue', Size: 'Small' } });
    await rows.variant(id, { options: { Color: 'Green', Size: 'Small' } });
    await rows.variant(id, { options: { Color: 'Green', Size: 'Large' }, picture: green });
    await afterTheBound();
    await page.goto(`/p/${id}`);

    const shown = [await picture()];
    for (const colour of ['Blue', 'Green']) shown.push(await choose(colour).then(picture));
    expect(shown).toEqual([red, main, green]);
  });

  it.each([
    ['a style', { Style: 'Zip' }, { Style: 'Pullover' }],
    ['a size', { Size: 'Small' }, { Size: 'Large' }],
    ['a style in one colour', { Color: 'Red', Style: 'Zip' }, { Color: 'Red', Style: 'Pullover' }],
  ])('shows no other variant’s picture where they differ in %s', async (_case, pictured, options) => {
    const id = await rows.product({ pictures: ['/sample/kettle-sage.svg'] });
    await rows.variant(id, { options: pictured, picture: '/sample/kettle-sage.svg' });
    const bare = await rows.variant(id, { options });
    await afterTheBound();

    await page.goto(`/p/${id}?variant=${bare}`);

    expect(await picture()).toBe('/assets/no-picture.svg');
  });

  it.each([
    ['only SKUs', [{ sku: 'A-1' }, { sku: 'B-2' }], ['A-1', 'B-2']],
    ['nothing but prices', [{}, {}], ['Variant (1)', 'Variant (2)']],
    ['the same options', ['A', 'B'].map((sku) => ({ sku, options: { Size: 'S' } })), ['S / A', 'S / B']],
    ['and without options', [{ options: { Size: 'S' } }, { sku: 'GIFT' }], ['S', 'GIFT']],
  ])('reaches each of two variants with %s, also by its link', async (_case, variants, labels) => {
    const id = await rows.product({ price: 5 });
    for (const [at, variant] of variants.entries()) await rows.variant(id, { ...variant, price: 5 + at });
    await afterTheBound();

    await page.goto(`/p/${id}`);
    expect(await page.locator('#choices label').allInnerTexts()).toEqual(labels);
    await choose(labels[1]);
    await page.reload();

    expect(await text('#price')).toBe('$6.00');
  });

  it('keeps the variant while reviews are paged, and the page while a variant is picked', async () => {
    const id = await rows.product({ price: 5 });
    await rows.variant(id, { options: { Size: 'Small' }, price: 5 });
    await rows.variant(id, { options: { Size: 'Large' }, price: 7 });
    await database.query(
      `INSERT INTO reviews (product_id, rating) SELECT ${id}, 5 FROM generate_series(1, 25)`,
    );
    await afterTheBound();

    await page.goto(`/p/${id}`);
    await choose('Large');
    for (const number of [2, 3]) {
      await page.getByRole('link', { name: 'Next' }).click();
      await page.waitForURL(new RegExp(`page=${number}#reviews`));
    }
    expect(await text('#price')).toBe('$7.00');
    await choose('Small');
    await page.reload();

    expect([await text('#price'), await page.locator('.reviews li').count()]).toEqual(['$5.00', 5]);
  });

  it('offers every size of an “any size”, behind a variant that names the size', async () => {
    const id = await rows.product({
      options: JSON.stringify([{ name: 'Size', values: ['XL', 'Medium', 'Small'] }]),
      color: 'Red',
      specification: { Color: 'Red' },
    });
    await rows.variant(id, { options: { Color: 'Red' }, price: 25 });
    await rows.variant(id, { options: { Color: 'Red', Size: 'XL' }, price: 30, stock: 0 });
    await afterTheBound();
    const offer = async () => [await text('#price'), await text('#stock')];

    await page.goto(`/p/${id}`);
    expect(await offer()).toEqual(['$25.00', 'In stock']);
    expect(await text('.unavailable')).toBe('XL');
    await choose('XL');
    expect(await offer()).toEqual(['$30.00', 'Sold out']);
    await choose('Small');
    await page.reload();

    expect(await page.getByRole('radio', { name: 'Small' }).isChecked()).toBe(true);
    expect(await page.locator('th[scope=row]').allInnerTexts()).toEqual(['Color']);
    expect(complaints).toEqual([]);
  });
});

it('shows a group by its members’ prices as they are now', async () => {
  const category_id = await rows.category({ name: 'Sets' });
  const cheap = await rows.product({ name: 'Cap', price: 18 });
  const member_ids = [
    cheap,
    await rows.product({ name: 'Scarf', price: 45 }),
    await rows.product({ published: false }),
  ];
  await rows.product({ name: 'Winter set', price: 18, member_ids, category_id });
  await database.query('UPDATE products SET price = 20 WHERE id = $1', [cheap]);
  await afterTheBound();

  await page.goto(`/?category=${category_id}`);
  await page.getByRole('link', { name: 'Winter set From $20.00' }).click();

  expect(await page.locator('#price').innerText()).toBe('From $20.00');
  expect(await page.locator('.members b').allInnerTexts()).toEqual(['$20.00', '$45.00']);
});

it('keeps a description’s open tags inside it, under a whole trail and above every review', async () => {
  const category_id = await rows.category({
    name: 'Tents',
    parent_id: await rows.category({ name: 'Camping' }),
  });
  const id = await rows.product({
    category_id,
    description: 'Fits <M> and <L> <table><tr><td><a href="/"><b>Big',
  });
  await database.query(
    `INSERT INTO reviews (product_id, rating, body, created_at)
     SELECT $1, 5, 'Review ' || number, now() - number * interval '1 day' FROM generate_series(1, 53) number`,
    [id],
  );
  await afterTheBound();

  await page.goto(`/p/${id}`);
  expect(await page.locator('.trail a').allInnerTexts()).toEqual(['Home', 'Camping', 'Tents']);
  expect(await text('.description')).toContain('Fits <M> and <L>');
  expect(await page.locator('body > main > .panels > #reviews').count()).toBe(1);
  await page.getByRole('link', { name: 'Page 6' }).click();
  await page.waitForURL(/page=6/);

  expect(await page.locator('.reviews p').allInnerTexts()).toEqual(['Review 51', 'Review 52', 'Review 53']);
});

it('is searched, filtered, sorted and paged, each step keeping the others', async () => {
  await database.query(
    `INSERT INTO products (shop_id, name, price, stock) SELECT $1, 'Hoodie ' || number, number, number % 2
     FROM generate_series(1, 120) number`,
    [await rows.shop()],
  );
  await afterTheBound();

  await page.goto('/');
  await page.getByRole('searchbox').fill('hoodies');
  await page.keyboard.press('Enter');
  await page.waitForURL('/?q=hoodies');
  await page.getByLabel('In stock').click();
  await page.waitForURL('/?q=hoodies&inStock=true');
  await page.getByLabel('Min price').fill('100');
  await page.getByLabel('Max price').fill('2');
  await page.getByLabel('Sort').selectOption('Highest price');
  await page.waitForURL(/sort=-price/);
  await page.getByRole('link', { name: 'Page 3' }).click();
  await page.waitForURL(/page=3/);

  expect(await text('.heading')).toContain('49 products');
  expect(await page.locator('.card h2').allInnerTexts()).toEqual(['Hoodie 3']);
  expect(complaints).toEqual([]);
});

describe('the filters', () => {
  const valueOf = (label) => page.getByLabel(label).inputValue();

  it.each([
    ['12,50', '12.50'],
    ['$20', '20'],
    ['1,200', '1200'],
    [' 1.200,50 €', '1200.50'],
  ])('read a price typed as %j, along with another control', async (typed, amount) => {
    await page.goto('/');
    await page.getByLabel('Max price').fill(typed);
    await page.getByLabel('In stock').click();
    await page.waitForURL(/inStock=true/);

    expect(await valueOf('Max price')).toBe(amount);
  });

  it('point at a price that is no amount, and apply the rest', async () => {
    await page.goto('/?q=kettle&onSale=true&minPrice=<b>cheap');

    expect(await page.getByRole('alert').innerText()).toContain('“<b>cheap” is not an amount');
    expect(await page.locator('.card h2').allInnerTexts()).toEqual(['Enamel Stovetop Kettle']);
  });

  it('let the arrow keys step through the orders, and sort on Enter', async () => {
    await page.goto('/');
    await page.evaluate(
      `addEventListener('submit', () => (sessionStorage.sorts = (sessionStorage.sorts ?? '') + '+'))`,
    );
    for (const key of ['ArrowDown', 'ArrowDown', 'ArrowDown', 'Enter'])
      await page.getByLabel('Sort').press(key);
    await page.waitForURL('/?sort=price');

    expect(await page.evaluate('sessionStorage.sorts')).toBe('+');
  });

  it.each([
    ['/?q=kettle', 'kettle'],
    ['/p/1', ''],
  ])('show the search of %s again after Back', async (path, words) => {
    await page.goto(path);
    await page.getByRole('searchbox').fill('teapot');
    await page.keyboard.press('Enter');
    await page.waitForURL('/?q=teapot');
    await page.goBack();
    expect(await valueOf('Search products')).toBe(words);

    // Playwright turns off the cache in which a browser keeps the page as it was left.
    await page.getByRole('searchbox').fill('teapot');
    await page.evaluate(`dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))`);
    expect(await valueOf('Search products')).toBe(words);
  });
});

it('offers a shop’s own categories as they are now, and names the shop in each', async () => {
  const shop_id = await rows.shop({ name: 'Fen & Field' });
  const garden = await rows.category({ name: 'Garden' });
  const [seeds, hoses, gifts] = [
    await rows.category({ name: 'Seeds', parent_id: garden }),
    await rows.category({ name: 'Hoses', parent_id: garden }),
    await rows.category({ name: 'Gifts' }),
  ];
  const id = await rows.product({ shop_id, category_id: seeds, other_category_ids: [gifts] });
  await rows.product({ shop_id, category_id: hoses, published: false });
  await rows.product({ category_id: hoses });
  await rows.product({ category_id: gifts });
  await afterTheBound();
  const menu = () => page.locator('.menu li > a').allInnerTexts();

  await page.goto(`/?shop=${shop_id}&category=${seeds}`);
  expect([await text('h1'), await menu()]).toEqual(['Seeds from Fen & Field', ['Garden', 'Seeds', 'Gifts']]);
  await database.query('UPDATE products SET category_id = $2, other_category_ids = NULL WHERE id = $1', [
    id,
    hoses,
  ]);
  await afterTheBound();
  await page.locator('.trail').getByRole('link', { name: 'Garden' }).click();
  await page.waitForURL(`/?shop=${shop_id}&category=${garden}`);

  expect([await text('h1'), await menu()]).toEqual(['Garden from Fen & Field', ['Garden', 'Hoses']]);
});

it('keeps prices on a phone’s screen beside long names, and the pager on one line', async () => {
  const name = 'Professional stainless steel knife set with a block, '.repeat(8);
  const shop_id = await rows.shop({ name });
  const id = await rows.product({ shop_id, name, category_id: await rows.category({ name }) });
  await rows.variant(id, { options: { Finish: 'Donaudampfschifffahrtsgesellschaftskapitänsmützenblau' } });
  const plain = await rows.product({ shop_id, name });
  await rows.products(2_001, 2_400);
  await afterTheBound();
  await page.setViewportSize({ width: 320, height: 640 });
  const boxOf = (selector) => page.locator(selector).first().boundingBox();

  for (const product of [plain, id]) {
    await page.goto(`/p/${product}`);
    const { y, height } = await boxOf('#price');
    expect(y + height).toBeLessThan(640);
  }
  const cell = await boxOf('.variants td:last-child');
  expect(cell.x + cell.width).toBeLessThanOrEqual(320);

  await page.goto('/?page=10');
  expect((await boxOf('.pager')).height).toBeLessThan(50);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);
});

it('keeps the current category and the picture in view on a phone, and hides a category of drafts', async () => {
  await database.query(
    `WITH shelves AS (INSERT INTO categories (name) SELECT 'Shelf ' || generate_series(1, 65) RETURNING id, name)
     INSERT INTO products (shop_id, category_id, name, price, published) SELECT $1, id, name, 1, name <> 'Shelf 7' FROM shelves`,
    [await rows.shop()],
  );
  const [{ id, category_id }] = await database.query(`SELECT * FROM products WHERE name = 'Shelf 60'`);
  await database.query(
    `INSERT INTO product_variants (product_id, price, options)
     SELECT $1, 1, jsonb_build_object('Color', 'Shade ' || generate_series(10, 50))`,
    [id],
  );
  await afterTheBound();
  await page.setViewportSize({ width: 375, height: 667 });
  const isInView = async (selector) => {
    const { x, y, width, height } = await page.locator(selector).boundingBox();
    return x >= 0 && y >= 0 && x + width <= 375 && y + height <= 667;
  };

  await page.goto(`/?category=${category_id}`);
  await page.getByRole('button', { name: 'Category Shelf 60' }).click();
  await eventually(() => isInView('.menu [aria-current]'));
  expect(await text('.menu')).toContain('Shelf 6\nShelf 8');

  await page.goto(`/p/${id}`);
  await choose('Shade 45');
  expect([await isInView('#picture'), await isInView('#price')]).toEqual([true, true]);
});

it.each([
  ['/p/424242', 404, 'We can’t find that page'],
  ['/?shop=424242', 404, 'We can’t find that page'],
  ['/p/abc', 400, 'That address doesn’t look right'],
])('shows a browser a page in a shopper’s words at %s', async (path, status, heading) => {
  expect((await page.goto(path)).status()).toBe(status);
  expect(await text('h1')).toBe(heading);
  expect(await text('main')).not.toMatch(/\d/);
  expect(complaints.filter((complaint) => complaint.includes('Policy'))).toEqual([]);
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
