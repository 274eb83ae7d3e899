import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { preloading } from '../faults/preload.js';
import {
  eventually,
  freePort,
  runCommand,
  type Service,
  startService,
  temporaryFolder,
} from '../support/index.js';

/** Has every thread of the service note the inode of each file that it syncs. */
const notingSyncs = (log: string) =>
  preloading(`
    import fs from 'node:fs';
    import { syncBuiltinESMExports } from 'node:module';
    const { fsyncSync } = fs;
    fs.fsyncSync = (fd) => (fsyncSync(fd), fs.appendFileSync(${JSON.stringify(log)}, fs.fstatSync(fd).ino + ' '));
    syncBuiltinESMExports();`);

describe('with no DATABASE_URL', () => {
  const cwd = temporaryFolder();
  const syncLog = join(temporaryFolder(), 'synced');
  let service: Service;
  let token: string | undefined;

  beforeAll(async () => {
    service = await startService({ cwd, env: { ADMIN_TOKEN: undefined, ...notingSyncs(syncLog) } });
    await eventually(() => service.logs.includes('Admin token'));
    token = /Admin token +(\w+)/.exec(service.logs)?.[1];
  });
  afterAll(() => service.stop());

  it('says what to try, and that the cache is memory only', async () => {
    const example = /curl -i (\S+)/.exec(service.logs)?.[1];

    expect(service.logs).toContain('memory only');
    expect(await (await fetch(String(example))).json()).toMatchObject({ name: expect.any(String) });
  });

  it('has the extensions that a search needs', async () => {
    const response = await service.fetch('/products?q=ketle');

    expect(await response.json()).toMatchObject({ total: 1, correctedQuery: 'kettle' });
  });

  it('leaves its address and token to other commands, and to no other user', () => {
    const path = join(cwd, '.preheat/service.json');

    expect(JSON.parse(readFileSync(path, 'utf8'))).toEqual({ url: service.url, adminToken: token });
    expect(statSync(path).mode & 0o077).toBe(0);
    expect(statSync(join(cwd, '.preheat')).mode & 0o077).toBe(0);
  });

  it('warms a file of ids for a sale, with no Redis and no setting', async () => {
    writeFileSync(join(cwd, 'sale.csv'), 'Name,Product ID\nA,1\nB,2\nA,1\nC,9999\n');

    const { code, output } = await runCommand(['warm', 'sale.csv'], { cwd });

    expect(output).toContain('Warm-up 1 is done: 2 warmed, 1 missing and 0 failed, of 3.');
    expect(output).toMatch(/holds 2$/m);
    expect(code).toBe(0);
  });

  it('is examined by the doctor while it runs, entries in memory included', async () => {
    const { code, output } = await runCommand(['doctor'], { cwd });

    expect(output).toMatch(/ok +entries +[1-9]\d* cached entries agree/);
    expect(code).toBe(0);
  });

  it('refuses a second process on the same folder', async () => {
    const { code, output } = await runCommand(['serve'], { cwd, env: { PORT: String(await freePort()) } });

    expect(code).toBe(1);
    expect(output).toContain(`is in use by the service at ${service.url}`);
  });

  it('accepts the example of every JSON body at /docs, and has a summary for every route', async () => {
    const { paths } = (await (await service.fetch('/docs-json')).json()) as { paths: object };
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries<any>(methods).map(([method, route]) => ({
        path,
        method: method.toUpperCase(),
        ...route,
      })),
    );
    const answers = routes
      .filter(({ requestBody }) => requestBody?.content['application/json'])
      .map(async ({ path, method, requestBody }) => {
        const { schema, examples = [{ value: schema.example }] } = requestBody.content['application/json'];
        // The variants of the first product differ in price, and those of the third do not.
        const id = path === '/admin/products/{id}' ? '3' : '1';
        const statuses: string[] = [];
        for (const { value } of Object.values<any>(examples)) {
          const { status } = await service.fetch(
            path.replace('{cache}', 'product').replaceAll(/{\w+}/g, id),
            {
              method,
              headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
              body: JSON.stringify(value),
            },
          );
          statuses.push(`${method} ${path} ${JSON.stringify(value)} ${status}`);
        }
        return statuses;
      });

    expect(answers.length).toBeGreaterThanOrEqual(9);
    for (const answer of (await Promise.all(answers)).flat()) expect(answer).toMatch(/ 20\d$/);
    expect(paths['/admin/products/{id}'].patch.requestBody.content['application/json']).toMatchObject({
      schema: { properties: { salePrice: {} } },
      examples: { 'Call a sale off': {}, Unpublish: {} },
    });
    expect(routes.filter(({ summary }) => !summary)).toEqual([]);
  });

  it('has synced its log by the time that it acknowledges a write', async () => {
    const wal = join(cwd, '.preheat/postgres/pg_wal');
    const segments = readdirSync(wal).map((name) => String(statSync(join(wal, name)).ino));

    for (const by of [1, 2, 3]) {
      writeFileSync(syncLog, '');
      const { status } = await service.fetch('/admin/stock', {
        method: 'POST',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        body: JSON.stringify({ changes: [{ variantId: 1, by }] }),
      });
      const synced = readFileSync(syncLog, 'utf8').split(' ');

      expect(status).toBe(200);
      expect(synced.filter((inode) => segments.includes(inode))).not.toEqual([]);
    }
  });

  it('keeps its data and its token through kill -9', async () => {
    const created = await service.fetch('/admin/shops', {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ name: 'Kiln' }),
    });
    const path = String(created.headers.get('location'));
    const categories = await (await service.fetch('/categories')).json();

    await service.kill();
    await service.restart();

    const kept = await service.fetch(`/admin${path}`, { headers: { authorization: `Bearer ${token}` } });
    expect(await kept.json()).toMatchObject({ name: 'Kiln' });
    expect(await (await service.fetch('/categories')).json()).toEqual(categories);
  });
});
