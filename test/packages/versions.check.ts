import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import {
  createDatabase,
  eventually,
  launchBrowser,
  npmInstall,
  pack,
  type RedisServer,
  run,
  startRedis,
} from '../support/index.js';
import { ExampleApp } from './example-app.js';
import { SETUPS } from './setups.js';

const ON_FASTIFY = `
  import { NestFactory } from '@nestjs/core';
  import { FastifyAdapter } from '@nestjs/platform-fastify';
  import { AppModule } from './app.module.js';
  void NestFactory.create(AppModule, new FastifyAdapter()).then((app) => app.listen(process.env.PORT!, '127.0.0.1'));`;

const COMPARE_COPIES = `
  import { PreheatModule } from 'nestjs-preheat';
  import { TestTables } from 'nestjs-preheat/testing';
  const require = (await import('node:module')).createRequire(process.cwd() + '/');
  console.log(
    require('nestjs-preheat').PreheatModule === PreheatModule,
    require('nestjs-preheat/testing').TestTables === TestTables,
  );`;

const STOP_A_JOB = `
  import { ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
  import { Test } from '@nestjs/testing';
  import { Schedule } from 'nestjs-preheat';
  import { PreheatTestingModule } from 'nestjs-preheat/testing';
  const imports = [ScheduleModule.forRoot(), PreheatTestingModule.forRoot()];
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  const registry = app.get(SchedulerRegistry);
  app.get(Schedule).cron('nightly', '0 3 * * *', undefined, async () => {});
  registry.deleteInterval('preheat log pruning');
  console.log([...registry.getCronJobs().keys()].join(), registry.getIntervals().includes('preheat heartbeat'));
  await app.close();`;

/** A preload that prints each request that reaches node:http, as one on the fast lane does not. */
const PRINT_REQUESTS = `--import=data:text/javascript,${encodeURIComponent(`
  import { subscribe } from 'node:diagnostics_channel';
  subscribe("http.server.request.start", ({ request }) => console.log("Parsed", request.url));`).replaceAll(
  "'",
  '%27',
)}`;

let library: string;
let redis: RedisServer;
beforeAll(async () => void ([library, redis] = await Promise.all([pack('library'), startRedis()])));
afterAll(() => redis.stop());

async function expectDashboard(url: string): Promise<void> {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage();
    await page.goto(url);
    await page.getByLabel('Admin token').fill('staff');
    await page.keyboard.press('Enter');
    await eventually(async () => expect(await page.locator('#caches').innerText()).toContain('setting'));
  } finally {
    await browser.close();
  }
}

describe.each(Object.entries(SETUPS))('the profiles example on %s', (_, setup) => {
  const app = new ExampleApp('profiles');

  beforeAll(async () => {
    const manifest = JSON.parse(app.read('package.json'));
    const dependencies = { ...manifest.dependencies, ...setup.dependencies };
    const devDependencies = { ...manifest.devDependencies, '@nestjs/testing': undefined };
    app.write('package.json', { ...manifest, devDependencies, ...setup.manifest, dependencies });
    app.write('src/on-fastify.ts', ON_FASTIFY);
    if (setup.compilerOptions) {
      app.write('tsconfig.json', { compilerOptions: setup.compilerOptions });
      const files = readdirSync(join(app.folder, 'src'), { recursive: true, encoding: 'utf8' });
      for (const file of files.filter((name) => name.endsWith('.ts')).map((name) => `src/${name}`)) {
        app.write(file, app.read(file).replaceAll(".js';", "';"));
      }
    }
    await npmInstall(app.folder);
    await npmInstall(app.folder, library);
    await app.script('build');
  });

  it('passes its unit test', async () => {
    expect(stripVTControlCharacters(await app.script('test'))).toMatch(/Tests:? +1 passed/);
  });

  it('gets the same classes from import and from require', async () => {
    expect(await app.node('--input-type=module', '--eval', COMPARE_COPIES)).toBe('true true\n');
  });

  it('has the alert rules, and a dashboard in the CommonJS copy too', async () => {
    const script = `
      console.log(require('fs').readFileSync(require.resolve('nestjs-preheat/alerts.yml'), 'utf8'));
      const copy = require('./node_modules/nestjs-preheat/dist/commonjs/index.js');
      const Page = Reflect.getMetadata('providers', copy.PreheatModule).find(({ name }) => name === 'DashboardPage');
      new Page({ httpAdapter: { isHeadersSent() {}, setHeader() {}, reply: (_, html) => console.log(html.slice(0, 400)) } }).send();`;

    expect(await app.node('--input-type=commonjs', '--eval', script)).toMatch(
      /PreheatFeedBehind[^]*<title>Preheat dashboard/,
    );
  });

  it('lists its jobs in SchedulerRegistry', async () => {
    expect(await app.node('--input-type=module', '--eval', STOP_A_JOB)).toBe('preheat nightly true\n');
  });

  it('prints the SQL for its triggers', async () => {
    const sql = await app.script('sql');

    for (const table of ['profile', 'team', 'setting']) expect(sql).toContain(table);
  });

  it.each([
    ['Express', 'dist/main.js'],
    ['Fastify', 'dist/on-fastify.js'],
  ])('migrates, turns ready only once it is warm, and serves fresh answers, on %s', async (_, main) => {
    const database = await createDatabase();
    const env = {
      DATABASE_URL: database.url,
      REDIS_URL: redis.url,
      STAFF_TOKEN: 'staff',
      NODE_OPTIONS: PRINT_REQUESTS,
    };
    await (await app.start(env, main)).program.stop();
    const blocker = await database.connect();
    await blocker.query('BEGIN; LOCK setting');
    const { program, get, json } = await app.start({ ...env, REDIS_URL: `${redis.url}/1` }, main);
    try {
      expect((await get('ready')).status).toBe(503);
      await blocker.end();
      await eventually(async () => (await get('ready')).ok);
      expect((await get('settings/banner')).headers.get('cache-status')).toBe('preheat; hit; detail=memory');
      expect(await json('profiles/sample')).toMatchObject({ team: { name: 'Support' } });
      expect(await json('teams/1/names')).toEqual(['Sample user']);

      await database.query(
        `UPDATE profile SET "displayName" = 'Renamed'; UPDATE team SET name = 'Sales'; UPDATE setting SET value = '"Sale"'`,
      );
      await eventually(async () => expect(await json('settings/banner')).toMatchObject({ value: 'Sale' }));
      expect(await json('teams/1/names')).toEqual(['Renamed']);
      expect(await json('profiles/sample')).toEqual({
        userId: expect.any(String),
        handle: 'sample',
        displayName: 'Renamed',
        team: { id: 1, name: 'Sales' },
        joinedAt: expect.any(String),
        deletedAt: null,
      });

      for (let count = 0; count < 20; count++) await json('settings/signUpsOpen');
      const parsed = program.logs.match(/Parsed .settings.signUpsOpen/g) ?? [];
      expect(program.logs).toContain('Parsed /ready');
      expect(parsed.length).toBeLessThan(10);

      const admin = ['admin/cache/status', 'admin/cache/warmups'];
      const headers = { authorization: 'Bearer staff' };
      const answers = await Promise.all([
        ...['profiles/%00', 'settings/unknown', ...admin].map((path) => get(path)),
        ...admin.map((path) => get(path, { headers })),
        get('admin/cache/warmups', { method: 'POST', headers }),
      ]);
      expect(answers.map(({ status }) => status)).toEqual([400, 404, 403, 403, 200, 200, 400]);
      await expectDashboard((await get('admin/dashboard')).url);
      const doctor = ['--no', 'nestjs-preheat', 'doctor', '--database', database.url];
      expect(await run(app.folder, 'npx', ...doctor)).toMatch(/ok +triggers[^]*0 faults/);
      expect(program.logs).not.toMatch(/WARN|Warning|ERROR(?!.*Health Check)/);
    } finally {
      await program.stop();
      await database.drop();
    }
  });
});
