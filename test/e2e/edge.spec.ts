import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, it } from '@jest/globals';
import { findProgram } from '../../scripts/programs.js';
import { afterTheBound, CatalogRows } from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  createDatabase,
  eventually,
  freePort,
  PATIENT_ENV,
  Program,
  PROJECT_ROOT,
  startService,
  temporaryFolder,
} from '../support/index.js';

const STOREFRONT = 'https://shop.example';

let database, plain, lasting, relay, nginx, edgeUrl;
/** The instance that nginx reaches, through a relay that notes each path. */
let origin;
const forwarded: unknown[] = [];
/** The relay waits for this before it passes a request on. */
let delay: (() => Promise<unknown>) | undefined;
afterEach(() => void (delay = undefined));

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  await new CatalogRows(database).products(1, 30);
  const env = { DATABASE_URL: database.url, CORS_ORIGINS: STOREFRONT, ...PATIENT_ENV };
  [plain, lasting] = await Promise.all([
    startService({ env }),
    startService({ env: { ...env, EDGE_TTL: '3s' } }),
  ]);
  origin = lasting;

  relay = createServer((incoming, outgoing) => {
    forwarded.push(incoming.url);
    const { method, headers } = incoming;
    const onward = request(origin.url + incoming.url, { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    onward.on('error', () => outgoing.destroy());
    void Promise.resolve(delay?.()).then(() => incoming.pipe(onward));
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  nginx = await startNginx(relay.address().port);
});

afterAll(async () => {
  await Promise.all([nginx.stop(), plain.stop(), lasting.stop()]);
  relay.close();
  await database.drop();
});

/** The shipped file, with only its two addresses changed. */
async function startNginx(upstreamPort) {
  const [folder, port] = [temporaryFolder(), await freePort()];
  chmodSync(folder, 0o755); // Under root, the workers run as another user.
  const config = readFileSync(join(PROJECT_ROOT, 'deploy/nginx.conf'), 'utf8')
    .replace('127.0.0.1:3000', `127.0.0.1:${upstreamPort}`)
    .replace('listen 8080', `listen 127.0.0.1:${port}`);
  writeFileSync(join(folder, 'nginx.conf'), config);

  const program = new Program(findProgram('nginx'), ['-p', folder, '-c', 'nginx.conf', '-g', 'daemon off;']);
  edgeUrl = `http://127.0.0.1:${port}`;
  await eventually(async () => (await ask('/health/ready')).status === 200);
  return program;
}

async function ask(path, headers = {}) {
  const response = await fetch(edgeUrl + path, { headers });
  const edge = /edge; (.*)/.exec(response.headers.get('cache-status') ?? '')?.[1];
  return {
    status: response.status,
    edge,
    headers: Object.fromEntries(response.headers),
    body: await response.json(),
  };
}

const statusOf = async (path) => (await fetch(edgeUrl + path)).status;
const timesForwarded = (path) => forwarded.filter((asked) => asked === path).length;

it('stores nothing until the service is given an edge lifetime', async () => {
  origin = plain;
  await ask('/products/1');
  await database.query('UPDATE products SET price = 11 WHERE id = 1');
  await afterTheBound();

  expect((await ask('/products/1')).body.price).toBe('11');
  origin = lasting;
});

it('is sent lifetimes between the setting and twice that', async () => {
  const lifetimes = new Set();
  for (let id = 1; id <= 30; id++) {
    const { headers } = await lasting.fetch(`/products/${id}`, { method: 'HEAD' });
    lifetimes.add(/s-maxage=(\d+)/.exec(headers.get('cache-control'))?.[1]);
  }
  expect(['3', '4', '5', '6']).toEqual(expect.arrayContaining([...lifetimes]));
  expect(lifetimes.size).toBeGreaterThan(1);
});

it('collapses simultaneous requests for one product into one', async () => {
  delay = () => sleep(5);
  let burst = 0;

  // On a busy machine, a burst can outlast the short wait.
  await eventually(async () => {
    const path = `/products/2?burst=${++burst}`;
    const answers = await Promise.all(Array.from({ length: 10 }, () => ask(path)));
    expect([answers.filter(({ body }) => body.id === '2').length, timesForwarded(path)]).toEqual([10, 1]);
  });
});

it('does not queue requests behind one whose answer it may not store', async () => {
  const path = '/products/405';
  const allHaveArrived = eventually(() => timesForwarded(path) === 20, { timeoutMs: 4_000 });
  delay = () => allHaveArrived.catch(() => {});

  await Promise.all(Array.from({ length: 20 }, () => ask(path)));

  await expect(allHaveArrived).resolves.toBe(true);
});

it('gives a hit an age that leaves the next cache no lifetime of its own', async () => {
  await ask('/products/8');
  const { edge, headers } = await ask('/products/8');

  expect([edge, headers['cache-control']]).toEqual(['hit', `max-age=0, s-maxage=${headers.age}`]);
});

it.each(['/metrics', '/metrics/', '//metrics', '/%6detrics'])('does not pass %s on', async (path) => {
  expect((await fetch(edgeUrl + path, { headers: { authorization: `Bearer ${ADMIN_TOKEN}` } })).status).toBe(
    404,
  );
});

it('keeps origins and encodings apart', async () => {
  await ask('/products', { origin: STOREFRONT });
  const [allowed, other, identity] = [
    await ask('/products', { origin: STOREFRONT, 'accept-encoding': 'br, gzip' }),
    await ask('/products', { origin: 'https://other.example' }),
    await ask('/products', { origin: STOREFRONT, 'accept-encoding': 'gzip;q=0' }),
  ];

  expect(allowed).toMatchObject({
    edge: 'hit',
    headers: { 'access-control-allow-origin': STOREFRONT, 'content-encoding': 'gzip' },
  });
  expect(other.headers).not.toHaveProperty('access-control-allow-origin');
  expect(identity.headers).not.toHaveProperty('content-encoding');
});

it.each(['/products/3/offer', '/products/3/reviews', '/admin/products/3', '/products/404'])(
  'never stores %s',
  async (path) => {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
    await ask(path, headers);
    await ask(path, headers);
    expect(timesForwarded(path)).toBe(2);
  },
);

it('renews an unchanged answer by ETag, fetches a changed one, drops a deleted one, and serves a stale one in an outage', async () => {
  await Promise.all([4, 5, 6, 7].map((id) => ask(`/products/${id}`)));
  await statusOf('/p/7');
  await database.query('DELETE FROM products WHERE id = 7');
  await database.query('UPDATE products SET price = 12 WHERE id = 5');
  expect(await ask('/products/5')).toMatchObject({ edge: 'hit', body: { price: '10' } });

  await Promise.all([
    eventually(async () => (await ask('/products/4')).edge === 'fwd=stale; fwd-status=304'),
    eventually(async () => (await ask('/products/5')).body.price === '12'),
    eventually(async () => (await statusOf('/products/7')) === 404 && (await statusOf('/p/7')) === 404),
  ]);
  delay = () => sleep(20);
  const overlapping = await Promise.all(Array.from({ length: 20 }, () => statusOf('/products/7')));
  expect(new Set(overlapping)).toEqual(new Set([404]));

  await lasting.kill();
  await eventually(async () => {
    expect(await ask('/products/6')).toMatchObject({
      status: 200,
      edge: 'hit; detail=stale',
      headers: { 'cache-control': 'no-store' },
    });
  });
  expect(await Promise.all(['/products/6/offer', '/products/7', '/p/7'].map(statusOf))).toEqual([
    502, 404, 404,
  ]);
});
