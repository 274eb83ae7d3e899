import { describe, expect, it } from '@jest/globals';
import { preheatSql } from 'nestjs-preheat';
import { ChangeLog } from '../../../libs/preheat/src/freshness/change-log.js';
import { LISTED, watchedTables } from './watching.js';

const { database, watching } = watchedTables();
const idOf = (table: string) => `"public"."${table}"`;

/** Items and makers have their triggers. `voidedBy` gives those of the two whose inferred entries some SQL outdates. */
async function twoTables(sql = '') {
  const instance = await watching(LISTED, `${sql}; ${preheatSql(['makers']).up}`);
  const { feed, commit } = instance;
  const voidedBy = async (statements: string) => {
    const tables = ['items', 'makers'];
    for (const table of tables) feed.changedSince(feed.stamp, { topic: idOf(table) });
    const before = await commit(statements);
    return tables.filter((table) => feed.changedSince(before, { topic: idOf(table) }));
  };
  return { ...instance, voidedBy };
}

it('outdates the entries that DDL may concern, and no others', async () => {
  const role = `reader_${new URL(database().url).pathname.slice(1)}`;
  const { voidedBy } = await twoTables(`CREATE ROLE ${role}; CREATE ROLE ${role}_member`);
  const [none, items, both] = [[], ['items'], ['items', 'makers']];

  for (const [ddl, tables] of [
    [`CREATE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 20'`, none],
    [`CREATE VIEW cheap AS SELECT id FROM items; CREATE VIEW cheapest AS TABLE cheap`, none],
    [`CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE other (); CREATE INDEX ON items (price)`, none],
    ['CREATE TEMP TABLE items (); CREATE TEMP VIEW makers AS SELECT 1', none],
    ['DISCARD TEMP; DROP TABLE other', none],
    ['CREATE OR REPLACE VIEW cheapest AS SELECT id FROM cheap WHERE id < 2', items],
    [`GRANT SELECT ON cheap TO ${role}`, items],
    ['ALTER VIEW cheapest RENAME id TO number', items],
    ['CREATE TABLE "Back Office".cheap ()', items],
    [`GRANT SELECT ON items TO ${role}`, items],
    [`GRANT SELECT (price) ON items TO ${role}`, items],
    [`REVOKE SELECT (price) ON items FROM ${role}`, items],
    ['ALTER TABLE items ADD color text', items],
    ['ALTER TABLE items RENAME color TO shade', items],
    ['ALTER TABLE items DROP shade', items],
    ['CREATE TABLE "Back Office".other (); ALTER TABLE "Back Office".other RENAME TO items', items],
    [`GRANT ${role} TO ${role}_member`, none],
    [`ALTER ROLE ${role}_member BYPASSRLS`, both],
    [`REVOKE ${role} FROM ${role}_member`, both],
    [`GRANT USAGE ON SCHEMA public TO ${role}`, both],
    [`ALTER TYPE mood ADD VALUE 'glad'`, both],
    ['ALTER TYPE mood RENAME TO temper', both],
    [`CREATE OR REPLACE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 21'`, both],
    ['REVOKE EXECUTE ON FUNCTION tax FROM PUBLIC', both],
    [`CREATE FUNCTION tax(int DEFAULT 1) RETURNS int LANGUAGE sql AS 'SELECT 1'`, both],
    [`CREATE FUNCTION lower(int) RETURNS int LANGUAGE sql AS 'SELECT 1'`, both],
    ['CREATE OPERATOR ! (FUNCTION = lower, RIGHTARG = int)', both],
    ['DROP VIEW cheapest', items],
    ['ALTER TABLE items ENABLE ROW LEVEL SECURITY', items],
    ['ALTER TABLE items FORCE ROW LEVEL SECURITY', items],
    ['CREATE POLICY few ON items USING (id < 2)', items],
    ['ALTER POLICY few ON items USING (id < 3)', items],
    ['DROP POLICY few ON items', items],
    ['ALTER TABLE items RENAME TO goods', items],
  ] as const)
    expect([ddl, await voidedBy(ddl)]).toEqual([ddl, tables]);
});

it('outdates what read a view that was created and replaced between two checks', async () => {
  const { app, feed } = await twoTables();
  const log = app.get(ChangeLog);
  const poll = log.poll.bind(log);
  const before = feed.stamp;

  log.poll = (cursor) => poll(cursor, false);
  await database().query('CREATE VIEW cheap AS SELECT id FROM items');
  await database().query('CREATE OR REPLACE VIEW cheap AS SELECT id FROM items WHERE price < 5');
  log.poll = poll;
  await feed.catchUp();

  expect(feed.changedSince(before, { topic: idOf('items') })).toBe(true);
});

it('has statements analyzed again after DDL, but not after TRUNCATE or a temporary object', async () => {
  const { feed, commit } = await twoTables();

  for (const [sql, rises] of [
    ['TRUNCATE makers CASCADE', false],
    ['CREATE TEMP TABLE mine (id int PRIMARY KEY); CREATE TEMP VIEW ours AS TABLE mine', false],
    [`CREATE FUNCTION pg_temp.one() RETURNS int LANGUAGE sql AS 'SELECT 1'`, false],
    [`CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'`, true],
    ['CREATE TABLE other ()', true],
    [
      'CREATE TRIGGER quiet BEFORE UPDATE ON other FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()',
      true,
    ],
    ['GRANT SELECT ON makers TO PUBLIC', true],
  ] as const) {
    const { schemaVersion } = feed;
    await commit(sql);
    expect([sql, feed.schemaVersion > schemaVersion]).toEqual([sql, rises]);
  }
});

describe('a poll that does not check the schema', () => {
  it.each([
    ['a table', 'makers', 'makers'],
    ['a partition', 'early', 'events'],
    ['a partition that is newer than the install', 'late', 'events'],
  ])('shows a TRUNCATE of %s', async (_, emptied, table) => {
    const { app, feed, commit } = await twoTables(`CREATE TABLE events (id int) PARTITION BY LIST (id);
      CREATE TABLE early PARTITION OF events FOR VALUES IN (1); ${preheatSql(['events']).up}`);
    await commit(
      'CREATE TABLE late PARTITION OF events FOR VALUES IN (2); INSERT INTO events VALUES (1), (2)',
    );
    const [log, before, dependency] = [app.get(ChangeLog), feed.stamp, { topic: idOf(table) }];
    expect(feed.changedSince(before, dependency)).toBe(false);
    const poll = log.poll.bind(log);
    log.poll = (cursor, _checksSchema, inUse) => poll(cursor, false, inUse);

    await commit(`TRUNCATE ${emptied} CASCADE`);

    expect(feed.changedSince(before, dependency)).toBe(true);
  });
});

it('relies on a table of a large schema only once it has been checked, and then follows its DDL', async () => {
  const tables = Array.from({ length: 60 }, (_, at) => `t${at}`);
  const { feed, commit } = await twoTables(
    `${tables.map((table) => `CREATE TABLE ${table} (id int)`).join(';')}; ${preheatSql(tables).up}`,
  );
  const changedSince = (stamp: typeof feed.stamp) =>
    ['t1', 't2'].map((table) => feed.changedSince(stamp, { topic: idOf(table) }));
  const { schemaVersion } = feed;

  const first = await commit('ALTER TABLE t1 ADD color text');
  expect(feed.schemaVersion).toBe(schemaVersion);
  expect(changedSince(first)).toEqual([true, true]);
  await feed.catchUp();
  expect(changedSince(first)).toEqual([true, false]);

  expect(changedSince(await commit('ALTER TABLE t2 ADD color text'))).toEqual([false, true]);
});
