import { Json } from 'nestjs-preheat';

/** A record's answer, serialized by Postgres. */
export interface JsonRow {
  id: string;
  json: string;
}

export const jsonById = (rows: readonly JsonRow[]) =>
  new Map(rows.map(({ id, json }) => [id, new Json(json)]));
