import { Json } from 'nestjs-preheat';

/** A record's answer, serialized by Postgres. */
export interface JsonRow {
  id: string;
  json: string;
}

export const jsonById = (rows: readonly JsonRow[]) =>
  new Map(rows.map(({ id, json }) => [id, new Json(json)]));

/** SQL for a time as `Date.toISOString()` formats it. An infinite one is null. */
export const isoTime = (time: string) =>
  `to_char(${time} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
