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

/** The commits of the releases whose data must open. */
const RELEASES = ['a6f429f', '49ead65'];
const folders = new Map(RELEASES.map((release) => [release, temporaryFolder()]));
const binOf = (release: string) => join(folders.get(release)!, 'dist/apps/catalog/src/main.js');

beforeAll(async () => {
  const run = promisify(execFile);
  const builds = [...folders].map(async ([release, folder]) => {
    const archive = join(folder, 'release.tar');
    await run('git', ['archive', `--output=${archive}`, release], { cwd: PROJECT_ROOT });
    await run('tar', ['-xf', archive], { cwd: folder });
    await run('npm', ['ci', '--prefer-offline', '--no-audit', '--no-fund'], { cwd: folder });
  });
  await Promise.all(builds);
});

async function read(service: Service, path: string) {
  const response = await service.fetch(path);
  expect([response.status, response.headers.get('cache-status')]).toEqual([
    200,
    expect.not.stringContaining('stale'),
  ]);
  return (await response.json()) as { name: string; price: string; total: number };
}

it.each(RELEASES)('upgrades a database in use by %s, whose instance gives no old answer', async (release) => {
  const [database, redis] = await Promise.all([createDatabase(), startRedis()]);
  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url };
  const old = await startService({ bin: binOf(release), env });
  await database.query(`INSERT INTO shops (id, name) VALUES (1, 'Ember & Iron');
    INSERT INTO products (id, shop_id, name, price) SELECT id, 1, 'Kettle', 10 FROM generate_series(1, 3000) id`);
  await sleep(150);
  expect(await read(old, '/products/1')).toMatchObject({ name: 'Kettle' });
  let isUpgraded = false;
  const writing = (async () => {
    for (; !isUpgraded; await sleep(5))
      await database.query('UPDATE products SET price = price + 1 WHERE id = 2');
  })();
  const oldAnswers: string[] = [];
  const reading = (async () => {
    for (let turn = 0; !isUpgraded; turn++) {
      await database.query(`UPDATE products SET name = 'Pot ${turn}' WHERE id = 4`);
      await sleep(110);
      const response = await old.fetch('/products/4');
      const { name } = (await response.json()) as { name: string };
      const isVouchedFor = response.ok && !response.headers.get('cache-status')?.includes('stale');
      if (isVouchedFor && name !== `Pot ${turn}`) oldAnswers.push(name);
    }
  })();

  const current = await startService({ env }).finally(() => (isUpgraded = true));
  await Promise.all([writing, reading]);
  expect(oldAnswers).toEqual([]);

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
  ).toHaveLength(2);
  await Promise.all([current.stop(), redis.stop()]);
  await database.drop();
});

it.each(RELEASES)('opens an embedded folder of %s, with its edits', async (release) => {
  const cwd = temporaryFolder();
  const old = await startService({ bin: binOf(release), cwd });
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
