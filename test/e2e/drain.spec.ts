import { Agent, get } from 'node:http';
import { beforeAll, describe, expect, it } from '@jest/globals';
import {
  createDatabase,
  eventually,
  type Service,
  startService,
  type TestDatabase,
} from '../support/index.js';

let database: TestDatabase;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  await database.query(`
    INSERT INTO shops (id, name) VALUES (1, 'Kiln');
    INSERT INTO products (id, shop_id, name, price) VALUES (1, 1, 'Mug', 12)`);
});

/** The status of one request, or the code of its failure. With no agent it makes a new connection. */
function request(url: string, agent: Agent | false = false): Promise<number | string | undefined> {
  return new Promise((resolve) => {
    get(url, { agent }, (response) => response.resume().on('end', () => resolve(response.statusCode))).on(
      'error',
      (error: NodeJS.ErrnoException) => resolve(error.code),
    );
  });
}

/** Reads a product over eight kept connections. The function returned ends that, and gives the outcomes seen. */
function keepReading(service: Service) {
  const agent = new Agent({ keepAlive: true });
  const outcomes = new Set<unknown>();
  let reading = true;
  const readers = Array.from({ length: 8 }, async () => {
    while (reading) outcomes.add(await request(`${service.url}/products/1`, agent));
  });
  return async () => {
    reading = false;
    await Promise.all(readers);
    agent.destroy();
    return [...outcomes];
  };
}

const pidsThatLogged = (service: Service, message: string) =>
  [...service.logs.matchAll(new RegExp(`"pid":(\\d+).*"msg":"${message}"`, 'g'))].map(([, pid]) =>
    Number(pid),
  );

describe('on SIGTERM', () => {
  it('turns unready, serves through the drain, and closes the database after the last request', async () => {
    const env = { DATABASE_URL: database.url, DRAIN_TIME: '1500ms' };
    const service = await startService({ env });
    const stopReading = keepReading(service);
    const rival = await database.connect();
    await rival.query('BEGIN; SELECT FROM shops FOR UPDATE');

    const stopped = service.stop('SIGTERM');
    await eventually(async () => expect(await request(`${service.url}/health/ready`)).toBe(503));
    const slowWrite = service.admin('PATCH', '/admin/shops/1', { name: 'Kiln & Co' });
    const duringDrain = await service.fetch('/products/1');

    expect([duringDrain.status, duringDrain.headers.get('connection')]).toEqual([200, 'close']);
    expect(await request(`${service.url}/health/live`)).toBe(200);
    expect(await stopReading()).toEqual([200]);

    await eventually(async () => expect(await request(`${service.url}/health/live`)).toBe('ECONNREFUSED'));
    await rival.end();
    expect((await slowWrite).status).toBe(200);
    expect(await stopped).toBe(0);
  });

  it('lets a slow client read the rest of an answer that is written already', async () => {
    await database.query(
      `INSERT INTO products (id, shop_id, name, price, description, published)
       VALUES (2, 1, 'Scroll', 1, repeat('x', 16000000), false)`,
    );
    const service = await startService({ env: { DATABASE_URL: database.url } });
    const response = await service.admin('GET', '/admin/products/2');

    const stopped = service.stop();
    await eventually(async () => (await request(service.url)) === 'ECONNREFUSED');

    expect((await response.text()).length).toBe(Number(response.headers.get('content-length')));
    expect(await stopped).toBe(0);
  });
});

describe('with WORKERS=2', () => {
  let service: Service;

  beforeAll(async () => {
    service = await startService({ env: { DATABASE_URL: database.url, WORKERS: '2', DRAIN_TIME: '1500ms' } });
  });

  const statusesOf = async (path: string) =>
    new Set(await Promise.all(Array.from({ length: 10 }, () => request(service.url + path))));

  it('is ready on every connection once it is ready on one', async () => {
    expect(await statusesOf('/health/ready')).toEqual(new Set([200]));
    await eventually(() => expect(pidsThatLogged(service, 'Ready')).toHaveLength(2));
  });

  it('shows every worker in one scrape of the metrics', async () => {
    const metrics = await (await service.fetch('/metrics')).text();

    expect(new Set(metrics.match(/worker="\d+"/g))).toEqual(new Set(['worker="1"', 'worker="2"']));
  });

  it('replaces a dead worker, and sends the new one nothing until it is warm', async () => {
    process.kill(pidsThatLogged(service, 'Ready')[0]!, 'SIGKILL');
    await eventually(() => service.logs.includes('is being replaced'));
    const seen = new Set();

    await eventually(
      async () => {
        for (const status of await statusesOf('/products/1')) seen.add(status);
        expect(pidsThatLogged(service, 'Ready')).toHaveLength(3);
      },
      { intervalMs: 100 },
    );

    expect(seen).toEqual(new Set([200]));
  });

  it('drains every worker', async () => {
    const stopReading = keepReading(service);

    const stopped = service.stop('SIGTERM');
    await eventually(async () => expect(await statusesOf('/health/ready')).toEqual(new Set([503])));

    expect(await stopReading()).toEqual([200]);
    expect(await stopped).toBe(0);
    expect(pidsThatLogged(service, 'Stopped')).toHaveLength(2);
  });
});
