import pg from 'pg';
import { CHANGE_LOG_SQL } from '../freshness/change-log-sql.js';
import { createTrigger } from '../freshness/trigger-sql.js';
import type { Watch } from '../freshness/watch.js';
import { WARMUP_TABLES_SQL } from '../stores/warmup-tables-sql.js';

/** The triggers that one migration or script gives to one cache. */
export interface Install {
  readonly cache: string;
  readonly watches: readonly Watch[];
}

export interface InstallOptions {
  /**
   * Leaves in place the triggers that these caches had before, for a release that is still running.
   * The next install without it drops them. Do that before a column that they watch is dropped or renamed.
   */
  keepReplaced?: boolean;
}

const INSTALLS_SQL = `
-- Who needs which trigger, so that undoing one migration spares what another relies on.
CREATE TABLE IF NOT EXISTS preheat.installs (installer text NOT NULL, cache text, trigger text);
ALTER TABLE preheat.installs REPLICA IDENTITY FULL;

CREATE OR REPLACE FUNCTION preheat.drop_unused_triggers() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  unused regprocedure;
BEGIN
  FOR unused IN
    SELECT oid FROM pg_proc
    WHERE pronamespace = 'preheat'::regnamespace AND prorettype = 'trigger'::regtype
      AND NOT EXISTS (SELECT FROM preheat.installs WHERE trigger = proname)
  LOOP
    EXECUTE format('DROP FUNCTION %s CASCADE', unused);
  END LOOP;
END $$;
`;

const literal = (text: string | null) => (text === null ? 'NULL' : pg.escapeLiteral(text));
const array = (texts: readonly string[]) => `ARRAY[${texts.map(literal).join(', ')}]::text[]`;

export function installSql(installer: string, installs: readonly Install[], options: InstallOptions): string {
  const triggers = new Map(installs.flatMap(({ watches }) => watches.map((watch) => [watch.name, watch])));
  // The row with no trigger stands for the schema itself.
  const rows = [
    [installer, null, null],
    ...installs.flatMap(({ cache, watches }) => watches.map(({ name }) => [installer, cache, name])),
  ];
  const forgetReplaced = `
DELETE FROM preheat.installs
WHERE cache = ANY (${array(installs.map(({ cache }) => cache))})
  AND trigger <> ALL (${array([...triggers.keys()])});`;

  return [
    'CREATE SCHEMA IF NOT EXISTS preheat;\n',
    CHANGE_LOG_SQL,
    WARMUP_TABLES_SQL,
    INSTALLS_SQL,
    ...[...triggers.values()].map(createTrigger),
    options.keepReplaced ? '' : forgetReplaced,
    `
INSERT INTO preheat.installs
VALUES ${rows.map((row) => `(${row.map(literal).join(', ')})`).join(',\n  ')}
EXCEPT SELECT * FROM preheat.installs;
SELECT preheat.drop_unused_triggers();
`,
  ].join('');
}

export function uninstallSql(installer: string): string {
  return `-- Drops the triggers that nothing else has installed, and the schema if nothing else needs it.
DO $preheat$ BEGIN
  IF to_regclass('preheat.installs') IS NULL THEN RETURN; END IF;
  DELETE FROM preheat.installs WHERE installer = ${literal(installer)};
  PERFORM preheat.drop_unused_triggers();
  IF NOT EXISTS (SELECT FROM preheat.installs) THEN DROP SCHEMA preheat CASCADE; END IF;
END $preheat$;
`;
}
