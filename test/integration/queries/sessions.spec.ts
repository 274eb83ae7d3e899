import { afterEach, beforeAll, expect, it } from '@jest/globals';
import type pg from 'pg';
import { Savings, uncached } from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import { type App, cached, methodApps } from '../methods/app.js';

const ROLE = `reader_${process.pid}_${Date.now()}`;
const { start, database } = methodApps(`
  CREATE TABLE notes (id int PRIMARY KEY, tenant text, author text);
  INSERT INTO notes VALUES (1, 'acme', 'ann'), (2, 'acme', 'bob'), (3, 'zenith', 'cy');
  CREATE TABLE drafts AS TABLE notes;
  CREATE ROLE ${ROLE}; GRANT SELECT ON notes, drafts TO ${ROLE};
  ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
  CREATE POLICY of_tenant ON notes USING (tenant = current_setting('app.tenant', true))`);

const clients: pg.PoolClient[] = [];
let app: App;
let pool: pg.Pool;
beforeAll(async () => {
  app = await start([], { queries: true, clock: new ManualClock() });
  ({ pool } = app);
  await pool.query('SELECT FROM notes, drafts');
});
afterEach(() => clients.splice(0).forEach((client) => client.release(true)));

async function sessionWith(setting: string) {
  const client = await pool.connect();
  clients.push(client);
  await client.query(`SET ROLE ${ROLE}; SET ${setting}`);
  return client;
}

const idsIn = async (client: pg.PoolClient, table = 'notes') =>
  (await client.query(`SELECT id FROM ${table} ORDER BY id`)).rows.map(({ id }) => id);

it('shares no load between sessions that a new policy tells apart', async () => {
  const [ann, bob] = [await sessionWith("app.author = 'ann'"), await sessionWith("app.author = 'bob'")];
  const readBoth = () => Promise.all([idsIn(ann, 'drafts'), idsIn(bob, 'drafts')]);
  await cached(readBoth);

  await pool.query(`ALTER TABLE drafts ENABLE ROW LEVEL SECURITY;
    CREATE POLICY of_author ON drafts USING (author = current_setting('app.author', true))`);

  expect(await readBoth()).toEqual([[1], [2]]);
});

it.each(['this', 'another'])('sees what a function that %s process has just made sets', async (process) => {
  const client = await sessionWith("app.tenant = 'acme'");
  await cached(() => idsIn(client));
  const sql = `CREATE FUNCTION set_by_${process}() RETURNS text LANGUAGE sql
    AS $$ SELECT set_config('app.tenant', 'zenith', false) $$`;

  await (process === 'this' ? pool.query(sql) : database().query(sql));
  await uncached(() => client.query(`SELECT set_by_${process}()`));

  expect(await idsIn(client)).toEqual([3]);
});

it("does not take a transaction's settings for the session's after a timeout", async () => {
  const client = await sessionWith("app.tenant = 'zenith'");
  await cached(() => idsIn(client));
  await client.query("SET app.tenant = 'acme'");
  const locker = await database().connect();
  await locker.query('SELECT pg_advisory_lock(1)');
  const text = "BEGIN; SET LOCAL app.tenant = 'zenith'; SELECT pg_advisory_xact_lock(1)";
  await expect(client.query({ text, query_timeout: 1 } as pg.QueryConfig)).rejects.toThrow('timeout');

  const inside = client.query('SELECT id, author FROM notes');
  await locker.end();
  expect((await inside).rows).toEqual([{ id: 3, author: 'cy' }]);
  await client.query('COMMIT');

  expect(await idsIn(client)).toEqual([1, 2]);
});

it('runs a query as its config was when it was given, as pg does', async () => {
  const client = await sessionWith("app.tenant = 'acme'");
  const config = { text: '' };
  const read = (column: string) =>
    client.query(Object.assign(config, { text: `SELECT ${column} AS value FROM notes WHERE id = 1` }));

  const results = await Promise.all([read('tenant'), read('author'), read('id')]);

  expect(results.map(({ rows }) => rows[0].value)).toEqual(['acme', 'ann', 1]);
});

it("counts none of the library's own statements among the application's", () => {
  const { statements } = app.get(Savings).report();

  expect(statements.map(({ sql }) => sql).filter((sql) => !/notes|drafts|set_by/.test(sql))).toEqual([]);
});
