import { AsyncLocalStorage } from 'node:async_hooks';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { Cache, Cached, CachedMethod, Composer, type LoadContext, ReadyBody } from 'nestjs-preheat';
import { startRedis } from '../../support/index.js';
// Before any decorator has run, as a file does that a cache imports.
import { boundTenant, tenant } from './bound-tenant.js';
import { methodApps, untilKept } from './app.js';
import { baggage, clsNamespace, type TenantContext } from './request-contexts.js';

const { start, warnings, database, closeLater, newPool } = methodApps(`
  CREATE TABLE invoices (id int PRIMARY KEY, tenant text);
  INSERT INTO invoices VALUES (1, 'acme'), (2, 'zenith');
  CREATE TABLE visits (tenant text)`);

const as = <T>(name: string, work: () => T) => tenant.run(name, work);
const LIST = 'SELECT id FROM invoices WHERE $1::text IS NULL OR tenant = $1 ORDER BY id';

@Injectable()
class Invoices {
  runs = 0;
  answered = 0;
  before: () => unknown = () => {};
  tenant = () => tenant.getStore();

  constructor(private readonly pool: pg.Pool) {}

  /** With no tenant it has no filter, as in TypeORM 0.3. */
  private async idsOf(name: string | undefined) {
    this.runs++;
    const { rows } = await this.pool.query(LIST, [name]);
    this.answered++;
    return rows.map(({ id }) => id as number);
  }

  @CachedMethod({ ttl: '10m' })
  async list() {
    await this.before();
    return this.idsOf(this.tenant());
  }

  @CachedMethod({ ttl: '10m' })
  async count() {
    return (await this.list()).length;
  }

  @CachedMethod({ ttl: '10m' })
  async listOf(name: string) {
    await this.before();
    return this.idsOf(name);
  }

  @CachedMethod({ ttl: '10m' })
  async listAs(name: string) {
    return as(name, () => this.idsOf(tenant.getStore()));
  }

  @CachedMethod({ ttl: '10m', ignoreContext: true })
  async vouched() {
    tenant.getStore();
    return this.idsOf('acme');
  }
}

@Cached({ name: 'invoice-ids', key: 'integer', joins: 'invoices' })
class InvoiceIds extends Cache<number, number[]> {
  tenant = () => tenant.getStore();

  override async load(keys: readonly number[], { query }: LoadContext<number>) {
    const ids = (await query<{ id: number }>(LIST, [this.tenant()])).map(({ id }) => id);
    return new Map(keys.map((key) => [key, ids]));
  }
}

let redis: string;
beforeAll(async () => {
  const server = await startRedis();
  closeLater(() => server.stop());
  redis = server.url;
  await (await start([Invoices])).get(Invoices).listOf('acme');
});
beforeEach(() => untilKept().then(() => void warnings.splice(0)));

const newInstance = async (options = {}) => (await start([Invoices], options)).get(Invoices);

describe("a method that reads its caller's AsyncLocalStorage", () => {
  it('gives each caller its own rows from the first call, and says why once', async () => {
    const invoices = await newInstance();
    const both = () => Promise.all(['acme', 'zenith'].map((name) => as(name, () => invoices.list())));

    expect([await both(), await both()].flat()).toEqual([[1], [2], [1], [2]]);
    expect(invoices.answered).toBe(4);
    expect(warnings).toEqual([expect.stringMatching(/"Invoices.list" keeps no result.*AsyncLocalStorage/)]);
  });

  it('is cached for callers that have nothing there, whose result reaches no other, on any instance', async () => {
    const options = { redis: { url: redis, timeout: '10s' } };
    const [one, other] = [await newInstance(options), await newInstance(options)];

    expect([await one.list(), await one.list(), one.runs]).toEqual([[1, 2], [1, 2], 1]);
    // Any write to Redis is behind it once a later read has been answered.
    await one.listOf('acme');

    expect(await as('zenith', () => Promise.all([one.list(), other.list()]))).toEqual([[2], [2]]);
  });

  it('gives its own rows to a caller that joins the load of one that has nothing there', async () => {
    const invoices = await newInstance();
    let joined: Promise<number[]> | undefined;
    invoices.before = () => {
      invoices.before = () => {};
      joined = inZenith(() => invoices.list());
    };
    const inZenith = as('zenith', () => AsyncLocalStorage.snapshot());

    expect([await invoices.list(), await joined]).toEqual([[1, 2], [2]]);
  });

  it.each(['missed', 'hit'])('passes that on to an outer method, in which it %s', async (inner) => {
    const invoices = await newInstance();
    if (inner === 'hit') await invoices.list();

    expect([await as('acme', () => invoices.count()), await invoices.count()]).toEqual([1, 2]);
    expect(await as('acme', () => invoices.count())).toBe(1);
  });

  it("does so too where it is the application's pool that reads it", async () => {
    const pool = newPool();
    const seen: unknown[] = [];
    pool.on('acquire', () => seen.push(tenant.getStore()));
    const invoices = await newInstance({ pool });

    await as('acme', () => invoices.listOf('acme'));

    expect(seen).toContain('acme');
    expect(warnings).toEqual([expect.stringMatching(/AsyncLocalStorage/)]);
  });

  it('does not fail, or write, for lack of it', async () => {
    const app = await start([Invoices]);
    const invoices = app.get(Invoices);
    invoices.before = () => tenant.getStore()!.length;
    expect(await as('acme', () => invoices.listOf('acme'))).toEqual([1]);

    invoices.before = () => app.pool.query('INSERT INTO visits VALUES ($1)', [tenant.getStore()]);
    await as('acme', () => invoices.list());
    expect(await database().query('SELECT * FROM visits')).toEqual([{ tenant: 'acme' }]);
  });
});

describe("a loader that reads its caller's AsyncLocalStorage", () => {
  it('gives each caller its own rows from the first call, and says why once', async () => {
    const cache = (await start([InvoiceIds])).get(InvoiceIds);
    const both = () => Promise.all(['acme', 'zenith'].map((name) => as(name, () => cache.get(0))));

    expect([await both(), await both()].flat()).toEqual([[1], [2], [1], [2]]);
    expect(await as('acme', () => cache.getMany([0, 1, 0]))).toEqual([[1], [1], [1]]);
    expect(warnings).toEqual([expect.stringMatching(/"invoice-ids" runs uncached.*AsyncLocalStorage/)]);
  });

  it('does so too through a getStore that was bound, as does a method', async () => {
    const app = await start([InvoiceIds, Invoices]);
    const cache = Object.assign(app.get(InvoiceIds), { tenant: boundTenant });
    const invoices = Object.assign(app.get(Invoices), { tenant: boundTenant });
    const readAs = (name: string) => as(name, () => Promise.all([cache.get(0), invoices.list()]));

    expect([await readAs('acme'), await readAs('zenith')].flat()).toEqual([[1], [1], [2], [2]]);
  });

  it('is cached for callers that have nothing there, whose value reaches no other in any way', async () => {
    const options = { redis: { url: redis, timeout: '10s' }, maxStaleness: '1m' } as const;
    const [one, other] = [await start([InvoiceIds, Invoices], options), await start([InvoiceIds], options)];
    const [cache, composer] = [one.get(InvoiceIds), one.get(Composer)];
    composer.compose('page', [await cache.read(0)], () => new ReadyBody(Buffer.from('all'), 'text/plain'));
    // Any write to Redis is behind it once a later read has been answered.
    await one.get(Invoices).listOf('zenith');

    expect([cache.peek(0)?.value, composer.recall('page')?.source]).toEqual([[1, 2], 'memory']);
    expect(as('acme', () => [cache.peek(0), composer.recall('page')])).toEqual([undefined, undefined]);
    expect(await as('acme', () => other.get(InvoiceIds).get(0))).toEqual([1]);
  });
});

it('sees a context that the method asks for only while it is open, as typeorm-transactional does', async () => {
  const request = clsNamespace();
  const tenant = () => (Reflect.get(process, 'namespaces').request.active ? request.tenant() : undefined);
  const invoices = Object.assign(await newInstance(), { tenant });

  await invoices.list();
  await untilKept();

  expect(await request.as('acme', () => invoices.list()).finally(() => request.close())).toEqual([1]);
});

describe.each([
  ['cls-hooked', clsNamespace],
  ["OpenTelemetry's baggage", baggage],
])('with the tenant in %s', (_, open) => {
  let request: TenantContext;
  beforeAll(() => void (request = open()));
  afterAll(() => request.close());
  const instance = async () => Object.assign(await newInstance(), { tenant: () => request.tenant() });

  it('each caller gets its own rows, whoever asked first', async () => {
    const invoices = await instance();
    const listAs = (name: string) => request.as(name, () => invoices.list());

    expect([await listAs('acme'), await listAs('zenith')]).toEqual([[1], [2]]);
    expect([await invoices.list(), await listAs('acme')]).toEqual([[1, 2], [1]]);
    expect(warnings).toEqual([expect.stringMatching(/"Invoices.list" keeps no result.*context/)]);
  });

  it('so does the reader of a cache class', async () => {
    const cache = Object.assign((await start([InvoiceIds])).get(InvoiceIds), {
      tenant: () => request.tenant(),
    });
    const getAs = (name: string) => request.as(name, () => cache.get(0));

    expect([await getAs('acme'), await getAs('zenith'), await cache.get(0)]).toEqual([[1], [2], [1, 2]]);
  });

  it('so does the caller of an outer method', async () => {
    const invoices = await instance();
    await invoices.list();

    expect([await invoices.count(), await request.as('acme', () => invoices.count())]).toEqual([2, 1]);
  });

  it('a method that reads only what it has put there itself stays cached', async () => {
    const invoices = await instance();
    invoices.before = () => request.as('own', () => request.tenant());

    for (const name of ['acme', 'zenith']) await request.as(name, () => invoices.listOf('acme'));

    expect([invoices.runs, warnings]).toEqual([1, []]);
  });
});

describe('a method stays cached', () => {
  const callers = (call: () => Promise<unknown>) => as('acme', call).then(() => as('zenith', call));

  it('if it sets the storage itself, or is vouched for', async () => {
    const invoices = await newInstance();

    expect(await callers(() => invoices.listAs('other'))).toEqual([]);
    expect(await callers(() => invoices.vouched())).toEqual([1]);
    expect([invoices.runs, warnings]).toEqual([2, []]);
  });

  /** A package with that name, which reads the storage or calls back. */
  function packageNamed(name: string) {
    const root = mkdtempSync(join(tmpdir(), 'readers-'));
    closeLater(async () => rmSync(root, { recursive: true }));
    mkdirSync(join(root, 'node_modules', name), { recursive: true });
    const file = join(root, 'node_modules', name, 'index.cjs');
    writeFileSync(file, 'exports.read = (storage) => storage.getStore(); exports.call = (work) => work();');
    return createRequire(import.meta.url)(file);
  }

  it("if only a tracer or a logger's formatter reads one, but not for code that a tracer calls", async () => {
    const [tracer, logger] = ['@opentelemetry/context', 'pino'].map(packageNamed);
    const spans = new AsyncLocalStorage<string>();
    const invoices = await newInstance();
    const traced = (name: string) => spans.run('a span', () => callers(() => invoices.listOf(name)));

    invoices.before = () => [tracer.read(spans), logger.call(() => tenant.getStore())];
    await traced('acme');
    expect([invoices.runs, warnings]).toEqual([1, []]);

    invoices.before = () => tracer.call(() => tenant.getStore());
    await traced('zenith');
    expect(warnings).toEqual([expect.stringMatching(/AsyncLocalStorage/)]);
  });
});
