import { describe, expect, it } from '@jest/globals';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { migrate } from '../../apps/catalog/src/database/migrate.js';
import { migrations } from '../../migrations/index.js';
import {
  createDatabase,
  eventually,
  freePort,
  runCommand,
  spawnService,
  startPgBouncer,
  startProxy,
} from '../support/index.js';

describe('preheat serve', () => {
  it('opens its port first, says what it waits for but names no host, and turns ready without Redis', async () => {
    const database = await createDatabase();
    const network = await startProxy(database.url);
    await network.stop();
    const service = await spawnService({
      env: {
        DATABASE_URL: network.url.replace('postgres@', 'postgres:hush-hush@'),
        REDIS_URL: `redis://:hush-hush@127.0.0.1:${await freePort()}`,
      },
    });
    const readiness = async () => {
      const response = await service.fetch('/health/ready');
      return `${response.status} ${await response.text()}`;
    };

    await eventually(async () => expect(await readiness()).toMatch(/^503 .*Waiting for Postgres/));
    expect(await readiness()).not.toContain('127.0.0.1');
    expect((await service.fetch('/health/live')).status).toBe(200);
    const early = await service.fetch('/products/1');
    expect([early.status, early.headers.get('retry-after')]).toEqual([503, '1']);
    const typeForBrowser = async (path: string) => {
      const { status, headers } = await service.fetch(path, { headers: { accept: 'text/html,*/*' } });
      return `${status} ${headers.get('content-type')}`;
    };
    expect(await typeForBrowser('/')).toBe('503 text/html; charset=utf-8');

    await network.start();
    await service.ready();

    expect(await typeForBrowser('/nope')).toBe('404 text/html; charset=utf-8');
    expect(await typeForBrowser('/products/1')).toBe('404 application/problem+json');
    expect(await database.query('SELECT FROM products')).toEqual([]);
    expect(await service.stop()).toBe(0);
    expect(service.logs).not.toContain('hush-hush');
    const lines = service.logs
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines).toContainEqual(
      expect.objectContaining({ level: 'warn', msg: expect.stringContaining('ECONNREFUSED') }),
    );
    await network.stop();
  });

  it('is not ready until the products that it is told to warm are in memory', async () => {
    const database = await createDatabase({ catalog: true });
    await database.query(`
      INSERT INTO shops (id, name) VALUES (1, 'Kiln');
      INSERT INTO products (id, shop_id, name, price, popularity) SELECT n, 1, 'Mug', 12, n FROM generate_series(1, 9) n`);
    const rival = await database.connect();
    await rival.query('BEGIN; LOCK product_variants');
    const service = await spawnService({
      env: { DATABASE_URL: database.url, WARMUP_BLOCKING: '3', WARMUP_BACKGROUND: '0', REFRESH_TIERS: 'off' },
    });
    const cacheStatus = async (id: number) =>
      (await service.fetch(`/products/${id}`)).headers.get('cache-status');

    await eventually(async () => {
      const response = await service.fetch('/health/ready');
      expect([response.status, await response.json()]).toMatchObject([
        503,
        { error: { preheat: { warmup: { caches: { product: { blocking: { total: 3, warmed: 0 } } } } } } },
      ]);
    });
    await rival.end();
    await service.ready();

    expect(await cacheStatus(7)).toBe('preheat; hit; detail=memory');
    expect(await cacheStatus(6)).toBe('preheat; fwd=miss');
    await service.stop();
  });

  it('lists every fault in its configuration, and exits', async () => {
    const { code, output } = await runCommand(['serve'], { env: { PORT: 'eighty', DRAIN_TIME: '5' } });

    expect(code).toBe(1);
    expect(output.trim().split('\n')).toEqual([
      'preheat: The configuration is invalid:',
      '  PORT must be a whole number from 0 to 65535.',
      '  DRAIN_TIME must be a number with a unit (ms, s, m, h or d), such as 30s.',
    ]);
  });

  it('names a port that is taken', async () => {
    const database = await createDatabase();
    const occupant = await startProxy(database.url);

    const { code, output } = await runCommand(['serve'], {
      env: { DATABASE_URL: database.url, PORT: String(occupant.port) },
    });

    expect(code).toBe(1);
    expect(output).toMatch(/Cannot listen on .*EADDRINUSE.*Set another PORT/);
    await occupant.stop();
  });
});

describe('migrations', () => {
  it('are applied once when five instances start together behind PgBouncer', async () => {
    const database = await createDatabase();
    const pooler = await startPgBouncer(database.url, { poolSize: 3 });
    const connect = () => createDataSource({ connectionString: pooler.url }).initialize();
    const instances = await Promise.all(Array.from({ length: 5 }, connect));

    const applied = await Promise.all(instances.map(migrate));

    expect(applied.flat().toSorted()).toEqual(migrations.map(({ name }) => name).toSorted());
    await Promise.all(instances.map((instance) => instance.destroy()));
    await pooler.stop();
  });

  it('leave nothing behind when one fails, and need only DATABASE_URL', async () => {
    const database = await createDatabase();
    const env = { DATABASE_URL: database.url, ADMIN_TOKEN: 'weak' };
    await database.query('CREATE TABLE reviews (stars int)');

    const failed = await runCommand(['migrate'], { env });

    expect(failed).toEqual({
      code: 1,
      output: 'preheat: A migration failed, so none was applied: relation "reviews" already exists\n',
    });
    expect(await database.query(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)).toEqual([
      { tablename: 'reviews' },
    ]);

    await database.query('DROP TABLE reviews');
    expect(await runCommand(['migrate'], { env })).toEqual({
      code: 0,
      output: expect.stringMatching(/^Applied Catalog/),
    });
  });
});
