import { setTimeout as sleep } from 'node:timers/promises';
import type { DataSource, QueryRunner } from 'typeorm';

/** By name: what follows ON in CREATE INDEX, such as `products (sku) WHERE sku IS NOT NULL`. */
type Indexes = Readonly<Record<string, string>>;

const CHECK_PERIOD = 250;

/**
 * A plain CREATE INDEX blocks writes while it reads the table, and the concurrent kind cannot run in a
 * migration's transaction. So an index on a table that has rows is noted here, and built after the commit.
 */
export async function addIndexes(runner: QueryRunner, indexes: Indexes): Promise<void> {
  await runner.query(`CREATE TABLE IF NOT EXISTS pending_indexes (
    name text PRIMARY KEY, definition text NOT NULL, claimed_at timestamptz NOT NULL DEFAULT '-infinity');
    ALTER TABLE pending_indexes ADD IF NOT EXISTS replaces text`);
  for (const [name, definition] of Object.entries(indexes)) {
    const rows = (await runner.query(`SELECT FROM ${definition.split(' ')[0]} LIMIT 1`)) as unknown[];
    if (rows.length === 0) await runner.query(`CREATE INDEX IF NOT EXISTS ${name} ON ${definition}`);
    else await runner.query('INSERT INTO pending_indexes VALUES ($1, $2)', [name, definition]);
  }
}

/** `from` is dropped once `to` is in use, so that reads always have one of the two. */
export async function replaceIndex(runner: QueryRunner, from: string, to: string, definition: string) {
  await addIndexes(runner, { [to]: definition });
  const noted = await runner.query(
    'UPDATE pending_indexes SET replaces = $1 WHERE name = $2',
    [from, to],
    true,
  );
  if (noted.affected === 0) await runner.query(`DROP INDEX IF EXISTS ${from}`);
}

export async function dropIndexes(runner: QueryRunner, indexes: Indexes): Promise<void> {
  const names = Object.keys(indexes);
  await runner.query(`DROP INDEX IF EXISTS ${names.join(', ')}`);
  if (await runner.hasTable('pending_indexes'))
    await runner.query('DELETE FROM pending_indexes WHERE name = ANY($1)', [names]);
}

/**
 * One instance builds at a time, and the others wait. It holds no lock that they could wait on, since a
 * concurrent build waits for every open statement. A claim lapses once Postgres shows no build behind it.
 */
const CLAIM_NEXT = `
  WITH claimed AS (
    UPDATE pending_indexes SET claimed_at = now()
    WHERE name = (SELECT min(name) FROM pending_indexes) AND claimed_at < now() - interval '5 seconds'
      AND NOT EXISTS (SELECT FROM pg_stat_progress_create_index
        WHERE datname = current_database() AND relid = split_part(definition, ' ', 1)::regclass)
    RETURNING name, definition, replaces
  )
  SELECT name, claimed.definition, claimed.replaces,
    (SELECT NOT indisvalid FROM pg_index WHERE indexrelid = to_regclass(name)) AS "isHalfBuilt"
  FROM pending_indexes LEFT JOIN claimed USING (name) ORDER BY name LIMIT 1`;

/** Resolves once every index that `addIndexes` noted is in use. An interrupted build is begun again. */
export async function buildPendingIndexes(dataSource: DataSource): Promise<void> {
  type Next = {
    name: string;
    definition: string | null;
    replaces: string | null;
    isHalfBuilt: boolean | null;
  };
  const run = <Row>(sql: string, parameters?: string[]) =>
    dataSource.transaction('READ COMMITTED', (manager) => manager.query<Row[]>(sql, parameters));

  if ((await run(`SELECT WHERE to_regclass('pending_indexes') IS NULL`)).length > 0) return;
  for (;;) {
    const [next] = await run<Next>(CLAIM_NEXT);
    if (!next) return;
    if (next.definition === null) {
      await sleep(CHECK_PERIOD);
      continue;
    }
    if (next.isHalfBuilt) await dataSource.query(`DROP INDEX CONCURRENTLY ${next.name}`);
    await dataSource.query(`CREATE INDEX CONCURRENTLY IF NOT EXISTS ${next.name} ON ${next.definition}`);
    if (next.replaces) await dataSource.query(`DROP INDEX CONCURRENTLY IF EXISTS ${next.replaces}`);
    await run('DELETE FROM pending_indexes WHERE name = $1', [next.name]);
  }
}
