import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN_TOKEN, runCommand, temporaryFolder } from '../../test/support/index.js';
import { chunks, inParallel, median } from '../harness/collections.js';
import type { Instance } from '../harness/instance.js';
import { idsFrom } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { format, type Row, type Value } from '../harness/report.js';
import { secondsOf } from '../harness/sampling.js';
import { describing, SHOPS } from '../harness/seed.js';
import type { Site } from '../harness/site.js';
import type { Timing } from '../harness/time-calls.js';

type Note = (measure: string, value: Value) => void;

/** A million bodies of 50 kB would be 50 GB, so only those that are asked for have the size. */
const BODIES = [
  { size: '1 kB', characters: 100, ids: idsFrom(1, 400), category: 1 },
  { size: '50 kB', characters: 49_000, ids: idsFrom(401, 800), category: 2 },
];
const FEW = idsFrom(11, 19);
const CALLS = 'get read peek getMany readMany pin invalidate reload invalidateAll'.split(' ');
const FIXED_ROUTES = '/ /products /categories /health/live /health/ready /metrics /docs /admin'.split(' ');
const ADMIN_ROUTES = ['warmups', 'status', 'doctor', 'caches/product/explain?key=1'].map(
  (path) => `/admin/${path}`,
);

export const survey: Scenario = {
  about: 'Every route (first / repeated request), library call and command, one at a time, by catalog size',
  async run(lab) {
    const rows = new Map<string, Row>();
    for (const products of lab.sizes(1_000, 100_000, 1_000_000)) {
      const note: Note = (measure, value) =>
        rows.set(measure, { measure, values: { ...rows.get(measure)?.values, [format(products)]: value } });
      const site = await lab.site('preheat', products);
      for (const { characters, ids, category } of BODIES) {
        const change = `description = ${describing(characters)}, category_id = ${category}`;
        await site.database.query(`UPDATE products SET ${change} WHERE id = ANY($1)`, [ids]);
      }

      const instance = await site.start({ onDemand: true });
      await site.settle();
      await timeReads(instance, products, note);
      await timeWrites(instance, note);
      await timeCommands(site, instance, note);
      await site.stopInstances();
      const library = await site.startLibrary({ onDemand: true });
      await site.settle();
      await timeLibrary(library, note);
      await lab.clear();
    }
    return [...rows.values()];
  },
};

async function timeReads(instance: Instance, products: number, note: Note): Promise<void> {
  const pass = async (paths: string[]) =>
    median(await inParallel(paths, 1, async (path) => (await instance.expect(path)).milliseconds));
  const time = async (route: string, paths: string[]) =>
    note(`GET ${route}, ms`, [await pass(paths), await pass(paths)]);
  await pass(idsFrom(801, 1_000).map((id) => `/products/${id}`)); // Warms the JIT and the pool.

  for (const { size, ids, category } of BODIES) {
    // Each route has products of its own, which no other has cached.
    const unread = ids.slice(24);
    const take = (count: number) => unread.splice(0, count);
    const routes = {
      '/products/:id': take(9).map((id) => `/products/${id}`),
      '/products/:id/offer': take(9).map((id) => `/products/${id}/offer`),
      '/products/:id/reviews': take(9).map((id) => `/products/${id}/reviews`),
      '/shops/:id/products/:handle': take(9).map(
        (id) => `/shops/${1 + (Number(id) % SHOPS)}/products/bowl-${id}`,
      ),
      '/p/:id': take(9).map((id) => `/p/${id}`),
      '/products?ids= (100)': chunks(take(300), 100).map((batch) => `/products?ids=${batch.join()}`),
      '/categories/:id/products': [`/categories/${category}/products`],
      '/?category=:id': [`/?category=${category}`],
    };
    for (const [route, paths] of Object.entries(routes)) await time(`${route}, ${size}`, paths);
  }
  for (const path of FIXED_ROUTES) await time(path, [path]);
  for (const route of ['/shops/:id', '/categories/:id']) {
    await time(
      route,
      FEW.map((id) => route.replace(':id', id)),
    );
  }
  await time('/products, the last page', [`/products?page=${Math.ceil(products / 24)}`]);
}

async function timeWrites(instance: Instance, note: Note): Promise<void> {
  const product = (characters: number) => ({
    name: 'Kettle',
    price: '48',
    shopId: '1',
    description: 'x'.repeat(characters),
  });
  const records = [
    ...BODIES.map(({ size, characters }) => ({
      path: 'products',
      size: `, ${size}`,
      body: product(characters),
    })),
    ...['shops', 'categories'].map((path) => ({ path, size: '', body: { name: 'Kettles' } })),
  ];
  for (const { path, size, body } of records) {
    let id = '';
    const time = async (method: string, route: string, sent?: object) => {
      const start = performance.now();
      const answer = await instance.call<{ id: string } | null>(method, route.replace(':id', id), sent);
      note(`${method} ${route}${size}, ms`, performance.now() - start);
      id = answer?.id ?? id;
    };
    await time('POST', `/admin/${path}`, body);
    await time('GET', `/admin/${path}/:id`);
    await time('PATCH', `/admin/${path}/:id`, { name: 'Renamed' });
    await time('DELETE', `/admin/${path}/:id`);
  }
  note(
    'POST /admin/warmups, 100 ids, to its end, ms',
    1_000 * (await secondsOf(() => instance.warm(idsFrom(1, 100)))),
  );
  for (const route of ADMIN_ROUTES) {
    note(`GET ${route}, ms`, 1_000 * (await secondsOf(() => instance.call('GET', route))));
  }
}

async function timeCommands(site: Site, { url }: Instance, note: Note): Promise<void> {
  const cwd = temporaryFolder();
  const lines = idsFrom(1, 100).map((id) => `Kettle ${id},48.00`);
  writeFileSync(join(cwd, '100-products.csv'), ['name,price', ...lines].join('\n'));
  const env = {
    DATABASE_URL: site.database.url,
    REDIS_URL: site.redis.url,
    PORT: new URL(url).port,
    ADMIN_TOKEN,
  };

  for (const command of ['migrate', 'doctor', 'warm --top 1000', 'import 100-products.csv']) {
    const start = performance.now();
    const { code, output } = await runCommand(command.split(' '), { cwd, env });
    if (code !== 0) throw new Error(`preheat ${command} failed:\n${output}`);
    note(`preheat ${command}, s`, (performance.now() - start) / 1_000);
  }
  note('preheat serve, to ready, s', await secondsOf(() => site.start()));
}

async function timeLibrary(library: Instance, note: Note): Promise<void> {
  for (const call of CALLS) {
    for (const { size, ids } of BODIES) {
      const request = { ids: ids.slice(0, 20), seconds: 0.15 };
      const { nanoseconds } = await library.call<Timing>('POST', `/calls/${call}`, request);
      note(`${call}(${call.endsWith('Many') ? '20 keys' : ''}), ${size}, µs`, nanoseconds / 1_000);
    }
  }
}
