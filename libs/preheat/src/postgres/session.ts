import { hash } from 'node:crypto';
import pg from 'pg';
import { ownQuery } from './own-types.js';

/** Runs SQL of our own, and gives the rows of each of its statements. */
export type Ask = (sql: string, values?: unknown[]) => Promise<Record<string, unknown>[][]>;

export type SettingValues = Readonly<Record<string, string | null>>;

/** What a statement's rows follow from, besides its text, its parameters and the data. */
export interface Session {
  /** Equal for two sessions that have the same database and `settings`. */
  readonly key: string;
  readonly database: string;
  /** The role, and each of Postgres's settings that can change what a SELECT gives. */
  readonly settings: SettingValues;
  /** Those of the application's own settings, such as `app.tenant`, that were asked for. */
  readonly custom: SettingValues;
  /** Tells one server from another. A standby has `null`. */
  readonly server: string | null;
  /** They come before any other table of their name. */
  readonly hasTemporaryTables: boolean;
}

const SETTINGS =
  `search_path TimeZone DateStyle IntervalStyle timezone_abbreviations extra_float_digits bytea_output
  client_encoding lc_monetary lc_numeric lc_time default_text_search_config row_security standard_conforming_strings
  transform_null_equals array_nulls quote_all_identifiers xmlbinary xmloption gin_fuzzy_search_limit`.split(
    /\s+/,
  );

const valuesSql = (names: readonly string[]) =>
  names.map(pg.escapeLiteral).map((name) => `${name}, pg_catalog.current_setting(${name}, true)`);

const SETTINGS_SQL = ["'role', current_user", ...valuesSql(SETTINGS)].join();

/** One round trip. An application's setting is listed nowhere, so it must be asked for by name. */
export async function readSession(ask: Ask, custom: readonly string[] = []): Promise<Session> {
  const [[row] = []] = await ask(`SELECT pg_catalog.json_build_object(
    'database', pg_catalog.current_database(),
    'settings', pg_catalog.json_build_object(${SETTINGS_SQL}),
    'custom', pg_catalog.json_build_object(${valuesSql(custom).join()}),
    'server', CASE WHEN NOT pg_catalog.pg_is_in_recovery()
      THEN pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time())::numeric(20, 3)::text END,
    'hasTemporaryTables', pg_catalog.pg_my_temp_schema() <> 0 AND EXISTS (
      SELECT FROM pg_catalog.pg_depend WHERE refclassid = 2615 AND refobjid = pg_catalog.pg_my_temp_schema())
  )::text AS session`);
  const session = JSON.parse(String(row?.session)) as Omit<Session, 'key'>;
  return {
    ...session,
    key: hash('sha256', JSON.stringify([session.database, session.settings]), 'base64url'),
  };
}

/** Gives a transaction those of the wanted settings that it lacks. The role goes last, since it may forbid the rest. */
export function assumeSql(wanted: SettingValues, present: SettingValues): string {
  const { role, ...rest } = wanted;
  return Object.entries({ ...rest, role })
    .filter(([name, value]) => value != null && value !== present[name])
    .map((pair) => `SELECT pg_catalog.set_config(${(pair as string[]).map(pg.escapeLiteral).join()}, true);`)
    .join(' ');
}

export const askOn =
  (send: (config: pg.QueryConfig, values?: unknown[]) => Promise<pg.QueryResult | pg.QueryResult[]>): Ask =>
  async (sql, values) =>
    [await send(ownQuery(sql), values)].flat().map(({ rows }) => rows as Record<string, unknown>[]);
