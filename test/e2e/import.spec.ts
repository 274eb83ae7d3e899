import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { importCatalog } from '../../apps/catalog/src/import/import-catalog.js';
import { wasImported } from '../../apps/catalog/src/import/imported-files.js';
import {
  ADMIN_TOKEN,
  createDatabase,
  PATIENT_ENV,
  runCommand,
  type Service,
  startService,
  temporaryFolder,
  type TestDatabase,
} from '../support/index.js';

const mugAt = (price: string) => `name,price\nMug,${price}\n`;
const authorization = `Bearer ${ADMIN_TOKEN}`;

function saved(content: string): string {
  const file = join(temporaryFolder(), 'products.csv');
  writeFileSync(file, content);
  return file;
}

const productAt = async (service: Service, path: string) => (await service.fetch(path)).json();

describe('importing into a Postgres server', () => {
  let database: TestDatabase;
  let first: Service;
  let second: Service;

  const upload = (body: string | FormData, query = '', headers = {}) =>
    first.fetch(`/admin/imports${query}`, { method: 'POST', body, headers: { authorization, ...headers } });

  beforeAll(async () => {
    database = await createDatabase({ catalog: true });
    // A long bound, within which an instance would serve the old price if the import did not wait it out.
    const options = {
      args: [saved(mugAt('5'))],
      env: { DATABASE_URL: database.url, MAX_STALENESS: '400ms', ...PATIENT_ENV },
    };
    [first, second] = await Promise.all([startService(options), startService(options)]);
  });
  afterAll(async () => {
    await Promise.all([first.stop(), second.stop()]);
    await database.drop();
  });

  it('serves the file that instances start with, imported once', async () => {
    expect(await productAt(second, '/products/1')).toMatchObject({ name: 'Mug', price: '5.00' });
    expect(await database.query('SELECT FROM products')).toHaveLength(1);
  });

  it('does not undo an edit by starting again with the same file', async () => {
    await database.query(`UPDATE products SET price = 9`);

    const restarted = await startService({ args: [saved(mugAt('5'))], env: { DATABASE_URL: database.url } });
    const product = await productAt(restarted, '/products/1').finally(() => restarted.stop());

    expect(product).toMatchObject({ price: '9' });
  });

  it('still knows that file after an import of it with other flags, and of its namesake', async () => {
    const file = saved(mugAt('4'));
    const dataSource = await createDataSource({ connectionString: database.url }).initialize();
    await importCatalog(dataSource, file);
    await importCatalog(dataSource, file, { timeZone: 'Asia/Tokyo' });
    await importCatalog(dataSource, saved(mugAt('3')));

    expect(await wasImported(dataSource, file, {}).finally(() => dataSource.destroy())).toBe(true);
  });

  it('serves an upload on every instance once it has answered, whatever its content type', async () => {
    await productAt(second, '/products/1');

    const response = await upload('{"name":"Mug","preis":6}', '?map=price=preis', {
      'content-type': 'application/json',
    });

    expect(await response.json()).toMatchObject({ changed: 1, skips: [] });
    expect(await productAt(second, '/products/1')).toMatchObject({ price: '6.00' });
  });

  it('serves what the command imported once it has ended', async () => {
    const env = { DATABASE_URL: database.url, MAX_STALENESS: '400ms' };

    const { code, output } = await runCommand(['import', saved(`${mugAt('7')}Jug,free\n`)], { env });

    expect(await productAt(second, '/products/1')).toMatchObject({ price: '7.00' });
    expect(code).toBe(0);
    expect(output).toMatch(/0 added, 1 changed, 0 unchanged, 1 skipped.*Skipped line 3: "free"/s);
  });

  it('refuses a wrong upload with its cause, and changes nothing', async () => {
    const before = await database.query('SELECT * FROM products');

    const answers = await Promise.all([
      upload(mugAt('1'), '', { authorization: 'Bearer wrong' }),
      upload(mugAt('1'), '?dry_run=true'),
      upload(mugAt('1.234')),
      upload(new FormData()),
    ]);

    expect(await Promise.all(answers.map((answer) => answer.json()))).toMatchObject([
      { status: 401 },
      { status: 400, detail: expect.stringContaining('dry_run') },
      {
        status: 400,
        detail: expect.stringMatching(/Line 2.*curl .*\/admin\/imports\?decimal=comma'$/s),
        questions: [{ answers: [{ option: 'decimal', value: 'comma' }, { value: 'point' }] }],
      },
      { status: 415, detail: expect.stringContaining('--data-binary') },
    ]);
    expect(await database.query('SELECT * FROM products')).toEqual(before);
  });

  it('refuses a file past the limit before it is sent', async () => {
    const headers = { authorization, 'content-length': 5 * 2 ** 30 };
    const outgoing = request(`${first.url}/admin/imports`, { method: 'POST', headers });
    outgoing.flushHeaders();

    const [response] = await once(outgoing, 'response');
    outgoing.destroy();

    expect(response.statusCode).toBe(413);
  });
});

describe('importing while the embedded service runs', () => {
  it('goes through the service, and replaces the sample', async () => {
    const cwd = temporaryFolder();
    const service = await startService({ cwd });
    try {
      expect((await service.fetch('/products/1')).status).toBe(200);
      const file = saved('Artikel;Preis\nTasse;9,50\n');

      const refused = await runCommand(
        ['import', saved('Name,Price,Stock left\nMug,5,3\n'), '--shop', 'My mugs'],
        { cwd },
      );
      expect(refused.output).toMatch(/npx preheat import \S+ --shop 'My mugs' --map 'stock=Stock left'\n$/);

      const { code, output } = await runCommand(
        ['import', file, '--map', 'name=Artikel', '--map', 'price=Preis'],
        { cwd },
      );

      expect({ code, output }).toEqual({
        code: 0,
        output: expect.stringMatching(/1 added.*sample catalog was removed/s),
      });
      expect((await service.fetch('/products/1')).status).toBe(404);
      expect(await (await service.fetch('/')).text()).toContain('Tasse');
    } finally {
      await service.stop();
    }
  });
});
