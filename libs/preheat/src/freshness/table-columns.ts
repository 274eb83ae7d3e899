import pg from 'pg';
import { ownQuery } from '../postgres/own-types.js';
import type { Query } from '../postgres/postgres.js';
import { type TableName, tableSql } from './watch.js';

export interface TableColumn {
  readonly name: string;
  /** As SQL names it. */
  readonly sqlType: string;
  /** The type behind any domains, with no length. */
  readonly baseType: string;
  readonly isEnum: boolean;
  /** `undefined` for a type that cannot be part of a key. */
  readonly keyType: 'smallint' | 'integer' | 'bigint' | 'uuid' | 'text' | undefined;
}

export interface TableColumns {
  readonly primaryKey: readonly string[];
  readonly columns: readonly TableColumn[];
}

/**
 * The row of pg_type that stands behind any domains over the type with this oid. Without the limit, Postgres would
 * expect so many rows that it compiles the query first, which takes up to half a second for each table.
 */
const baseTypeSql = (type: string) => `
    WITH RECURSIVE chain AS (
      SELECT oid, typname, typtype, typbasetype FROM pg_type WHERE oid = ${type}
      UNION ALL
      SELECT base.oid, base.typname, base.typtype, base.typbasetype
      FROM chain JOIN pg_type base ON base.oid = chain.typbasetype
    )
    SELECT * FROM chain WHERE typtype <> 'd' LIMIT 1`;

/**
 * The key type of the type with this oid, behind any domains. Only types whose values are always
 * printed the same way, whatever the session's settings, can identify a changed row.
 */
export const keyTypeSql = (type: string) => `(
    SELECT CASE WHEN typtype = 'e' THEN 'text' WHEN typtype = 'b' THEN CASE typname
      WHEN 'int2' THEN 'smallint' WHEN 'int4' THEN 'integer' WHEN 'int8' THEN 'bigint' WHEN 'uuid' THEN 'uuid'
      WHEN 'text' THEN 'text' WHEN 'varchar' THEN 'text' WHEN 'citext' THEN 'citext' END END
    FROM (${baseTypeSql(type)}) base
  )`;

/** The names of the primary key's columns in the table with this oid, in the key's order. */
export const primaryKeySql = (table: string) => `ARRAY(
    SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY part (number, place)
    JOIN pg_attribute ON attrelid = ${table} AND attnum = number
    WHERE conrelid = ${table} AND contype = 'p' ORDER BY place
  )`;

/** `undefined` if there is no such table. */
export async function describeTable(query: Query, table: TableName): Promise<TableColumns | undefined> {
  const oid = `to_regclass(${pg.escapeLiteral(tableSql(table))})`;
  const rows = await query<TableColumn & Pick<TableColumns, 'primaryKey'>>(
    ownQuery(`SELECT attname AS name, format_type(atttypid, atttypmod) AS "sqlType", to_json(${primaryKeySql(oid)}) AS "primaryKey",
       replace(${keyTypeSql('atttypid')}, 'citext', 'text') AS "keyType",
       format_type(base.oid, NULL) AS "baseType", base.typtype = 'e' AS "isEnum"
     FROM pg_attribute, LATERAL (${baseTypeSql('atttypid')}) base
     WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum`),
  );
  const columns = rows.map((row) => ({ ...row, keyType: row.keyType ?? undefined }));
  return rows[0] && { primaryKey: rows[0].primaryKey, columns };
}
