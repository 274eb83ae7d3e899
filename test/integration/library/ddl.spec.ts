import { describe, expect, it } from '@jest/globals';
import { Doctor } from 'nestjs-preheat';
import { Item } from './entities.js';
import { BY_MAKER, LISTED, watchedTables } from './watching.js';

const { database, session, watching } = watchedTables();

const PARTITIONED = `ALTER TABLE items RENAME TO plain;
  CREATE TABLE items (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF items FOR VALUES FROM (1) TO (100); INSERT INTO items TABLE plain`;

const aboutTriggers = async (doctor: Doctor) =>
  (await doctor.examine()).filter(({ check }) => check === 'triggers');

describe('a write commits and is heard of, and the doctor’s SQL mends the trigger, after', () => {
  it.each([
    ['an ignored column is dropped', 'ALTER TABLE items DROP views', '"views"'],
    ['a watched column is renamed', 'ALTER TABLE items RENAME notes TO remarks', '"notes"'],
    ['a `by` column is dropped', 'ALTER TABLE items DROP "makerId"', '"makerId"'],
    ['the key gets another type', 'ALTER TABLE items ALTER id TYPE bigint', '"id"'],
  ])('%s', async (_, ddl, column) => {
    const { app, topics, commit, newsOf } = await watching([
      LISTED,
      BY_MAKER,
      { entity: Item, columns: ['notes'] },
    ]);
    await commit('UPDATE items SET price = 11');
    await commit(ddl);

    for (const write of [
      'UPDATE items SET price = 12',
      'DELETE FROM items WHERE id = 1',
      'INSERT INTO items VALUES (1)',
    ]) {
      const before = await commit(write);
      expect(topics[0]?.changed.since(before, '1')).toBe(true);
    }
    const [finding] = await aboutTriggers(app.get(Doctor));
    expect(finding).toMatchObject({ verdict: 'fault', message: expect.stringContaining(column) });

    await commit(finding!.sql!);
    expect(await newsOf('UPDATE items SET price = 13 WHERE id = 1')).toEqual(['1']);
  });
});

it('names no row by a key that now prints another way', async () => {
  const { commit, newsOf, up } = await watching(LISTED);

  await commit(`ALTER TABLE items ALTER id TYPE numeric(10, 2); ${up}`);

  expect(await newsOf('UPDATE items SET price = 12 WHERE id = 1')).toEqual(['every key']);
});

it('follows columns whose names are reserved in PL/pgSQL', async () => {
  const { newsOf } = await watching(
    [{ table: 'items', by: 'by', ignore: ['begin'], visible: { strict: true } }],
    'ALTER TABLE items ADD by int DEFAULT 7, ADD begin int, ADD strict boolean DEFAULT true',
  );

  expect(await newsOf('UPDATE items SET begin = 1')).toEqual([]);
  expect(await newsOf('UPDATE items SET price = 1 WHERE id = 1')).toEqual(['7']);
});

it('voids every entry on DDL that changes values, and none on DDL that does not', async () => {
  const { newsOf } = await watching(
    LISTED,
    `CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE size AS (width int, height int); CREATE DOMAIN moods AS mood[];
     ALTER TABLE items ADD moods moods, ADD size size, ADD color text, ADD next_color text;
     CREATE VIEW cheap AS SELECT id FROM items WHERE price < 5;
     CREATE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 20'`,
  );

  for (const ddl of [
    'ALTER TABLE items DROP color; ALTER TABLE items RENAME next_color TO color',
    `ALTER TYPE mood RENAME VALUE 'calm' TO 'still'`,
    'ALTER TYPE size RENAME ATTRIBUTE width TO depth',
    'ALTER TABLE items ADD weight int DEFAULT 3',
    'ALTER TABLE items ALTER "makerId" TYPE int USING 5',
    'ALTER TABLE items ENABLE ROW LEVEL SECURITY',
    'CREATE POLICY few ON items USING (id < 2)',
    'CREATE OR REPLACE VIEW cheap AS SELECT id FROM items WHERE price < 50',
    `CREATE OR REPLACE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 21'`,
  ])
    expect([ddl, await newsOf(ddl)]).toEqual([ddl, ['every key gone']]);

  for (const ddl of [
    'CREATE INDEX ON items (price); ANALYZE items',
    'ALTER TABLE items ALTER price SET DEFAULT 11; ALTER TABLE makers ADD town text',
    `CREATE OR REPLACE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 21'`,
    'CREATE TEMP VIEW mine AS SELECT 1',
  ])
    expect([ddl, await newsOf(ddl)]).toEqual([ddl, []]);
});

it('counts any change to a row for a watch on a virtual generated column', async () => {
  // Postgres has them from version 18. All that matters is how the catalog marks one, and that a trigger sees no value.
  const { newsOf } = await watching(
    [{ entity: Item, columns: ['views'] }],
    `UPDATE pg_attribute SET attgenerated = 'v', atthasdef = false WHERE attrelid = 'items'::regclass AND attname = 'views'`,
  );

  expect(await newsOf('UPDATE items SET price = 11 WHERE id = 1')).toEqual(['1']);
});

describe('a partition', () => {
  it('can be added by the table’s owner, who has no rights in the preheat schema', async () => {
    const owner = `owner_${new URL(database().url).pathname.slice(1)}`;
    const { commit, newsOf } = await watching(
      LISTED,
      `${PARTITIONED}; CREATE ROLE ${owner}; ALTER TABLE items OWNER TO ${owner}; GRANT ALL ON SCHEMA public TO ${owner}`,
    );

    await commit(`SET ROLE ${owner}; CREATE TABLE high PARTITION OF items FOR VALUES FROM (100) TO (200)`);

    expect(await newsOf('INSERT INTO high (id) VALUES (150)')).toEqual(['150']);
  });

  it('is gone as soon as its detaching is pending', async () => {
    const { feed, topics, writer } = await watching(LISTED, PARTITIONED);
    await (await session()).query('BEGIN; SELECT FROM items');
    const before = feed.stamp;

    await writer.query(`SET lock_timeout = '100ms'`);
    await expect(writer.query('ALTER TABLE items DETACH PARTITION low CONCURRENTLY')).rejects.toThrow(
      'timeout',
    );
    await feed.catchUp();

    expect(await database().query('SELECT FROM items')).toEqual([]);
    expect(topics[0]?.gone.since(before, '1')).toBe(true);
  });
});

it('follows the children that inherit from a table, and says when a new one has no trigger', async () => {
  const { app, feed, topics, commit, newsOf } = await watching(
    LISTED,
    'CREATE TABLE old (note text) INHERITS (items)',
  );
  expect(await newsOf('INSERT INTO old (id) VALUES (3)')).toEqual(['3']);
  expect(feed.table('"public"."old"')?.id).toBe('"public"."items"');

  await commit('CREATE TABLE older () INHERITS (old)');
  expect(topics[0]?.isReported).toBe(false);
  const [finding] = await aboutTriggers(app.get(Doctor));
  expect(finding?.message).toBe('The trigger on older is missing.');

  await commit(finding!.sql!);
  expect(await newsOf('INSERT INTO older (id) VALUES (4)')).toEqual(['4']);
});
