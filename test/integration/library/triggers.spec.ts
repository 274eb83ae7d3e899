import { describe, expect, it } from '@jest/globals';
import { preheatSql } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { Item } from './entities.js';
import { cacheOf } from './own-app.js';
import { BY_MAKER, Label, LISTED, watchedTables } from './watching.js';

const { database, session, watching } = watchedTables();

const BY_TWO = { entity: Item, by: ['makerId', 'price'] };
const ITEMS = '"public"."items"';

describe('a watch hears of', () => {
  it('old and new keys, as gone where a row was deleted, hidden or given another key', async () => {
    const { newsOf } = await watching([LISTED, BY_MAKER]);

    expect(await newsOf('INSERT INTO items (id, listed) VALUES (3, false)')).toEqual(['3']);
    expect(await newsOf('UPDATE items SET price = 12 WHERE id = 1')).toEqual(['1']);
    expect(await newsOf('UPDATE items SET views = 1, price = price')).toEqual([]);
    expect(await newsOf('UPDATE items SET listed = false WHERE id = 1')).toEqual(['1 gone']);
    expect(await newsOf('UPDATE items SET id = 4 WHERE id = 2')).toEqual(['2 gone', '4']);
    expect(await newsOf('DELETE FROM items WHERE id = 4')).toEqual(['4 gone']);
  });

  it('its own columns alone, and of rows whose key is null', async () => {
    const { newsOf } = await watching([{ entity: Item, by: 'makerId', columns: ['id', 'notes'] }, BY_MAKER]);

    expect(await newsOf('INSERT INTO items VALUES (3)')).toEqual(['']);
    expect(await newsOf('UPDATE items SET "makerId" = 7 WHERE id = 1')).toEqual([' gone', '7']);
    expect(await newsOf('UPDATE items SET price = 12')).toEqual([]);
    expect(await newsOf(`UPDATE items SET notes = '{}' WHERE id = 1`)).toEqual(['7']);
    expect(await newsOf('UPDATE items SET id = 5 WHERE id = 1')).toEqual(['7']);
    expect(await newsOf('DELETE FROM items WHERE id = 3')).toEqual([' gone']);
  });

  it('any text as it was written', async () => {
    const { newsOf } = await watching(Label);
    const texts = ['', 'NULL', "'", "''", "E'x'", 'a,b', '\\', "\\'", "a'\\\\,'b", 'two\nlines', '%s', '茶'];

    const rows = texts.map((text) => `($text$${text}$text$)`).join(', ');

    expect(await newsOf(`INSERT INTO labels VALUES ${rows}`)).toEqual(texts);
  });

  it('a citext key in any case', async () => {
    const { commit, topics } = await watching(
      Label,
      'CREATE EXTENSION citext; ALTER TABLE labels ALTER id TYPE citext',
    );

    const before = await commit(`INSERT INTO labels VALUES ('Ann@Example.com')`);

    const keys = ['ann@example.com', 'ANN@EXAMPLE.COM', 'bob@example.com'];
    expect(keys.map((key) => topics[0]?.changed.since(before, key))).toEqual([true, true, false]);
  });

  it('every key, under a collation that calls different texts equal', async () => {
    const { newsOf } = await watching(
      Label,
      `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
       ALTER TABLE labels ALTER id TYPE text COLLATE caseless`,
    );

    expect(await newsOf(`INSERT INTO labels VALUES ('SALE')`)).toEqual(['every key']);
  });
});

it('logs the numbers of rows and the keys of watches, and the content of no other column', async () => {
  const { commit } = await watching(
    [{ entity: Item, by: 'makerId', columns: ['notes', 'price'], visible: { views: 424_242 } }],
    'ALTER TABLE items ADD UNIQUE ("makerId") INCLUDE (price), ADD token text UNIQUE, ADD pin int UNIQUE',
  );

  await commit(`UPDATE items SET notes = '"secret"', price = 424242, views = 424242, "makerId" = 777,
    token = 'secret', pin = 424242 WHERE id = 1`);

  const [{ key } = {}] = await database().query('SELECT key FROM preheat.changes');
  expect(key).toContain("'777'");
  expect(key).not.toMatch(/secret|424242/);
});

it('tells rows apart by keys of which it logs only a digest', async () => {
  const [id, other] = ['0b7c0b52-6d3e-4a43-9c0e-3f6a1d2e4c55', '1b7c0b52-6d3e-4a43-9c0e-3f6a1d2e4c55'];
  const { feed, commit } = await watching(
    LISTED,
    `CREATE EXTENSION citext;
     CREATE TABLE resets (id uuid PRIMARY KEY, token text UNIQUE, email citext UNIQUE, pin int UNIQUE); ${preheatSql(['resets']).up}`,
  );
  const table = feed.table('"public"."resets"')!;
  const dependencies = Object.entries({
    id: [id.toUpperCase(), other],
    token: ["it's 茶", "IT'S 茶"],
    email: ['ANN@mail.example', 'bob@mail.example'],
    pin: ['04242', 4243],
  }).flatMap(([column, values]) =>
    values.map((value) => ({ topic: table.id, column, values: [table.toKey(column, value)!] })),
  );
  for (const dependency of dependencies) feed.changedSince(feed.stamp, dependency);

  const before = await commit(`INSERT INTO resets VALUES ('${id}', 'it''s 茶', 'Ann@MAIL.example', 4242)`);

  const changed = dependencies.map((dependency) => feed.changedSince(before, dependency));
  expect(changed).toEqual([true, false, true, false, true, false, true, false]);
  expect(table.toKey('email', 'İ@mail.example')).toBeUndefined();
  const [{ key } = {}] = await database().query('SELECT key FROM preheat.changes');
  expect(key).not.toMatch(/0b7c0b52|茶|example|'4242'/);
});

describe('a dependency', () => {
  it('changes with any column of the rows that had or have its value', async () => {
    const { feed, commit } = await watching(
      LISTED,
      `INSERT INTO makers VALUES (7, 'a'), (8, 'b'), (9, 'c'); ALTER TABLE items ADD FOREIGN KEY ("makerId") REFERENCES makers;
       UPDATE items SET "makerId" = 7 WHERE id = 1`,
    );
    const ofMakers = ['7', '8', '9'].map((id) => ({ topic: ITEMS, column: 'makerId', values: [id] }));
    const others = [{ topic: ITEMS }, { topic: ITEMS, column: 'price', values: ['0'] }];
    expect([...feed.table(ITEMS)!.columns]).toEqual(['id', 'makerId']);

    let before = await commit('UPDATE items SET price = price');
    expect([...ofMakers, ...others].some((one) => feed.changedSince(before, one))).toBe(false);
    before = await commit('UPDATE items SET views = 1 WHERE id = 1');
    expect([...ofMakers, ...others].map((one) => feed.changedSince(before, one))).toEqual([
      true,
      false,
      false,
      true,
      true,
    ]);
    expect(ofMakers.some((one) => feed.goneSince(before, one))).toBe(false);
    before = await commit('UPDATE items SET "makerId" = 8 WHERE id = 1');
    expect(ofMakers.map((one) => feed.changedSince(before, one))).toEqual([true, true, false]);
    expect(ofMakers.map((one) => feed.goneSince(before, one))).toEqual([true, false, false]);
  });

  it('counts as changed until its table has a trigger, which may come later', async () => {
    const { feed, commit } = await watching(LISTED);
    const table = '"public"."makers"';
    const { schemaVersion } = feed;
    expect([feed.table(table), feed.changedSince(feed.stamp, { topic: table })]).toEqual([undefined, true]);

    const before = await commit(preheatSql(['makers']).up);

    expect([before, feed.stamp].map((stamp) => feed.changedSince(stamp, { topic: table }))).toEqual([
      true,
      false,
    ]);
    expect(feed.schemaVersion).toBeGreaterThan(schemaVersion);
    const keys = [7, '007', 7n, 7.5, '7 ', null].map((value) => feed.table(table)?.toKey('id', value));
    expect(keys).toEqual(['7', '7', '7', undefined, undefined, undefined]);
  });
});

/** For each name that a trigger spells out, Postgres's own functions, operators and types get a twin that fails. */
const DECOYS = `
  DO $$
  DECLARE
    source text := (SELECT string_agg(prosrc, ' ') FROM pg_proc WHERE proname LIKE 'preheat\\_%');
    words text[] := regexp_split_to_array(lower(source), '\\W+');
    fails text := $body$ RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE ''A decoy ran.''; END' $body$;
    twin record;
  BEGIN
    FOR twin IN SELECT proname, replace(oidvectortypes(proargtypes), '"any"', 'text, text') AS types
      FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND proname = ANY (words)
    LOOP
      EXECUTE format('CREATE FUNCTION decoy.%I(%s) %s', twin.proname, twin.types, fails);
    END LOOP;
    FOR twin IN SELECT oid, oprname, oprleft::regtype, oprright::regtype
      FROM pg_operator WHERE oprkind = 'b' AND strpos(source, oprname) > 0
    LOOP
      EXECUTE format('CREATE FUNCTION decoy.operator_%1$s(%3$s, %4$s) %5$s;
        CREATE OPERATOR decoy.%2$s (FUNCTION = decoy.operator_%1$s, LEFTARG = %3$s, RIGHTARG = %4$s)',
        twin.oid, twin.oprname, twin.oprleft, twin.oprright, fails);
    END LOOP;
    FOR twin IN SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typname = ANY (words)
    LOOP
      EXECUTE format('CREATE TYPE decoy.%I AS ENUM ()', twin.typname);
    END LOOP;
  END $$`;

describe('a trigger, which runs with its owner’s rights, takes no name from the writer’s search path', () => {
  const ON_DECOYS = 'SET search_path = decoy, pg_catalog, public';
  const addDecoys = () =>
    database().query(`DROP SCHEMA IF EXISTS decoy CASCADE; CREATE SCHEMA decoy; ${DECOYS}`);

  it('in any of its branches', async () => {
    const { newsOf, writer } = await watching([LISTED, BY_MAKER, BY_TWO]);
    await addDecoys();
    await writer.query(ON_DECOYS);
    await expect(writer.query('SELECT 1 = 1')).rejects.toThrow('A decoy ran.');

    expect(await newsOf('UPDATE items SET price = price; UPDATE items SET price = 12')).toEqual(['1', '2']);
    expect(await newsOf('DELETE FROM items')).toEqual(['1 gone', '2 gone']);
    await database().query('SELECT preheat.log_for(-10)');
    await writer.query('INSERT INTO items VALUES (3)');
  });

  it('nor runs the cast of a key whose type is the application’s own', async () => {
    const { newsOf } = await watching(
      Label,
      `CREATE TYPE season AS ENUM ('summer'); ALTER TABLE labels ALTER id TYPE season USING 'summer';
       CREATE FUNCTION spell(season) RETURNS text LANGUAGE sql AS $$ SELECT 'the cast ran' $$;
       CREATE CAST (season AS text) WITH FUNCTION spell AS IMPLICIT`,
    );

    expect(await newsOf(`INSERT INTO labels VALUES ('summer')`)).toEqual(['summer']);
  });
});

describe('an install', () => {
  it('of the same triggers waits for no writer, and voids nothing', async () => {
    const { up, newsOf } = await watching(LISTED);
    await (await session()).query('BEGIN; UPDATE items SET price = 12');

    expect(await newsOf(`SET lock_timeout = '1s'; ${up}`)).toEqual([]);
  });

  it('of another watch misses no row of a transaction that began before it', async () => {
    const { feed, topics, commit } = await watching(LISTED, 'ALTER TABLE items ADD code text');
    const early = await session();
    await early.query('BEGIN; UPDATE items SET price = 12 WHERE id = 1');
    await commit(preheatSql([cacheOf({ name: 'other', watch: { table: 'items', by: 'code' } })]).up);
    const before = feed.stamp;

    await early.query('COMMIT');
    await feed.catchUp();

    expect(topics[0]?.changed.since(before, '1')).toBe(true);
  });

  it('lets writers pass while it waits for a table, and says why it gives up', async () => {
    const { writer } = await watching(LISTED);
    const [holder, installer] = [await session(), await session()];
    await holder.query(`BEGIN; INSERT INTO makers VALUES (1, 'a')`);
    const { up } = preheatSql(['makers']);

    await expect(installer.query(`SET lock_timeout = '100ms'; ${up}`)).rejects.toThrow(
      'End that transaction',
    );
    const installing = installer.query(`RESET lock_timeout; ${up}`);
    await eventually(
      async () =>
        (await writer.query(`SELECT FROM pg_locks WHERE NOT granted AND relation = 'makers'::regclass`))
          .rowCount,
    );
    await writer.query(`INSERT INTO makers VALUES (2, 'b')`);
    await holder.query('COMMIT');
    await installing;
  });
});
