import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Socket } from 'node:net';
import {
  Cache,
  Cached,
  isOutage,
  type LoadContext,
  PreheatModule,
  type PreheatOptions,
  UnavailableError,
} from 'nestjs-preheat';
import pg from 'pg';
import { query } from '../../support/database.js';
import {
  eventually,
  freePort,
  patiently,
  type PostgresServer,
  startPostgres,
  type TestDatabase,
  withPort,
} from '../../support/index.js';
import { startReadBalancer } from '../../support/read-balancer.js';
import { cleanUpLater } from './fleet.js';
import { boot } from './own-app.js';

let primary: PostgresServer;
let standby: PostgresServer;
let database: TestDatabase;

/** The standby has stopped replaying, with the price at 1. On the primary it is 2, and there is a second item. */
beforeAll(async () => {
  primary = await startPostgres();
  database = await primary.createDatabase();
  await database.query('CREATE TABLE items (id int PRIMARY KEY, price int); INSERT INTO items VALUES (1, 1)');
  standby = await primary.startStandby();
  await query(standby.url, 'SELECT pg_wal_replay_pause()');
  await database.query('UPDATE items SET price = 2; INSERT INTO items VALUES (2, 5)');
});
afterAll(async () => {
  await database.drop();
  await Promise.all([primary.stop(), standby.stop()]);
});

type Read = (id: string, context: LoadContext<string>, pool: pg.Pool) => Promise<unknown>;

/** A cache whose key names one of `reads`, and may go on with a colon and an id. */
async function cacheOf(reads: Record<string, Read>, config: pg.PoolConfig, options?: PreheatOptions) {
  const pool = new pg.Pool(config).on('error', () => {});
  cleanUpLater(() => pool.end());

  @Cached({ name: 'reads', key: 'text', policy: 'ttl', ttl: '1h' })
  class Reads extends Cache<string, unknown> {
    override async load(keys: readonly string[], context: LoadContext<string>) {
      const values = new Map<string, unknown>();
      for (const key of keys) {
        const [name = '', id = ''] = key.split(':');
        values.set(key, await reads[name]!(id, context, pool));
      }
      return values;
    }
  }
  const app = await boot({
    imports: [PreheatModule.forRoot(patiently({ pool, ...options }))],
    providers: [Reads],
  });
  return app.get(Reads);
}

const sql =
  (text: string): Read =>
  (id, { query }) =>
    query(text, text.includes('$1') ? [id] : []);
const BY_ID = 'SELECT price FROM items WHERE id = $1';

describe('an outage', () => {
  it.each(['timeout expired', 'Connection terminated', 'not queryable'])(
    'is not what an id such as "%s" causes',
    async (words) => {
      const cache = await cacheOf({ byId: sql(BY_ID) }, { connectionString: database.url });

      for (let attempt = 0; attempt < 8; attempt++) {
        const error = await cache.get(`byId:${words}${attempt}`).catch((reason: unknown) => reason);
        expect([(error as pg.DatabaseError).code, isOutage(error)]).toEqual(['22P02', false]);
      }

      expect(await cache.get('byId:1')).toEqual([{ price: 2 }]);
    },
  );

  it("is not a statement's own failure, though it has a connection's code", async () => {
    const reads = { byId: sql(BY_ID), ofDatabase: sql(`SELECT has_database_privilege($1, 'connect')`) };
    const cache = await cacheOf(reads, { connectionString: database.url });

    for (let attempt = 0; attempt < 8; attempt++)
      await expect(cache.get(`ofDatabase:unknown${attempt}`)).rejects.toMatchObject({ code: '3D000' });

    expect(await cache.get('byId:1')).toEqual([{ price: 2 }]);
  });
});

describe('behind a pooler that sends reads to a lagging standby', () => {
  const READS: Record<string, Read> = {
    plain: sql(BY_ID),
    prepared: (id, { query }) => query({ text: BY_ID, prepareAs: 'price' }, [id]),
    commented: sql(`/* the price; */ ${BY_ID}; -- é`),
    common: sql(`WITH found AS (${BY_ID}) SELECT price AS "price" FROM found WHERE 'update' <> '';`),
    several: (id, { query }) => query(`SELECT 'é'; SELECT price FROM items WHERE id = ${Number(id)}`),
    pool: async (id, _, pool) => (await pool.query(BY_ID, [id])).rows,
    together: async (id, _, pool) => {
      const client = await pool.connect();
      const both = Promise.all([client.query(BY_ID, [0]), client.query(BY_ID, [id])]);
      return (await both.finally(() => client.release()))[1].rows;
    },
  };

  async function balanced(reads = READS) {
    const balancer = await startReadBalancer(database.url, standby.port);
    cleanUpLater(() => balancer.stop());
    return { balancer, cache: await cacheOf(reads, { connectionString: balancer.url }) };
  }

  it("loads the primary's rows, also those that the standby lacks", async () => {
    const { balancer, cache } = await balanced();

    for (const name of Object.keys(READS)) {
      const before = balancer.readsOnStandby;
      expect([name, await cache.get(`${name}:1`), await cache.get(`${name}:2`)]).toEqual([
        name,
        [{ price: 2 }],
        [{ price: 5 }],
      ]);
      expect(balancer.readsOnStandby).toBeGreaterThan(before);
    }
  });

  it('fails a load that cannot reach the primary, and keeps nothing of it', async () => {
    const { balancer, cache } = await balanced();

    balancer.inTransactions = true;
    await expect(cache.get('plain:1')).rejects.toThrow(UnavailableError);
    await expect(cache.get('plain:2')).rejects.toThrow('Postgres is a standby');
    balancer.inTransactions = false;

    expect([await cache.get('plain:1'), await cache.get('plain:2')]).toEqual([
      [{ price: 2 }],
      [{ price: 5 }],
    ]);
  });

  it("leaves a loader's fields, order and writes as they are", async () => {
    const describeResult: Read = async (_, __, pool) => {
      const text = 'SELECT id, price, price, NULL FROM items ORDER BY id DESC LIMIT 2 OFFSET 0';
      const { rows, fields } = await pool.query({ text, rowMode: 'array' });
      return { rows, fields: fields.map((field) => ({ ...field })) };
    };
    const write = sql(`CREATE TEMP TABLE seen (id int); SELECT 1 AS id INTO TEMP copied;
      WITH added AS (INSERT INTO seen TABLE copied RETURNING id) SELECT id FROM added`);
    const { cache } = await balanced({ describeResult, write });
    const direct = await cacheOf({ describeResult }, { connectionString: database.url });

    expect(await cache.get('describeResult')).toEqual(await direct.get('describeResult'));
    expect(await cache.get('write')).toEqual([{ id: 1 }]);
  });
});

it('sends a statement as it was written on a connection that leads straight to Postgres', async () => {
  const text = 'SELECT current_query() AS text';
  const cache = await cacheOf({ own: sql(text) }, { connectionString: database.url });

  expect(await cache.get('own')).toEqual([{ text }]);
});

it("cancels a query that it gave up on by way of pg's `stream` option", async () => {
  class Tunnel extends Socket {
    override connect(): this {
      return super.connect(primary.port, '127.0.0.1');
    }
  }
  const config = { connectionString: withPort(database.url, await freePort()), stream: () => new Tunnel() };
  const cache = await cacheOf({ slow: sql('SELECT pg_sleep(600)') }, config, {
    database: { timeout: '500ms' },
  });

  await expect(cache.get('slow')).rejects.toThrow(UnavailableError);

  const sleeping = `SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'`;
  await eventually(async () => (await database.query(sleeping)).length === 0);
});
