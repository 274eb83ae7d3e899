import { Cache, type Json, type LoadContext } from 'nestjs-preheat';
import { jsonById, type JsonRow } from './json-rows.js';

/** Gives a `JsonRow` for each id in `$1`. `fields` name the table by `alias`. */
export const recordsSql = (table: string, alias: string, fields: string) => `
  SELECT ${alias}.id, row_to_json(answer)::text AS json
  FROM ${table} ${alias}, LATERAL (SELECT ${fields}) answer
  WHERE ${alias}.id = ANY($1::bigint[])`;

/** These tables are small, and every product's answer needs a row of them. */
export const RECORD_OPTIONS = {
  key: 'id',
  // `recordsSql` reads one table. To check that, the library would load a parser of 16 MB.
  exact: true,
  ttl: '1h',
  warmup: { blocking: 1_000 },
  refresh: { onHit: true },
} as const;

/** Answers that are each made of one row. */
export abstract class RecordCache<Value> extends Cache<string, Value> {
  protected abstract readonly sql: string;

  override async load(ids: readonly string[], { query }: LoadContext<string>): Promise<Map<string, Json>> {
    return jsonById(await query<JsonRow>(this.sql, [ids]));
  }
}
