import { describe, expect, it } from '@jest/globals';
import { EntitySchema } from 'typeorm';
import { type CacheOptions, preheatSql } from 'nestjs-preheat';
import { Item, Maker, Part } from './entities.js';
import { cleanUpLater } from './fleet.js';
import { cacheOf, ownApps } from './own-app.js';

const { database, tablesOf } = ownApps();

const Label = new EntitySchema({ name: 'labels', columns: { id: { type: 'text', primary: true } } });
const LISTED = { entity: Item, ignore: ['views'], visible: { listed: true } };
const BY_MAKER = { entity: Item, by: 'makerId', columns: ['price'] };
const BY_TWO = { entity: Item, by: ['makerId', 'price'] };

/** Items 1 and 2, then `sql`, then the trigger of one watch. */
async function watching(watch: NonNullable<CacheOptions['joins']>, sql = '') {
  const dataSource = await tablesOf({ entities: [Item, Maker, Part, Label] });
  await database().query(`INSERT INTO items (id) VALUES (1), (2); ${sql}`);
  const { up } = preheatSql(dataSource, [cacheOf({ key: 'integer', joins: watch })]);
  await database().query(up);
  const writer = await session();

  /** What one transaction logs, in order. */
  const logOf = async (statements: string) => {
    await database().query('TRUNCATE preheat.changes');
    await writer.query(statements);
    const rows = await database().query('SELECT key, gone FROM preheat.changes ORDER BY ctid');
    return rows.map(({ key, gone }) => `${key ?? 'every key'}${gone ? ' gone' : ''}`);
  };
  return { up, writer, logOf };
}

async function session() {
  const client = await database().connect();
  cleanUpLater(() => client.end());
  return client;
}

const addItems = (count: number) => `INSERT INTO items (id) SELECT generate_series(101, ${100 + count})`;

describe('a trigger logs', () => {
  it('old and new keys, as gone where a row was deleted, hidden or given another key', async () => {
    const { logOf } = await watching(LISTED);

    expect(await logOf('INSERT INTO items (id, listed) VALUES (3, false)')).toEqual(['3']);
    expect(await logOf('UPDATE items SET price = 12 WHERE id = 1')).toEqual(['1']);
    expect(await logOf('UPDATE items SET views = 1, price = price')).toEqual([]);
    expect(await logOf('UPDATE items SET listed = false WHERE id = 1')).toEqual(['1 gone']);
    expect(await logOf('UPDATE items SET id = 4 WHERE id = 2')).toEqual(['2 gone', '4']);
    expect(await logOf('DELETE FROM items WHERE id = 4')).toEqual(['4 gone']);
  });

  it('a row whose key and watched columns are all null', async () => {
    const { logOf } = await watching({ entity: Item, by: 'makerId', columns: ['notes'] });

    expect(await logOf('INSERT INTO items VALUES (3)')).toEqual(['']);
    expect(await logOf('UPDATE items SET "makerId" = 7 WHERE id = 1')).toEqual([' gone', '7']);
    expect(await logOf('DELETE FROM items WHERE id = 3')).toEqual([' gone']);
  });

  it('both spellings of a key that its collation calls equal', async () => {
    const { logOf } = await watching(
      Label,
      `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
       ALTER TABLE labels ALTER id TYPE text COLLATE caseless; INSERT INTO labels VALUES ('sale')`,
    );

    expect(await logOf(`UPDATE labels SET id = 'SALE'`)).toEqual(['sale gone', 'SALE']);
  });

  it('10,000 keys, then every key once and as gone once, and starts again in the next transaction', async () => {
    const { logOf } = await watching(LISTED);

    const log = await logOf(
      `${addItems(10_002)}; DELETE FROM items WHERE id < 3; INSERT INTO items VALUES (3)`,
    );

    expect(log.slice(9_999)).toEqual(['10100', 'every key', 'every key gone']);
    expect(await logOf('DELETE FROM items WHERE id = 3')).toEqual(['3 gone']);
  });

  it('every key again when a savepoint has taken the first such row back', async () => {
    const { logOf } = await watching(LISTED);

    const log = await logOf(`BEGIN; ${addItems(10_000)};
      SAVEPOINT attempt; DELETE FROM items WHERE id = 1; ROLLBACK TO attempt;
      UPDATE items SET price = 12 WHERE id = 2; COMMIT`);

    expect(log.slice(10_000)).toEqual(['every key']);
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
    const { logOf, writer } = await watching([LISTED, BY_MAKER, BY_TWO]);
    await addDecoys();
    await writer.query(ON_DECOYS);
    await expect(writer.query('SELECT 1 = 1')).rejects.toThrow('A decoy ran.');

    const log = await logOf(`UPDATE items SET price = 12; UPDATE items SET "makerId" = 7, listed = false;
      ${addItems(10_000)}; DELETE FROM items`);

    expect(log.filter((entry) => entry === 'every key gone')).toHaveLength(3);
  });

  it('through the cast of a key whose type is the application’s own', async () => {
    const { logOf, writer } = await watching(
      Label,
      `CREATE TYPE season AS ENUM ('summer'); ALTER TABLE labels ALTER id TYPE season USING 'summer';
       CREATE FUNCTION spell(season) RETURNS text LANGUAGE sql AS $$ SELECT concat('', 'summer') $$;
       CREATE CAST (season AS text) WITH FUNCTION spell`,
    );
    await addDecoys();
    await writer.query(ON_DECOYS);

    expect(await logOf(`INSERT INTO labels VALUES ('summer')`)).toEqual(['summer']);
  });
});

it('installs the same triggers again without waiting for a writer', async () => {
  const { up, writer } = await watching(LISTED);
  await writer.query('BEGIN; UPDATE items SET price = 12');

  await expect((await session()).query(`SET lock_timeout = '1s'; ${up}`)).resolves.toBeDefined();
});

it('serves open sessions after a key has changed its type, once it is installed again', async () => {
  const { up, logOf } = await watching(LISTED);
  await logOf('UPDATE items SET price = 11');

  await database().query(`ALTER TABLE items ALTER id TYPE bigint; ${up}`);

  expect(await logOf('UPDATE items SET price = 12 WHERE id = 1')).toEqual(['1']);
});
