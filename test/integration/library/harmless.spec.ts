import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { preheatSql } from 'nestjs-preheat';
import {
  createDatabase,
  eventually,
  type PostgresServer,
  startPostgres,
  type TestDatabase,
} from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache } from './fleet.js';

const Items = itemCache();

async function sessionOn(database: TestDatabase) {
  const client = await database.connect();
  cleanUpLater(() => client.end());
  return client;
}

async function fleetUnder(isolation: string) {
  const database = await createDatabase();
  cleanUpLater(() => database.drop());
  const name = new URL(database.url).pathname.slice(1);
  await database.query(`ALTER DATABASE ${name} SET default_transaction_isolation = '${isolation}'`);
  return fleetOf(Items, { database });
}

it('makes no transaction fail to serialize by polling or pruning', async () => {
  const { start, database } = await fleetUnder('serializable');
  const { catchUp, runJob } = await start();
  const [first, second] = [await sessionOn(database), await sessionOn(database)];

  // A reader of the log would come before `first`, which comes before `second`, which that reader has seen.
  await first.query('BEGIN; SELECT count(*) FROM makers');
  await second.query(`INSERT INTO makers VALUES (1, 'Ember & Iron')`);
  await catchUp();
  await runJob('log pruning');
  await first.query('UPDATE items SET price = 12 WHERE id = 1');

  expect((await first.query('COMMIT')).command).toBe('COMMIT');
});

it('begins one epoch when two instances first boot together under repeatable read', async () => {
  const { start, database } = await fleetUnder('repeatable read');
  const holder = await sessionOn(database);
  await holder.query('BEGIN; LOCK preheat.epoch IN EXCLUSIVE MODE');

  const starting = Promise.all([start(), start()]);
  const waiting = `SELECT FROM pg_locks WHERE NOT granted AND relation = 'preheat.epoch'::regclass
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
  await eventually(async () => (await database.query(waiting)).length === 2);
  await holder.query('COMMIT');
  await starting;

  expect(await database.query('SELECT FROM preheat.epoch')).toHaveLength(1);
});

it('prunes a log that one statement could not, as under a statement_timeout', async () => {
  const { start, database } = await fleetOf(Items);
  const { runJob } = await start();
  await database.query(`
    INSERT INTO preheat.changes SELECT '3', 'old', NULL, false FROM generate_series(1, 60000);
    UPDATE preheat.marks SET taken_at = taken_at - interval '1 hour';
    CREATE FUNCTION time_out() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN IF (SELECT count(*) FROM deleted) > 50000 THEN RAISE query_canceled; END IF; RETURN NULL; END $$;
    CREATE TRIGGER time_out AFTER DELETE ON preheat.changes REFERENCING OLD TABLE AS deleted EXECUTE FUNCTION time_out()`);

  await runJob('log pruning');

  expect(await database.query(`SELECT FROM preheat.changes LIMIT 1`)).toEqual([]);
});

describe('with no instance left to read the log', () => {
  const AN_HOUR_LATER = 'UPDATE preheat.epoch SET logging_until = preheat.log_for(-1)';

  it('nothing is logged, and no entry from before is trusted, though the clock is set back', async () => {
    const { start, database, commit } = await fleetOf(Items);
    const { cache } = await start();
    await cache.get(1);

    await commit('SELECT preheat.log_for(-1); UPDATE items SET price = 12');

    expect(await database.query('SELECT FROM preheat.changes')).toEqual([]);
    expect((await cache.get(1))?.price).toBe(12);
  });

  it('a transaction that has logged nothing counts when it commits, after an instance is back', async () => {
    const { start, database, clock } = await fleetOf(Items);
    const writer = await sessionOn(database);
    await database.query(AN_HOUR_LATER);
    await writer.query('BEGIN; UPDATE items SET price = 12');
    const { cache } = await start();
    expect((await cache.get(1))?.price).toBe(10);

    await writer.query('COMMIT');
    clock.advance('101ms');

    expect((await cache.get(1))?.price).toBe(12);
  });

  it('does not come about while one runs', async () => {
    const { start, database } = await fleetOf(Items);
    const { catchUp, runJob, status } = await start();
    await database.query('UPDATE preheat.epoch SET logging_until = preheat.log_for(100)');

    const left = `SELECT FROM preheat.logging_until WHERE last_value > extract(epoch FROM now()) + 3000`;
    await runJob('log pruning');

    expect(await database.query(left)).toHaveLength(1);
    await catchUp();
    expect((await status()).feed).toMatchObject({ isUp: true, restarts: 0 });
  });
});

describe('on a server of its own', () => {
  let server: PostgresServer;
  beforeAll(async () => {
    server = await startPostgres({ settings: { wal_level: 'logical', max_prepared_transactions: 1 } });
  });
  afterAll(() => server.stop('SIGQUIT'));

  it('a transaction that was prepared before a crash counts when it commits', async () => {
    const database = await server.createDatabase();
    const { start, commit } = await fleetOf(Items, { database });
    await (await start()).app.close();
    await database.query(`BEGIN; UPDATE items SET price = 12; PREPARE TRANSACTION 'sale'`);
    await server.stop('SIGQUIT');
    await server.restart();
    const { cache } = await start();
    expect((await cache.get(1))?.price).toBe(10);

    await commit(`COMMIT PREPARED 'sale'`);

    expect((await cache.get(1))?.price).toBe(12);
  });

  it('a subscriber to all tables keeps up after the install', async () => {
    const [database, subscriber] = [await server.createDatabase(), await server.createDatabase()];
    const { start } = await fleetOf(Items, { database, isInstalled: false, realTime: true });
    await fleetOf(Items, { database: subscriber, isInstalled: false });
    await database.query('CREATE PUBLICATION everything FOR ALL TABLES');
    await database.query(`SELECT pg_create_logical_replication_slot('copy', 'pgoutput')`);
    await subscriber.query(`CREATE SUBSCRIPTION copy CONNECTION '${database.url}' PUBLICATION everything
      WITH (create_slot = false, copy_data = false)`);

    await database.query(preheatSql(['items', 'makers', 'parts']).up);
    await start();
    await database.query(
      `INSERT INTO preheat.rankings VALUES ('any', '[]'); UPDATE items SET price = 12 WHERE id = 1`,
    );

    await eventually(async () => (await subscriber.query('SELECT FROM items WHERE price = 12')).length === 1);
  });
});
