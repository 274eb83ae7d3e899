import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { CatalogRows } from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  createDatabase,
  PATIENT_ENV,
  Program,
  PROJECT_ROOT,
  runCommand,
  startRedis,
  startService,
} from '../support/index.js';

let database, redis, service, env;

beforeAll(async () => {
  [database, redis] = await Promise.all([createDatabase({ catalog: true }), startRedis()]);
  await new CatalogRows(database).products(1, 50);
  env = { DATABASE_URL: database.url, REDIS_URL: redis.url, ...PATIENT_ENV };
  service = await startService({ env: { ...env, WORKERS: '2' } });
});

afterAll(async () => {
  await service.stop();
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

describe('preheat doctor', () => {
  it('exits with 1 on a missing trigger, and with 0 once its SQL has been run', async () => {
    const [{ tgname }] = await database.query(
      `SELECT tgname FROM pg_trigger WHERE tgname LIKE 'preheat_shops%' ORDER BY 1`,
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

describe('nestjs-preheat doctor', () => {
  const doctor = async (args: string[], variables = {}) => {
    const command = [`${PROJECT_ROOT}/libs/preheat/dist/esm/bin.js`, 'doctor', ...args];
    const program = new Program(process.execPath, command, { env: variables });
    return { code: await program.exited(), output: program.logs };
  };

  it('finds a disabled trigger and a switch with no word of the application', async () => {
    await service.admin('PUT', '/admin/caches/shop/switch', { enabled: false });
    await database.query('ALTER TABLE shops DISABLE TRIGGER USER');

    const { code, output } = await doctor([], env);

    expect(output).toMatch(/FAULT +triggers .*shops[^]*warning +switches +Cache "shop" is switched off/);
    expect(code).toBe(1);
    await database.query('ALTER TABLE shops ENABLE TRIGGER USER');
  });

  it('asks a running instance, and says what it lacks to do so', async () => {
    const url = ['--url', `${service.url}/admin/api/doctor`];

    const [admitted, refused, clueless] = await Promise.all([
      doctor([...url, '--header', `Authorization: Bearer ${ADMIN_TOKEN}`]),
      doctor(url),
      doctor([]),
    ]);

    expect(admitted.output).toMatch(/ok +postgres/);
    expect(refused).toEqual({ code: 1, output: expect.stringMatching(/401.*--header/) });
    expect(clueless).toEqual({ code: 1, output: expect.stringContaining('Set DATABASE_URL') });
  });
});
