import pg from 'pg';
import { keySql, tableSql, visibilitySql, type Watch } from './watch.js';

const builtIn = (operator: string) => `OPERATOR(pg_catalog.${operator})`;

/** Past this many rows, a transaction logs "every key" instead: a million keys would stall each reader. */
export const MAX_KEYS_PER_TRANSACTION = 10_000;

/**
 * Row triggers, since statement triggers miss writes to partitions and by logical replication.
 * TRUNCATE needs none: it gives the table a new file, which shows in the fingerprint.
 *
 * A trigger that is in place gets just its function replaced, which does not lock the table.
 */
export function createTrigger(watch: Watch): string {
  const trigger = watch.name;
  const table = tableSql(watch.table);
  const columns = [...watch.by, ...Object.keys(watch.visible)].map(pg.escapeLiteral);
  return `
CREATE OR REPLACE FUNCTION preheat.${trigger}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER AS $preheat$${functionBody(watch)}$preheat$;
REVOKE ALL ON FUNCTION preheat.${trigger}() FROM PUBLIC;

DO $preheat$ BEGIN
  -- A type of your own may have a cast that looks names up on the search path.
  IF EXISTS (
    SELECT FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = ${pg.escapeLiteral(table)}::regclass AND attname IN (${columns.join(', ')})
      AND typnamespace <> 'pg_catalog'::regnamespace
  ) THEN
    ALTER FUNCTION preheat.${trigger}() SET search_path = pg_catalog, pg_temp;
  END IF;

  IF preheat.fingerprints(ARRAY['${trigger}'], ARRAY[${pg.escapeLiteral(table)}]) = '{}' THEN
    DROP TRIGGER IF EXISTS ${trigger} ON ${table};
    CREATE TRIGGER ${trigger} AFTER INSERT OR UPDATE OR DELETE ON ${table}
      FOR EACH ROW EXECUTE FUNCTION preheat.${trigger}();
    ALTER TABLE ${table} ENABLE ALWAYS TRIGGER ${trigger};
  END IF;
END $preheat$;
`;
}

/**
 * Every writer pays for this, so it is shaped by what a single-row write costs:
 * - Postgres sets up each expression anew in each transaction, so the usual path meets few of them.
 * - A `SET search_path` clause would double the cost of a call. The function runs with its owner's rights
 *   on the writer's path, so EVERY function, operator and type in it must name its schema.
 * - A `WHEN` clause is parsed for each statement, which costs more than the call that it saves.
 */
function functionBody(watch: Watch): string {
  const trigger = watch.name;
  const equals = builtIn('=');
  const is = (operation: string) => `TG_OP ${equals} '${operation}'`;
  const keyOf = (row: string) => `coalesce(${keySql(watch.by, row)}, '')`;
  const log = (key: string, gone: string) =>
    `INSERT INTO preheat.changes (topic, key, gone) VALUES ('${trigger}', ${key}, ${gone});`;

  // The column's own collation might call two spellings equal.
  const hasSameKey = `${keyOf('OLD')} ${equals} ${keyOf('NEW')} COLLATE pg_catalog."C"`;
  const stays = [
    is('UPDATE'),
    hasSameKey,
    ...visibilitySql(watch).map((test) => `NEW.${test.replace('" = ', `" ${equals} `)}`),
  ];
  const hidesNothing = `${is('INSERT')} OR ${stays.join(' AND ')}`;

  const rows = transactionCounter(`${trigger}_rows`);
  const everyKey = transactionCounter(`${trigger}_every_key`);
  return `
DECLARE
  -- 1 for a change and 2 for a row that is gone. "Every key" is logged once for each rise.
  gravity integer;
BEGIN
  IF ${is('UPDATE')} THEN
    ${returnIfUnchanged(watch)}
  END IF;

  IF ${rows.set(`${rows.value} ${builtIn('+')} 1`)} ${builtIn('>')} ${MAX_KEYS_PER_TRANSACTION} THEN
    gravity := CASE WHEN ${hidesNothing} THEN 1 ELSE 2 END;
    IF gravity ${builtIn('>')} ${everyKey.value} THEN
      ${log('NULL', `gravity ${equals} 2`)}
      PERFORM ${everyKey.set('gravity')};
    END IF;
  ELSIF ${hidesNothing} THEN
    ${log(keyOf('NEW'), 'false')}
  ELSE
    ${log(keyOf('OLD'), 'true')}
    IF ${is('UPDATE')} AND NOT ${hasSameKey} THEN
      ${log(keyOf('NEW'), 'false')}
    END IF;
  END IF;
  RETURN NULL;
END `;
}

/** A number that is 0 when a transaction begins, and is rolled back with a savepoint. `set` gives the new value. */
function transactionCounter(name: string) {
  return {
    value: `pg_catalog.concat('0', pg_catalog.current_setting('preheat.${name}', true))::bigint`,
    set: (value: string) =>
      `pg_catalog.set_config('preheat.${name}', (${value})::pg_catalog.text, true)::bigint`,
  };
}

/** `*=` compares bytes, so it also works for types with no equality, such as json. */
function returnIfUnchanged({ columns, ignored }: Watch): string {
  const row = (name: string) =>
    columns
      ? `ROW(${columns.map((column) => `${name}.${pg.escapeIdentifier(column)}`).join(', ')})::pg_catalog.record`
      : name;
  return [
    ...ignored.map(pg.escapeIdentifier).map((column) => `NEW.${column} := OLD.${column};`),
    `IF ${row('OLD')} ${builtIn('*=')} ${row('NEW')} THEN RETURN NULL; END IF;`,
  ].join('\n    ');
}
