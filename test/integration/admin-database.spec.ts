import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { ManualClock } from 'nestjs-preheat/testing';
import { AdminDatabase } from '../../apps/catalog/src/database/admin-database.js';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { problemFor } from '../../apps/catalog/src/http/problem.js';
import { createDatabase, eventually, startProxy } from '../support/index.js';

const INSERT = `INSERT INTO notes VALUES ('hello')`;
const NOT_WRITTEN = { status: 503, detail: expect.stringContaining('Nothing was written') };
const IN_DOUBT = { status: 503, detail: expect.stringContaining('may still happen') };

let database, network, dataSource, clock, admin;

beforeEach(async () => {
  database = await createDatabase();
  await database.query('CREATE TABLE notes (body text)');
  network = await startProxy(database.url);
  dataSource = await createDataSource({ connectionString: network.url, max: 1 }).initialize();
  clock = new ManualClock();
  admin = new AdminDatabase(dataSource, clock);
});

afterEach(async () => {
  await dataSource.destroy();
  await network.stop();
  await database.drop();
});

const notes = async () => (await database.query('SELECT FROM notes')).length;

/** Holds a lock that the returned `hasBlocked` sees somebody wait for. */
async function block() {
  const rival = await database.connect();
  await rival.query('SELECT pg_advisory_lock(7)');
  const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
  const hasBlocked = () => eventually(async () => (await database.query(waiting)).length === 1);
  return { hasBlocked, release: () => rival.end() };
}

const insertThenWait = (manager) => manager.query(`${INSERT}; SELECT pg_advisory_xact_lock(7)`);

it.each(['statement_timeout', 'idle_in_transaction_session_timeout'])(
  'has Postgres free its locks by %s, in that transaction alone',
  async (setting) => {
    expect(await admin.write((manager) => manager.query(`SHOW ${setting}`))).toEqual([{ [setting]: '1min' }]);
    expect(await dataSource.query(`SHOW ${setting}`)).toEqual([{ [setting]: '0' }]);
  },
);

it('gives up on a silent connection, and takes another the next time', async () => {
  network.blackHole();
  let problem;
  admin.write((manager) => manager.query(INSERT)).catch((error) => (problem = problemFor(error)));

  await eventually(() => {
    clock.advance('5s');
    expect(problem).toMatchObject(NOT_WRITTEN);
  });
  network.restore();
  await admin.write((manager) => manager.query(INSERT));

  expect(await notes()).toBe(1);
});

it('lets slow work finish', async () => {
  const { hasBlocked, release } = await block();
  const write = admin.write(insertThenWait);
  await hasBlocked();

  clock.advance('59s');
  await release();
  await write;

  expect(await notes()).toBe(1);
});

it('never commits a write of which it said that nothing was written', async () => {
  const { hasBlocked, release } = await block();
  const problem = admin.write(insertThenWait).catch(problemFor);
  await hasBlocked();

  clock.advance('60s');
  expect(await problem).toMatchObject(NOT_WRITTEN);
  await release();

  await database.query('BEGIN; LOCK notes; COMMIT');
  expect(await notes()).toBe(0);
});

it.each([
  ['gets no answer', () => clock.advance('1m')],
  ['loses its connection', () => network.cut()],
])('says that a write may still happen when its COMMIT %s', async (_, fault) => {
  await database.query(`
    CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()`);
  const { hasBlocked, release } = await block();
  const problem = admin.write((manager) => manager.query(INSERT)).catch(problemFor);
  await hasBlocked();

  fault();
  expect(await problem).toMatchObject(IN_DOUBT);
  await release();

  await eventually(async () => (await notes()) === 1);
});
