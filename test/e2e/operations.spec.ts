import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { CatalogRows } from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  createDatabase,
  eventually,
  launchBrowser,
  runCommand,
  startRedis,
  startService,
} from '../support/index.js';

let database, redis, service, browser, env;

beforeAll(async () => {
  [database, redis] = await Promise.all([createDatabase({ catalog: true }), startRedis()]);
  await new CatalogRows(database).products(1, 50);
  env = { DATABASE_URL: database.url, REDIS_URL: redis.url };
  [service, browser] = await Promise.all([startService({ env: { ...env, WORKERS: '2' } }), launchBrowser()]);
});

afterAll(async () => {
  await Promise.all([browser.close(), service.stop()]);
  await Promise.all([redis.stop(), database.drop()]);
});

/** On a connection of its own, so that the workers take turns. */
const fetchAnew = (path) =>
  new Promise<string>((resolve) => get(service.url + path, { agent: false }, (body) => resolve(text(body))));

describe('/metrics', () => {
  it('needs a token from a request that came through a proxy', async () => {
    const statusWith = async (headers: object) =>
      (await service.fetch('/metrics', { headers: { 'x-forwarded-for': '192.0.2.7', ...headers } })).status;

    expect([await statusWith({}), await statusWith({ authorization: `Bearer ${ADMIN_TOKEN}` })]).toEqual([
      401, 200,
    ]);
  });

  it('shows every worker, whichever of them is scraped', async () => {
    for (let read = 0; read < 10; read++) await fetchAnew('/products/7');

    for (const scrape of await Promise.all([fetchAnew('/metrics'), fetchAnew('/metrics')])) {
      const reads = [...scrape.matchAll(/^preheat_reads_total\{cache="product",.*worker="(\d)"\} (\d+)$/gm)];
      expect(new Set(reads.map(([, worker]) => worker))).toEqual(new Set(['1', '2']));
      expect(reads.reduce((sum, [, , count]) => sum + Number(count), 0)).toBe(10);
      expect(scrape.match(/^# TYPE preheat_reads_total counter$/gm)).toHaveLength(1);
    }
  });
});

describe('the dashboard', () => {
  const requested: string[] = [];
  const complaints: string[] = [];
  let page;

  beforeAll(async () => {
    page = await browser.newPage({ baseURL: service.url });
    page.on('request', (request) => requested.push(request.url()));
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
  });

  const expectText = (selector, wanted) =>
    eventually(async () => expect(await page.locator(selector).innerText()).toMatch(wanted));
  const click = (name) => page.getByRole('button', { name, exact: true }).click();
  const type = async (label, value) => {
    await page.getByLabel(label, { exact: true }).fill(value);
    await page.keyboard.press('Enter');
  };

  it('shows nothing without the admin token', async () => {
    for (const path of ['status', 'doctor', 'caches/product/explain?key=1'])
      expect((await service.fetch(`/admin/${path}`)).status).toBe(401);
    const response = await page.goto('/admin');
    expect(response.headers()['content-security-policy']).toContain("default-src 'none'");

    await type('Admin token', 'not-the-admin-token');

    await expectText('#sign-in output', 'That is not the admin token.');
    expect(await page.locator('#board').isVisible()).toBe(false);
  });

  it('follows the fleet’s traffic, down to why a hot key is valid', async () => {
    await type('Admin token', ADMIN_TOKEN);
    await expectText('#health', /Healthy\s*2 instances/);
    await eventually(async () => {
      await fetchAnew('/products/7');
      expect(await page.locator('#levels-chart').innerText()).toMatch(/Memory\s*100%/);
    });

    await click('7');
    await expectText('#explanation', /product 7[^]*Memory\s+valid[^]*Loaded .* ago[^]*Redis\s+valid/);
  });

  it('keeps a key text, and names a malformed one', async () => {
    await type('Key', '<b>7</b>');
    await expectText('#explain output', '"<b>7</b>" is not a whole number');

    await page.locator('#explain select').selectOption('handle');
    await type('Key', JSON.stringify({ shopId: 1, handle: '<img src=x>' }));
    await expectText('#explanation', 'handle ["1","<img src=x>"]');
    expect(await page.locator('section :is(b, img)').count()).toBe(0);
  });

  it('starts a warm-up, shows its progress and cancels it', async () => {
    await page.getByText('Pace and times').click();
    await page.getByLabel('Keys a second').fill('1');
    await type('How many', '50');
    await expectText('#sales', /running[^]* of 50 warmed/);

    await click('Cancel');

    await expectText('#sales', 'cancelled');
    const jobs = await (await service.admin('GET', '/admin/warmups')).json();
    expect(jobs).toMatchObject([{ state: 'cancelled', total: 50, ratePerSecond: 1 }]);
  });

  it('fits a phone, asks nothing of other hosts, puts the token in no URL, and forgets it on sign-out', async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    await eventually(async () =>
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360),
    );

    await Promise.all([page.waitForEvent('load'), click('Sign out')]);

    expect(await page.evaluate('sessionStorage.length + localStorage.length')).toBe(0);
    expect(requested.filter((url) => !url.startsWith(service.url) || url.includes(ADMIN_TOKEN))).toEqual([]);
    expect(complaints.filter((complaint) => !/status of 40[01]/.test(complaint))).toEqual([]);
  });
});

describe('preheat doctor', () => {
  it('exits with 1 on a missing trigger, and with 0 once its SQL has been run', async () => {
    const [{ tgname }] = await database.query(
      `SELECT tgname FROM pg_trigger WHERE tgname LIKE 'preheat_shops%'`,
    );
    await database.query(`DROP TRIGGER ${tgname} ON shops`);

    const mend = await runCommand(['doctor', '--sql'], { env });
    expect(mend.code).toBe(1);
    await database.query(mend.output);

    const { code, output } = await runCommand(['doctor'], { env });
    expect(output).toMatch(/ok +triggers[^]*0 faults, 1 warning\./);
    expect(code).toBe(0);
  });
});
