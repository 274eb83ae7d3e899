import pg from 'pg';
import { CHANGE_LOG_SQL } from '../freshness/sql/change-log-sql.js';
import { DESCRIBE_SQL } from '../freshness/sql/describe-sql.js';
import { GRANTS_SQL } from '../freshness/sql/grants-sql.js';
import { ALL_TABLES, INSTALLS_SQL } from '../freshness/sql/installs-sql.js';
import { POLL_SQL } from '../freshness/sql/poll-sql.js';
import { SECRET_SQL } from '../freshness/sql/secret-sql.js';
import { TRIGGER_SQL } from '../freshness/sql/trigger-sql.js';
import { VERSIONS_SQL } from '../freshness/sql/versions-sql.js';
import { type TableName, tableSql, type Watch } from '../freshness/watch.js';
import { SWITCHES_TABLE_SQL } from '../stores/switches-table-sql.js';
import { WARMUP_TABLES_SQL } from '../stores/warmup-tables-sql.js';
import type { Entity } from '../tables/watched-table.js';

/** The triggers that one migration or script asks for. */
export interface Install {
  /** The name under which it is undone. */
  readonly installer: string;
  readonly caches: readonly { readonly cache: string; readonly watches: readonly Watch[] }[];
  /** Tables that no cache names, for cached methods. */
  readonly tables: readonly TableName[];
  /** Given, it asks for every table that the role owns, but for these. */
  readonly allExcept?: readonly TableName[];
}

export interface InstallOptions {
  /**
   * Keeps what these caches watched before, for a release that is still running.
   * The next install without it forgets that.
   */
  keepReplaced?: boolean;
  /** The names of caches that you have removed or renamed. What they watched is forgotten. */
  retired?: readonly string[];
  /** With `'all'`, the entities or tables that are to have no trigger. */
  except?: readonly Entity[];
}

/** All but the triggers. The lock makes installs that run at once take turns. */
export const SCHEMA_SQL = `SELECT pg_advisory_xact_lock(hashtext('preheat.install'));
CREATE SCHEMA IF NOT EXISTS preheat;
${CHANGE_LOG_SQL}${SECRET_SQL}${POLL_SQL}${VERSIONS_SQL}${DESCRIBE_SQL}${WARMUP_TABLES_SQL}${SWITCHES_TABLE_SQL}${GRANTS_SQL}${TRIGGER_SQL}${INSTALLS_SQL}`;

/**
 * Runs after `SCHEMA_SQL`. A table, a column or an enum's value that does not exist is an error if `isStrict`.
 * Otherwise it is left out, and named in a row's `problem`.
 */
export function triggersSql(install: Install, options: InstallOptions & { isStrict: boolean }): string {
  const { installer, caches, tables, allExcept } = install;
  const wanted = [
    { installer },
    ...tables.map((table) => ({ table_name: tableSql(table) })),
    ...caches.flatMap(({ cache, watches }) =>
      watches.map(({ name, table, by, columns, ignored, visible }) => ({
        cache,
        table_name: tableSql(table),
        watch: { name, by, columns, ignored, visible },
      })),
    ),
  ];
  const list = `[\n${wanted.map((one) => `  ${JSON.stringify(one)}`).join(',\n')}\n]`;
  const names = [...caches.map(({ cache }) => cache), ...(allExcept ? [ALL_TABLES] : [])];
  const replacing = [...(options.keepReplaced ? [] : names), ...(options.retired ?? [])];
  const all = allExcept
    ? ` || preheat.all_tables(${textArray(allExcept.map(tableSql))}, ${options.isStrict})`
    : '';
  return `
SELECT preheat.install(${pg.escapeLiteral(list)}::jsonb${all}, ${textArray(replacing)}, NULL, ${options.isStrict}) AS problem;
`;
}

const textArray = (texts: readonly string[]) => `ARRAY[${texts.map(pg.escapeLiteral).join(', ')}]::text[]`;

export function uninstallSql(installer: string): string {
  return `-- Drops the triggers that nothing else has installed, and the schema if nothing else needs it.
DO $preheat$ BEGIN
  IF to_regnamespace('preheat') IS NULL THEN RETURN; END IF;
  PERFORM preheat.install('[]', '{}', ${pg.escapeLiteral(installer)}, false);
  IF NOT EXISTS (SELECT FROM preheat.installed()) THEN DROP SCHEMA preheat CASCADE; END IF;
END $preheat$;
`;
}
