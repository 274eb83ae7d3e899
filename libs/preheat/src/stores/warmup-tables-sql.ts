import { addColumnSql } from './add-column-sql.js';

/** What warm-ups keep in Postgres, so that it outlives instances and Redis. */
export const WARMUP_TABLES_SQL = `
-- The most-read keys of each cache of each deployment, best first, and all its reads in the same window.
CREATE TABLE IF NOT EXISTS preheat.rankings (
  cache text PRIMARY KEY,
  ranking json NOT NULL,
  saved_at timestamptz NOT NULL DEFAULT now()
);

-- Big-sale warm-ups. The three counts add up to the position of the next key to warm.
CREATE TABLE IF NOT EXISTS preheat.sales (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  cache text NOT NULL,
  total integer NOT NULL,
  warmed integer NOT NULL DEFAULT 0,
  missing integer NOT NULL DEFAULT 0,
  failed integer NOT NULL DEFAULT 0,
  rate_per_second integer NOT NULL,
  start_at timestamptz NOT NULL,
  keep_until timestamptz NOT NULL,
  leased_until timestamptz NOT NULL DEFAULT '-infinity',
  outcome text CHECK (outcome IN ('done', 'failed', 'cancelled')),
  error text,
  is_draft boolean NOT NULL DEFAULT false,
  is_over boolean NOT NULL DEFAULT false
);
-- A sale with no scope is seen by every deployment on the database.
${addColumnSql('preheat.sales', 'scope', 'text')}
${addColumnSql('preheat.sales', 'label', 'text')}

-- The keys of sales that are not over, in chunks. Each is a JSON array, which Postgres need not parse.
CREATE TABLE IF NOT EXISTS preheat.sale_keys (
  sale bigint REFERENCES preheat.sales ON DELETE CASCADE,
  position integer,
  ids text NOT NULL,
  PRIMARY KEY (sale, position)
);

-- What each instance last said that it holds, by sale.
CREATE TABLE IF NOT EXISTS preheat.sale_holders (
  instance text PRIMARY KEY,
  holdings jsonb NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT now()
);
`;
