import { setTimeout as sleep } from 'node:timers/promises';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';

/** By name: what follows ON in CREATE INDEX, such as `products (sku) WHERE sku IS NOT NULL`. */
type Indexes = Readonly<Record<string, string>>;

const CHECK_PERIOD = 250;
const LOCK_NOT_AVAILABLE = '55P03';

const tableOf = (definition: string) => definition.split(' ')[0];

async function isPrimaryKey(
  runner: { query(sql: string, values: unknown[]): Promise<unknown> },
  index: string | null,
) {
  const sql = 'SELECT FROM pg_index WHERE indexrelid = to_regclass($1) AND indisprimary';
  return ((await runner.query(sql, [index])) as unknown[]).length > 0;
}

const swapKeySql = (from: string, to: string, definition: string) =>
  `ALTER TABLE ${tableOf(definition)} DROP CONSTRAINT ${from}, ADD PRIMARY KEY USING INDEX ${to}`;

/**
 * A plain CREATE INDEX blocks writes while it reads the table, and the concurrent kind cannot run in a
 * migration's transaction. So an index on a table that has rows is noted here, and built after the commit.
 */
export async function addIndexes(runner: QueryRunner, indexes: Indexes, kind = 'INDEX'): Promise<void> {
  await runner.query(`CREATE TABLE IF NOT EXISTS pending_indexes (
    name text PRIMARY KEY, definition text NOT NULL, claimed_at timestamptz NOT NULL DEFAULT '-infinity');
    ALTER TABLE pending_indexes ADD IF NOT EXISTS replaces text`);
  for (const [name, definition] of Object.entries(indexes)) {
    const rows = (await runner.query(`SELECT FROM ${tableOf(definition)} LIMIT 1`)) as unknown[];
    if (rows.length === 0) await runner.query(`CREATE ${kind} IF NOT EXISTS ${name} ON ${definition}`);
    else await runner.query('INSERT INTO pending_indexes VALUES ($1, $2)', [name, definition]);
  }
}

/** `from` is dropped once `to` is in use, so that reads always have one of the two. It may be a primary key. */
export async function replaceIndex(runner: QueryRunner, from: string, to: string, definition: string) {
  const isKey = await isPrimaryKey(runner, from);
  await addIndexes(runner, { [to]: definition }, isKey ? 'UNIQUE INDEX' : 'INDEX');
  const noted = await runner.query(
    'UPDATE pending_indexes SET replaces = $1 WHERE name = $2',
    [from, to],
    true,
  );
  if (noted.affected === 0)
    await runner.query(isKey ? swapKeySql(from, to, definition) : `DROP INDEX IF EXISTS ${from}`);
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
    const { name, definition, replaces } = next;
    const isKey = await isPrimaryKey(dataSource, replaces);
    await dataSource.query(
      `CREATE ${isKey ? 'UNIQUE' : ''} INDEX CONCURRENTLY IF NOT EXISTS ${name} ON ${definition}`,
    );
    if (replaces && !isKey) await dataSource.query(`DROP INDEX CONCURRENTLY IF EXISTS ${replaces}`);
    if (replaces && isKey) await swapKey(dataSource, replaces, name, definition);
    await run('DELETE FROM pending_indexes WHERE name = $1', [name]);
  }
}

/** The swap takes an instant. But all others queue behind a wait for its lock, so it waits briefly and tries again. */
async function swapKey(dataSource: DataSource, from: string, to: string, definition: string): Promise<void> {
  const swap = async (manager: EntityManager) => {
    await manager.query(`SET LOCAL lock_timeout = '50ms'; LOCK TABLE ${tableOf(definition)}`);
    // Its claim may have lapsed meanwhile, and another instance may have done it.
    if (await isPrimaryKey(manager, from)) await manager.query(swapKeySql(from, to, definition));
  };
  for (;;) {
    try {
      return await dataSource.transaction('READ COMMITTED', swap);
    } catch (error) {
      if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE) throw error;
      await sleep(CHECK_PERIOD);
    }
  }
}
