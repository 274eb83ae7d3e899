/** What warm-ups keep in Postgres, so that it outlives instances and Redis. */
export const WARMUP_TABLES_SQL = `
-- The most-read keys of each cache, best first, and all its reads in the same window.
CREATE TABLE IF NOT EXISTS preheat.rankings (
  cache text PRIMARY KEY,
  ranking json NOT NULL,
  saved_at timestamptz NOT NULL DEFAULT now()
);
`;
