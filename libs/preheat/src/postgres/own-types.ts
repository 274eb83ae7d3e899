import pg from 'pg';

const { BOOL, INT2, INT4, OID, FLOAT4, FLOAT8, JSON: JSON_TEXT, JSONB } = pg.types.builtins;

const PARSERS = new Map<number, (text: string) => unknown>([
  [BOOL, (text) => text === 't'],
  ...[INT2, INT4, OID, FLOAT4, FLOAT8].map((type) => [type, Number] as const),
  ...[JSON_TEXT, JSONB].map((type) => [type, JSON.parse] as const),
]);

/**
 * The type parsers of the library's own queries, since the application may have replaced any of pg's.
 * Booleans, small numbers and JSON are parsed, and all else stays text. So select an array as JSON.
 */
export const OWN_TYPES: pg.CustomTypesConfig = {
  getTypeParser: (type: number) => PARSERS.get(type) ?? String,
};

/** For a statement of the application's that we run ourselves, and whose rows are kept as Postgres spells them. */
export const AS_TEXT: pg.CustomTypesConfig = { getTypeParser: () => String };

/** A statement of the library's own, for any `query` that takes pg's config. */
export const ownQuery = (text: string): pg.QueryConfig => ({ text, types: OWN_TYPES });
