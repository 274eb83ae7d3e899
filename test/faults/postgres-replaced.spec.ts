import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Readiness } from 'nestjs-preheat';
import { cleanUpLater, fleetOf, type FleetOptions, itemCache, range } from '../integration/library/fleet.js';
import { afterTheBound } from '../support/catalog.js';
import { query, type TestDatabase } from '../support/database.js';
import {
  eventually,
  type PostgresServer,
  type RedisServer,
  startPostgres,
  startProxy,
  startRedis,
  withPort,
} from '../support/index.js';
import { copyOf, dump, swapIn } from './dumps.js';

let postgres: PostgresServer;
let redis: RedisServer;
beforeAll(async () => void ([postgres, redis] = await Promise.all([startPostgres(), startRedis()])), 120_000);
afterAll(() => Promise.all([postgres.stop(), redis.stop()]));

async function fleet(cache = itemCache(), options: FleetOptions = {}) {
  const database = await postgres.createDatabase();
  return fleetOf(cache, { database, preheat: { redis: redis.url }, ...options });
}

describe('a restart of Postgres', () => {
  it('during a transaction loses the write, and neither the process nor its reads', async () => {
    const { start, clock } = await fleet();
    const { cache, dataSource } = await start();
    await cache.get(1);

    const writing = dataSource.transaction(async (manager) => {
      await manager.query('UPDATE items SET price = 12');
      await postgres.stop();
      clock.advance('101ms');
      expect(await cache.read(1)).toMatchObject({ source: 'stale', value: { price: 10 } });
      await postgres.restart();
    });

    await expect(writing).rejects.toThrow(/released|terminat|not queryable/);
    await eventually(async () => {
      clock.advance('300ms');
      expect(await cache.read(1)).toMatchObject({ source: 'memory', value: { price: 10 } });
    });
  });

  it('during a warm-up only delays it', async () => {
    const options = { items: 2_000, realTime: true };
    const { start } = await fleet(itemCache({ warmup: { blocking: 2_000 }, batchSize: 100 }), options);
    let restarted: Promise<void> | undefined;
    const { app, cache } = await start({
      prepare: (items) => {
        items.duringLoad = (ids, { manager }) => {
          if (restarted || !ids.includes(1_000)) return undefined;
          restarted = postgres.restart();
          return manager.query('SELECT pg_sleep(60)');
        };
      },
    });
    await restarted;

    expect(app.get(Readiness).caches.item?.blocking).toMatchObject({
      total: 2_000,
      warmed: 2_000,
      failed: 0,
    });
    // What was loaded before the restart is void, and is warmed again with no read to ask for it.
    await eventually(() => range(1, 2_000).every((id) => cache.peek(id)?.source === 'memory'));
  });
});

describe('a new epoch begins, whatever the position says,', () => {
  const restartCleanly = () => postgres.stop().then(() => postgres.restart());

  /** Postgres then recovers from its log, and may have lost commits, yet keeps its start time. */
  async function crashOneBackend(database: TestDatabase) {
    const session = await database.connect();
    const ended = new Promise((resolve) => session.once('end', resolve));
    const { rows } = await session.query('SELECT pg_backend_pid() AS pid');
    process.kill(rows[0].pid, 'SIGKILL');
    await ended;
  }

  async function swapInItsClone({ url }: TestDatabase) {
    const name = new URL(url).pathname.slice(1);
    await query(postgres.url, `ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
    await query(
      postgres.url,
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`,
    );
    await query(postgres.url, `CREATE DATABASE clone TEMPLATE ${name}`);
    await query(postgres.url, `DROP DATABASE ${name}`);
    await query(postgres.url, `ALTER DATABASE clone RENAME TO ${name}`);
  }

  const replaceTheLog = (database: TestDatabase) =>
    database.query(`ALTER TABLE preheat.changes RENAME TO retired;
      CREATE TABLE preheat.changes (LIKE preheat.retired INCLUDING ALL)`);

  it.each([
    ['a clean restart, which may be from a copy of the disk', restartCleanly],
    ['the crash of one backend', crashOneBackend],
    ['the database is replaced by its clone', swapInItsClone],
    ['the log is replaced', replaceTheLog],
  ])('after %s', async (_, fault) => {
    const { start, database, clock } = await fleet();
    const { cache, catchUp, status } = await start();
    const epoch = () => database.query(`SELECT preheat.status() ->> 'epoch' AS epoch`);
    const before = await epoch();
    await cache.pin(1);

    await fault(database);

    await eventually(async () => {
      clock.advance('300ms');
      await catchUp();
      expect((await status()).feed).toMatchObject({ isUp: true, restarts: 1 });
    });
    expect(await epoch()).not.toEqual(before);
    await eventually(async () => {
      clock.advance('300ms');
      await cache.get(1);
    });
    expect(cache.loads.length).toBeGreaterThan(1);
  });
});

describe('when history is rewound, memory and Redis are both left behind', () => {
  it('by a restore from a dump', async () => {
    const { start, commit, clock, database } = await fleet();
    const a = await start();
    const copy = await copyOf(database, postgres);
    await commit('UPDATE items SET price = 12; DELETE FROM items WHERE id = 3');
    await a.cache.pin([1, 2, 3]);

    await swapIn(copy, database);
    clock.advance('101ms');
    const b = await start();

    for (const { cache } of [b, a]) {
      expect(await cache.getMany([1, 2, 3])).toMatchObject([{ price: 10 }, { price: 10 }, { price: 10 }]);
    }
    await commit('UPDATE items SET price = 13');
    expect(await a.cache.get(1)).toMatchObject({ price: 13 });
  });

  it('by a restore over the live database, while the instance polls and is read', async () => {
    const { start, database } = await fleet(itemCache(), { realTime: true });
    const { cache, health } = await start();
    const restore = await dump(database);
    await database.query('UPDATE items SET price = 12');
    await afterTheBound();
    await cache.pin([1, 2, 3]);
    // While a table is missing, so is its answer.
    const reading = setInterval(() => void cache.readMany([1, 2, 3]).catch(() => {}), 2);

    await restore(database).finally(() => clearInterval(reading));

    await afterTheBound();
    expect(await cache.getMany([1, 2, 3])).toMatchObject([{ price: 10 }, { price: 10 }, { price: 10 }]);
    await eventually(
      () => health()?.status === 'up' && cache.read(1).then(({ source }) => source === 'memory'),
    );
  });

  it('by a standby that lagged, which is refused until it is promoted', async () => {
    const { start, commit, clock, database } = await fleet();
    const address = await startProxy(database.url);
    cleanUpLater(() => address.stop());
    const a = await start({ url: address.url });
    const standby = await postgres.startStandby();
    cleanUpLater(() => standby.stop());
    const standbyUrl = withPort(database.url, standby.port);
    await query(standby.url, `ALTER SYSTEM SET primary_conninfo = ''`);
    await standby.restart();
    await commit('UPDATE items SET price = 12');
    await a.cache.pin([1, 2]);
    await expect(start({ url: standbyUrl })).rejects.toThrow('Postgres is a standby');

    address.retarget(standby.port);
    clock.advance('101ms');
    expect(await a.cache.read(1)).toMatchObject({ source: 'stale', value: { price: 12 } });
    await expect(a.cache.read(3)).rejects.toMatchObject({ name: 'UnavailableError' });

    // The address moves back, and no connection is cut.
    address.redirect(postgres.port);
    await eventually(() => (clock.advance('300ms'), a.health()?.status === 'up'));
    expect(await a.cache.get(3)).toMatchObject({ price: 12 });

    await standby.promote();
    // It catches up on the count of transactions, so only the epoch tells the two histories apart.
    for (const _ of range(1, 30)) await query(standbyUrl, 'SELECT pg_current_xact_id()');
    address.retarget(standby.port);
    await eventually(() => (clock.advance('300ms'), a.cache.get(1)));
    expect(await a.cache.getMany([1, 2, 3])).toMatchObject([{ price: 10 }, { price: 10 }, { price: 10 }]);
  });
});
