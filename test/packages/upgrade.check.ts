import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { beforeAll, expect, it } from '@jest/globals';
import {
  createDatabase,
  PROJECT_ROOT,
  runCommand,
  type Service,
  startRedis,
  startService,
  temporaryFolder,
} from '../support/index.js';

const FIRST_RELEASE = 'a6f429f';
const folder = temporaryFolder();
const bin = join(folder, 'dist/apps/catalog/src/main.js');

beforeAll(async () => {
  const run = promisify(execFile);
  const archive = join(folder, 'release.tar');
  await run('git', ['archive', `--output=${archive}`, FIRST_RELEASE], { cwd: PROJECT_ROOT });
  await run('tar', ['-xf', archive], { cwd: folder });
  await run('npm', ['ci', '--prefer-offline', '--no-audit', '--no-fund'], { cwd: folder });
});

async function read(service: Service, path: string) {
  const response = await service.fetch(path);
  expect([response.status, response.headers.get('cache-status')]).toEqual([
    200,
    expect.not.stringContaining('stale'),
  ]);
  return (await response.json()) as { name: string; price: string; total: number };
}

it('upgrades a database in use, and the first release stays fresh beside the new one', async () => {
  const [database, redis] = await Promise.all([createDatabase(), startRedis()]);
  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url };
  const old = await startService({ bin, env });
  await database.query(`INSERT INTO shops (id, name) VALUES (1, 'Ember & Iron');
    INSERT INTO products (id, shop_id, name, price) SELECT id, 1, 'Kettle', 10 FROM generate_series(1, 3000) id`);
  await sleep(150);
  expect(await read(old, '/products/1')).toMatchObject({ name: 'Kettle' });
  let isUpgraded = false;
  const writing = (async () => {
    for (; !isUpgraded; await sleep(5))
      await database.query('UPDATE products SET price = price + 1 WHERE id = 2');
  })();

  const current = await startService({ env }).finally(() => (isUpgraded = true));
  await writing;

  for (const name of ['Teapot', 'Mug', 'Jug']) {
    await (name === 'Mug'
      ? old.admin('PATCH', '/admin/products/1', { name })
      : database.query('UPDATE products SET name = $1 WHERE id = 1', [name]));
    await sleep(150);
    for (const service of [old, current, old, current])
      expect(await read(service, '/products/1')).toMatchObject({ name });
  }
  const epochs = await database.query('SELECT id FROM preheat.epoch');
  await database.query('DELETE FROM products WHERE id = 3');
  await sleep(1_000);
  for (const service of [old, current])
    expect(await read(service, '/products')).toMatchObject({ total: 2_999 });
  expect((await current.fetch('/products/1')).headers.get('cache-status')).toContain('memory');
  expect(await database.query('SELECT id FROM preheat.epoch')).toEqual(epochs);

  await old.stop();
  expect(await runCommand(['doctor'], { env })).toMatchObject({
    code: 0,
    output: expect.stringMatching(/ok +triggers/),
  });
  expect(
    await database.query(`SELECT FROM pg_trigger WHERE tgname LIKE 'preheat\\_products\\_%'`),
  ).toHaveLength(1);
  await Promise.all([current.stop(), redis.stop()]);
  await database.drop();
});

it('opens an embedded folder of the first release, with its edits', async () => {
  const cwd = temporaryFolder();
  const old = await startService({ bin, cwd });
  await old.admin('PATCH', '/admin/products/1', { name: 'Edited before' });
  const { total } = await read(old, '/products');
  await old.stop();

  const current = await startService({ cwd });

  expect(await read(current, '/products/1')).toMatchObject({ name: 'Edited before' });
  expect(await read(current, '/products')).toMatchObject({ total });
  await current.admin('PATCH', '/admin/products/1', { name: 'Edited after' });
  expect(await read(current, '/products/1')).toMatchObject({ name: 'Edited after' });
  await current.stop();
});
