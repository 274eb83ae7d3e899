import { join } from 'node:path';
import { query } from '../support/database.js';
import {
  type PostgresServer,
  runPostgresTool,
  type TestDatabase,
  unprivilegedFolder,
} from '../support/index.js';

const nameOf = ({ url }: TestDatabase) => new URL(url).pathname.slice(1);

/** Dumps a database as it is now, and restores that into a new one on `server`. */
export async function dumpOf(database: TestDatabase, server: PostgresServer): Promise<TestDatabase> {
  const file = join(unprivilegedFolder(), 'dump');
  await runPostgresTool('pg_dump', ['--format=custom', `--file=${file}`, database.url]);
  const copy = await server.createDatabase();
  await runPostgresTool('pg_restore', ['--exit-on-error', `--dbname=${copy.url}`, file]);
  return copy;
}

/** Drops `original` under its clients, and gives its name to `copy`, which is on the same server. */
export async function swapIn(copy: TestDatabase, original: TestDatabase): Promise<void> {
  const serverUrl = new URL('/postgres', original.url).href;
  await query(serverUrl, `DROP DATABASE ${nameOf(original)} WITH (FORCE)`);
  await query(serverUrl, `ALTER DATABASE ${nameOf(copy)} RENAME TO ${nameOf(original)}`);
}
