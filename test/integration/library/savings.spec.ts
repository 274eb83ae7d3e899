import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { Controller, Get, Inject, Injectable, UseGuards } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  CachedMethod,
  Doctor,
  examineDeployment,
  PreheatAdmin,
  PreheatDashboardController,
  PreheatMetrics,
  PreheatModule,
  preheatSql,
} from 'nestjs-preheat';
import pg from 'pg';
import { createDatabase, eventually, launchBrowser, patiently, startRedis } from '../../support/index.js';

const SECRET = 'hunter2';

@Injectable()
class Blog {
  @Inject(pg.Pool) pool!: pg.Pool;

  @CachedMethod()
  async post(id: number) {
    return (await this.pool.query('SELECT title FROM posts WHERE id = $1', [id])).rows;
  }

  @CachedMethod({ ttl: '1m' })
  async signIn(_password: string) {
    return (await this.pool.query('SELECT 1 FROM posts')).rows;
  }

  /** Its table has no trigger. */
  @CachedMethod()
  async tags() {
    return (await this.pool.query(`SELECT name FROM tags WHERE name <> '${SECRET}'`)).rows;
  }
}

@Controller('ops')
@UseGuards({ canActivate: () => true })
class Dashboard extends PreheatDashboardController {}

@Controller('sign-in')
class SignIn {
  @Inject(Blog) blog!: Blog;

  @Get()
  signIn() {
    return this.blog.signIn(SECRET);
  }
}

let database, redis, browser, a, b;
const cleanUps: (() => Promise<unknown>)[] = [];

async function start(options) {
  const pool = new pg.Pool({ connectionString: database.url });
  const module = await Test.createTestingModule({
    imports: [PreheatModule.forRoot(patiently({ pool, ...options }))],
    controllers: [Dashboard, SignIn],
    providers: [Blog, { provide: pg.Pool, useValue: pool }],
  }).compile();
  const app = module.createNestApplication({ logger: false, forceCloseConnections: true });
  await app.listen(0, '127.0.0.1');
  cleanUps.push(() => app.close().then(() => pool.end()));
  const status = () => app.get(PreheatAdmin).status();
  return { app, pool, status, blog: app.get(Blog), scrape: () => app.get(PreheatMetrics).registry.metrics() };
}

async function open({ app }) {
  const page = await browser.newPage();
  await page.goto(`${await app.getUrl()}/ops`);
  const expectText = (selector, wanted) =>
    eventually(async () => expect(await page.locator(selector).innerText()).toMatch(wanted));
  return { page, expectText };
}

const faults = (findings) =>
  findings.filter(({ verdict }) => verdict === 'fault').map(({ message }) => message);
const UNCACHED = [
  expect.stringMatching(/^Blog.tags runs uncached, because it reads \S*tags, where no trigger/),
];

beforeAll(async () => {
  [database, redis, browser] = await Promise.all([createDatabase(), startRedis(), launchBrowser()]);
  await database.query(`CREATE TABLE posts (id int PRIMARY KEY, title text); CREATE TABLE tags (name text);
    INSERT INTO posts VALUES (1, 'First'); ${preheatSql(['posts']).up}`);
  [a, b] = await Promise.all([1, 2].map(() => start({ queries: true, redis: redis.url })));
  for (let call = 0; call < 10; call++) await Promise.all([a.blog.post(1), b.blog.post(1)]);
  for (let call = 0; call < 10; call++) await a.blog.tags();
});

afterAll(async () => {
  await browser.close();
  for (const cleanUp of cleanUps) await cleanUp();
  await Promise.all([redis.stop(), database.drop()]);
});

it('the status adds up each method over the fleet, and shows no value', async () => {
  await eventually(async () => {
    const { methods } = (await b.status()).savings;
    const calls = methods.map(({ name, hits, misses, bypasses }) => [name, hits + misses + bypasses]);
    expect(Object.fromEntries(calls)).toEqual({ 'Blog.post': 20, 'Blog.tags': 10, 'Blog.signIn': 0 });
  });

  const { savings } = await b.status();
  expect(savings.statements).toContainEqual(
    expect.objectContaining({ sql: expect.stringContaining('FROM tags'), isLasting: true }),
  );
  expect(JSON.stringify(savings) + (await a.scrape())).not.toContain(SECRET);
});

it('the doctor finds a fault while a method runs uncached on any instance, also from outside', async () => {
  const pool = new pg.Pool({ connectionString: database.url });
  cleanUps.push(() => pool.end());

  expect(faults(await b.app.get(Doctor).examine())).toEqual(UNCACHED);
  expect(faults(await examineDeployment({ pool, redis: redis.url }, {}))).toEqual(UNCACHED);
});

it('calls that bypass the cache count against its hit ratio', async () => {
  const { caches } = await a.status();
  const { reads } = caches.find(({ name }) => name === 'Blog.tags');

  expect(reads.memory).toBe(0);
  expect(reads.bypassed + reads.database).toBe(10);
  expect(await a.scrape()).toMatch(/^preheat_reads_total\{cache="queries",result="bypassed"\} [1-9]/m);
  expect(await a.scrape()).toMatch(/^preheat_method_uncached\{method="Blog.tags",reason="it reads .*\} 1$/m);
});

it('the dashboard ranks statements and methods, and says why one is not cached', async () => {
  const { page, expectText } = await open(b);

  await expectText('#savings-summary', /The cache answered [\d.]+% of \d+ statements/);
  await expectText('#troubles', 'Blog.tags runs uncached');
  await expectText('#savings', /FROM posts[^]*FROM tags[^]*Not cached, because it reads/);
  await page.getByRole('button', { name: 'methods' }).click();
  await expectText('#savings', /Blog.post\s+20\s[^]*Blog.tags\s+Not cached/);
  await page.close();
});

it('explaining a statement by its id names none of its parameters', async () => {
  const admin = a.app.get(PreheatAdmin);
  await eventually(async () => {
    await a.blog.post(4242);
    const { key, memory } = await admin.explain('queries', ['SELECT title FROM posts WHERE id = $1', 4242]);

    expect(memory.entry.dependsOn).toEqual([expect.stringContaining('id is 4242')]);
    expect((await admin.explain('queries', key)).memory.entry.dependsOn).toEqual([
      expect.stringContaining('id is one value'),
    ]);
  });
});

it('tracing an address names a method that it calls, and none of its arguments', async () => {
  const post = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '{"address":"/sign-in"}',
  };

  await eventually(async () => {
    const trace = await (await fetch(`${await a.app.getUrl()}/ops/api/traces`, post)).json();
    expect(trace.reads).toEqual([{ cache: 'Blog.signIn', source: 'memory' }]);
  });
});

it('a switch sends the queries of every instance to Postgres', async () => {
  const hits = async () => (await b.status()).caches.find(({ name }) => name === 'queries').reads.memory;
  await a.app.get(PreheatAdmin).setEnabled('queries', false);
  const before = await hits();

  for (let call = 0; call < 3; call++) await b.blog.post(1);

  expect(await hits()).toBe(before);
  await a.app.get(PreheatAdmin).setEnabled('queries', true);
  await eventually(async () => {
    await b.blog.post(1);
    expect(await hits()).toBeGreaterThan(before);
  });
});

it('the metrics label at most 100 statements, and lose no call by that', async () => {
  const own = await start({ queries: true });
  const callsIn = (text) => [
    ...text.matchAll(/^preheat_statement_calls_total\{statement="(.*?)".* (\d+)$/gm),
  ];
  const labels = new Set();
  for (const from of [0, 80]) {
    for (let at = 0; at < 160; at++) await own.pool.query(`SELECT id AS c${from + (at % 80)} FROM posts`);
    for (const [, label] of callsIn(await own.scrape())) labels.add(label);
  }

  expect(labels.size).toBe(101);
  expect(callsIn(await own.scrape()).reduce((sum, [, , calls]) => sum + Number(calls), 0)).toBe(320);
});

it('observing shows what caching would save and the migration for it, and claims no hit', async () => {
  const observer = await start({ queries: 'observe' });
  const { page, expectText } = await open(observer);

  await eventually(async () => {
    await observer.blog.tags();
    expect(await page.locator('#savings-summary').innerText()).toMatch(
      /Only observing.*would have answered [1-9][^]*npx nestjs-preheat sql --tables .*tags/,
    );
  });

  await expectText('#caches', /queries\s+\S+\s+\d+\s+[1-9]\d*\s+0%/);
  const findings = await observer.app.get(Doctor).examine();
  expect(findings).toContainEqual(
    expect.objectContaining({ fix: expect.stringMatching(/sql --tables .*tags/) }),
  );
  expect(faults(findings)).toEqual([]);
});

it('an instance with enabled: false says so, and does not pass for healthy', async () => {
  const disabled = await start({ queries: true, enabled: false });
  const { expectText } = await open(disabled);

  await expectText('#health', 'Switched off');
  await expectText('#troubles', /^PreheatModule has enabled: false, so nothing is cached.$/);
  expect(await disabled.app.get(Doctor).examine()).toMatchObject([{ verdict: 'warning' }]);
  expect(await disabled.scrape()).toContain('preheat_ready 1');
  await expect(disabled.app.get(PreheatAdmin).setEnabled('*', true)).rejects.toThrow('enabled: false');
});
