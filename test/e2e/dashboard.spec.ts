import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { CatalogRows } from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  eventually,
  launchBrowser,
  startPostgres,
  startRedis,
  startService,
} from '../support/index.js';

const requested: string[] = [];
const complaints: string[] = [];
let postgres, database, redis, a, b, browser, page;

beforeAll(async () => {
  [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  database = await postgres.createDatabase({ catalog: true });
  const rows = new CatalogRows(database);
  const kitchen = await rows.category({ name: 'Kitchen' });
  await rows.products(1, 50, await rows.category({ name: 'Mugs', parent_id: kitchen }));
  await rows.products(1_001, 4_000, await rows.category({ name: 'Books' }));
  await rows.category({ name: 'Garden' });
  await rows.category({ name: 'Travel mugs', parent_id: kitchen });
  await rows.product({ id: 99, published: false });
  await database.query(`UPDATE products SET description = repeat('A long story. ', 300) WHERE id > 1000`);
  const env = {
    DATABASE_URL: database.url,
    REDIS_URL: redis.url,
    CACHE_MEMORY: '8mb',
    WARMUP_BLOCKING: '50',
    WARMUP_BACKGROUND: '3000',
  };
  [a, b, browser] = await Promise.all([startService({ env }), startService({ env }), launchBrowser()]);
  page = await browser.newPage({ baseURL: a.url, timezoneId: 'Asia/Tokyo', locale: 'en-GB' });
  page.on('request', (request) => requested.push(request.url()));
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
});

afterAll(async () => {
  await Promise.all([browser.close(), a.stop(), b.stop()]);
  await Promise.all([redis.stop(), postgres.stop()]);
});

const expectText = (selector, wanted, timeoutMs = 20_000) =>
  eventually(async () => expect(await page.locator(selector).innerText()).toMatch(wanted), { timeoutMs });
const click = (name) => page.getByRole('button', { name, exact: true }).first().click();
const type = async (label, value) => {
  await page.getByLabel(label, { exact: true }).fill(value);
  await page.keyboard.press('Enter');
};
const jobs = async () => (await a.admin('GET', '/admin/warmups')).json();
const NEWEST_JOB = '#sales li:first-child';

it('shows nothing without the admin token', async () => {
  for (const path of [
    'status',
    'api/status',
    'api/warmups',
    'doctor',
    'caches/product/explain?key=1',
    'warmups/choices?by=shopId',
  ])
    expect((await a.fetch(`/admin/${path}`)).status).toBe(401);
  const response = await page.goto('/admin');
  expect(response.headers()['content-security-policy']).toContain("default-src 'none'");

  await type('Admin token', 'not-the-admin-token');

  await expectText('#sign-in output', 'That is not the admin token.');
  expect(await page.locator('#board').isVisible()).toBe(false);
});

it('follows the fleet’s traffic, counts the polls among the queries, and explains its words', async () => {
  await type('Admin token', ADMIN_TOKEN);
  await expectText('#health', /Healthy\s*2 instances/);
  await eventually(async () => {
    await Promise.all([a, b].map(async (service) => (await service.fetch('/products/7')).text()));
    expect(await page.locator('#levels-chart').innerText()).toMatch(/Memory\s*100%/);
    expect(await page.locator('#figures').innerText()).toMatch(/Product reads\s+[1-9][^]*Hit ratio\s+100%/);
    expect(await page.locator('#figures').innerText()).toMatch(
      /Database queries\s+[1-9]\d+\s[^]*, [1-9]\d+ polls/,
    );
  });

  await expectText('#figures', /Coverage\s+100%/, 5_000);
  await expectText('#figures', 'a list reads one for each item');
  await expectText('#hot-keys', /S is the top [\d,]+, every/);
});

it('says how much of the start-up warm-up did not fit, and where', async () => {
  await expectText(
    '#start-up',
    /after taking traffic\s+memory full\s+3,000 of 3,000 loaded\s+Only [\d,]+ of them fit in the memory of \S+:\d+/,
  );
});

it('counts a product once, so that its shop and category do not pass for hits', async () => {
  const real = await (await a.admin('GET', '/admin/api/status')).json();
  const none = { memory: 0, redis: 0, database: 0, stale: 0, filtered: 0, unavailable: 0 };
  const readsByCache = {
    product: { ...none, memory: 10, database: 30 },
    shop: { ...none, memory: 40 },
    'category-link': { ...none, memory: 40 },
  };
  const instances = real.instances.map((instance) => ({ ...instance, readsPerSecond: 120, readsByCache }));
  await page.route('**/api/status', (route) => route.fulfill({ json: { ...real, instances } }));

  await expectText('#figures', /Product reads\s+80\s[^]*Hit ratio\s+25%/);
  await expectText('#instances', /\s40\s/);
  await page.unrouteAll({ behavior: 'wait' });
});

it('sets no instance’s memory against the cap of another', async () => {
  const real = await (await a.admin('GET', '/admin/api/status')).json();
  const instances = real.instances.map((instance) => ({
    ...instance,
    memoryBytes: (instance.id === real.instance ? 2 : 100) * 2 ** 20,
  }));
  await page.route('**/api/status', (route) => route.fulfill({ json: { ...real, instances } }));

  await expectText('#figures', /Memory\s+102 MB\s+on 2 instances; \S+ uses 2 MB of its 8 MB/);
  await page.unrouteAll({ behavior: 'wait' });
});

describe('"Explain this key"', () => {
  it('says why a hot key is valid, and on which instance', async () => {
    await click('7');

    await expectText(
      '#explanation',
      /product 7[^]*Memory of .*:\d+\s+valid[^]*Loaded .* ago[^]*Redis\s+valid/,
    );
    await expectText('#explanation', /Depends on .*products[^]*1 other did not get this question/);
  });

  it('shows each instance by itself when a load balancer takes turns', async () => {
    let turn = 0;
    await page.route('**/api/entry?*', async (route) => {
      const url = route
        .request()
        .url()
        .replace(a.url, [a, b][turn++ % 2].url);
      await route.fulfill({ response: await route.fetch({ url }) });
    });
    // A new product, since either instance's warm-up may have kept any other.
    await new CatalogRows(database).product({ id: 5000, shop_id: 1, name: 'New' });
    await eventually(async () => expect(await (await b.fetch('/products/5000')).text()).toContain('"New"'));
    await type('Key', '5000');

    await eventually(async () => {
      const verdicts = await page.locator('#explanation [aria-label^=Memory] .badge').allInnerTexts();
      expect(verdicts.toSorted((x, y) => x.localeCompare(y))).toEqual(['none', 'valid']);
    });
    await page.unrouteAll({ behavior: 'wait' });
  });

  it('does not call a product that answers 404 valid', async () => {
    expect((await a.fetch('/products/99')).status).toBe(404);

    await type('Key', '99');

    await expectText('#explanation', /product 99[^]*not found/);
    expect(await page.locator('#explanation .good').count()).toBe(0);
  });

  it.each([
    [{ isAbsence: true, lifeLeft: 7_700 }, 'valid', '7.7 s of life left'],
    [{ isAbsence: false, lifeLeft: -9_000 }, 'expired', '9 s past its life'],
  ])('does not say that a pinned %j never ages', async (traits, verdict, life) => {
    const real = await (await a.admin('GET', '/admin/caches/product/explain?key=7')).json();
    const memory = { verdict, reason: '', entry: { ...real.memory.entry, ...traits, isPinned: true } };
    await page.route('**/api/entry?*', (route) => route.fulfill({ json: { ...real, memory } }));

    await type('Key', '7');

    await expectText('#explanation [aria-label^=Memory]', life);
    await page.unrouteAll({ behavior: 'wait' });
  });

  it.each([
    ['listing', '/products?limit=3'],
    ['search', '/products?inStock=true&minPrice=0&limit=3'],
    ['product', '/p/7'],
  ])('finds the %s key behind the address %s, also when the answer is ready', async (cache, address) => {
    for (let read = 0; read < 5; read++) await (await a.fetch(address)).text();

    await type('Address', a.url + address);
    await expectText('#reads', `GET ${address} answered 200`);
    await expectText('#reads [aria-label="Keys of product"]', 'from memory');
    await page.locator(`#reads [aria-label="Keys of ${cache}"] button`).first().click();

    await expectText('#explanation', new RegExp(`^${cache} [^]*Memory of \\S+\\s+valid`));
    // A listing's key has empty fields, which the form must take.
    expect(await page.locator('#explain').evaluate((form) => form.checkValidity())).toBe(true);
  });

  it('keeps a key text, names a malformed one, and asks for a composite one field by field', async () => {
    await type('Key', '<b>7</b>');
    await expectText('#explain output', '"<b>7</b>" is not a whole number');

    await page.locator('#explain select').selectOption('handle');
    await page.getByLabel('shopId').fill('1');
    await type('handle', '<img src=x>');
    await expectText('#explanation', 'handle ["1","<img src=x>"]');
    expect(await page.locator('section :is(b, img)').count()).toBe(0);
  });
});

describe('the warm-up form', () => {
  const choose = (kind) => page.locator('#warm [name=by]').selectOption(kind);
  const fill = (name, value) => page.locator(`#warm [name=${name}]`).fill(value);

  it.each([
    ['top', { which: '1.000' }, 'How many: "1.000" is not a plain whole number'],
    ['top', { which: '2,000,000' }, 'How many: must be a whole number from 1 to 1,000,000'],
    ['keys', { which: '1, x7' }, /Product ids: .*"x7" is not a whole number/],
    ['keys', { which: `1, ${'9'.repeat(20)}` }, /Product ids: .*"9{20}"/],
    ['category', { which: 'Toys' }, 'Category: there is none called "Toys"'],
    ['shop', { which: 'Closed (#404)' }, 'Shop: there is none called "Closed (#404)"'],
    ['category', { which: 'mug' }, /"mug" could be Kitchen › Mugs .* or Kitchen › Travel mugs/],
    ['top', { which: '5', startAt: '2020-05-01T10:00' }, /Start at: 1 May 2020, 10:00 has passed/],
    [
      'top',
      { which: '5', startAt: '2099-05-01T10:00', keepUntil: '2099-05-01T09:00' },
      /Keep until: must be after the start, 1 May 2099, 10:00/,
    ],
  ])('refuses %s %j in its own words', async (kind, fields, message) => {
    await choose(kind);
    for (const [name, value] of Object.entries({ startAt: '', keepUntil: '', ...fields }))
      await fill(name, value);

    await click('Start');

    await expectText('#warm output', message);
    expect(await jobs()).toEqual([]);
  });

  it('makes one job of a double click, describes it, and keeps nothing of it for the next', async () => {
    await choose('category');
    for (const [name, value] of [
      ['which', 'mugs'],
      ['ratePerSecond', '7'],
      ['startAt', '2099-05-01T10:00'],
      ['keepUntil', ''],
    ])
      await fill(name, value);
    await eventually(async () =>
      expect(await page.locator('#warm option[value^="Kitchen › Mugs"]').count()).toBe(1),
    );

    await page.getByRole('button', { name: 'Start' }).dblclick({ delay: 150 });
    await expectText(
      NEWEST_JOB,
      /category Kitchen › Mugs[^]*7 a second, starts 1 May 2099, 10:00, kept until 1 May 2099, 22:00/,
    );
    await type('How many', '20');

    await expectText(NEWEST_JOB, /The top 20 products\s+done[^]*In memory: all, on each of 2 instances/);
    expect(await jobs()).toMatchObject([
      { state: 'done', ratePerSecond: 5_000 },
      { state: 'scheduled', total: 50, startAt: '2099-05-01T01:00:00.000Z' },
    ]);
  });

  it('asks before it cancels', async () => {
    page.once('dialog', (dialog) => dialog.dismiss());
    await click('Cancel…');
    expect((await jobs())[0].state).toBe('done');

    page.once('dialog', (dialog) => dialog.accept());
    await click('Cancel…');

    await expectText(NEWEST_JOB, 'cancelled');
  });

  it('says "all" neither of a job that still runs, nor of one that found 1 product in 10', async () => {
    await choose('category');
    await fill('ratePerSecond', '4');
    await type('Category', 'Mugs');
    await expectText(NEWEST_JOB, /Mugs\s+running[^]*In memory: [\d to]+ of 50,/);
    await a.admin('DELETE', `/admin/warmups/${(await jobs())[0].id}`);

    await choose('keys');
    await type('Product ids', '7 91 92 93 94 95 96 97 98 99');
    await expectText(NEWEST_JOB, /partly found[^]*1 of 10 loaded, 9 not found[^]*In memory: 1 of 10,/);
  });

  it('warns of a scheduled sale that cannot fit, and shows it in a list that was scrolled', async () => {
    await page.locator('.jobs').evaluate((list) => list.scrollTo(0, list.scrollHeight));
    expect(await page.locator('.jobs').evaluate((list) => list.scrollTop)).toBeGreaterThan(0);
    await choose('category');
    await fill('startAt', '2098-05-01T10:00');

    await type('Category', 'Books');

    await expectText('#warm output', /Job \d+ was added/);
    await expectText(
      NEWEST_JOB,
      /Books\s+may not fit[^]*need about 1\d MB\. Jobs may take only 6.4 MB on \S+:\d+/,
    );
    await expectText('#sales', /Mugs\s+scheduled/);
    expect(await page.locator('.jobs').evaluate((list) => list.scrollTop)).toBe(0);
  });

  it('shows no green for an empty category, or for a sale that memory cannot hold', async () => {
    await choose('category');
    await type('Category', 'Garden');
    await expectText(NEWEST_JOB, /Garden\s+nothing to warm/);

    await choose('category');
    await type('Category', 'Books');
    await expectText(
      NEWEST_JOB,
      /Books\s+memory full[^]*3,000 of 3,000 loaded[^]*In memory: [\d,]+[^]*No room for more on \S+:\d+, \S+:\d+,/,
    );
    expect(await page.locator('#sales .good').count()).toBe(0);
  });

  it('leaves a sale’s copy in Redis explained as pinned, and in view on a phone', async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    await page.locator('#explain select').selectOption('product');
    await type('Key', '4000');

    await expectText('#explanation [aria-label=Redis]', /valid[^]*pinned/);
    // A refresh may draw it before the form's own answer scrolls to it.
    await eventually(async () => {
      const { y, height } = await page.locator('#explanation [aria-label=Redis]').boundingBox();
      expect(y).toBeGreaterThanOrEqual(0);
      expect(y + height).toBeLessThanOrEqual(740);
    });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  });
});

it('sends every read to Postgres on every instance while all is switched off', async () => {
  const sources = () =>
    Promise.all([a, b].map(async (one) => (await one.fetch('/products/7')).headers.get('cache-status')));
  page.once('dialog', (dialog) => dialog.accept());

  await click('Switch all off');

  await expectText('#health', 'Switched off');
  await eventually(async () => expect(await sources()).toEqual(['preheat; fwd=miss', 'preheat; fwd=miss']));
  expect(await sources()).toEqual(['preheat; fwd=miss', 'preheat; fwd=miss']);
  await click('Switch all on');
  await expectText('#health', 'Healthy');
  await eventually(async () => expect(await sources()).toEqual(Array(2).fill('preheat; hit; detail=memory')));
});

it('gives a phone’s times the room that they need', async () => {
  for (const input of await page.locator('#warm [type=datetime-local]').all()) {
    const shortfall = await input.evaluate((shown) => {
      const free = shown.parentElement.appendChild(shown.cloneNode());
      Object.assign(free.style, { position: 'absolute', width: 'auto' });
      const needed = free.offsetWidth;
      free.remove();
      return needed - shown.offsetWidth;
    });
    expect(shortfall).toBeLessThanOrEqual(0);
  }
});

it('stays truthful through an outage of Postgres, and until a sale’s entries are loaded again', async () => {
  for (const { id } of await jobs()) await a.admin('DELETE', `/admin/warmups/${id}`);
  await page.locator('#warm [name=by]').selectOption('top');
  await page.locator('#warm [name=ratePerSecond]').fill('10');
  await type('How many', '20');
  await expectText(NEWEST_JOB, /top 20 products\s+done/);
  await (await a.fetch('/products/7')).text();

  await postgres.kill();
  await type('How many', '5');

  await expectText('#warm output', 'Postgres is busy or out of reach');
  await eventually(async () => {
    await (await a.fetch('/products/7')).text();
    await expectText('#figures', /Hit ratio\s+100%[^]*100% were marked stale/, 0);
  });

  const lock = await postgres.restart().then(() => database.connect());
  await lock.query('BEGIN; LOCK products');
  await expectText(NEWEST_JOB, /top 20 products\s+filling memory[^]*In memory: [\d to]+ of 20/);
  await expectText('#warm output', /^The service is back/);
  await lock.end();
  await expectText(NEWEST_JOB, /top 20 products\s+done[^]*In memory: all/);
});

it('raises the alarm for an instance that was killed, also once Redis has restarted empty', async () => {
  await Promise.all([b.kill(), redis.kill()]);
  await redis.restart();

  await expectText('#health', '1 instance lost');
  await expectText('#troubles', /did not shut down, but has not reported for/);
  await expectText('#instances', /lost .* ago/);
});

it('asks nothing of other hosts, puts the token in no URL, and forgets it on sign-out', async () => {
  await Promise.all([page.waitForEvent('load'), click('Sign out')]);

  expect(await page.evaluate('sessionStorage.length + localStorage.length')).toBe(0);
  expect(requested.filter((url) => !url.startsWith(a.url) || url.includes(ADMIN_TOKEN))).toEqual([]);
  expect(complaints.filter((complaint) => !/status of (40[01]|503)/.test(complaint))).toEqual([]);
});
