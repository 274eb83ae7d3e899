import { join } from 'node:path';
import { query } from '../support/database.js';
import {
  type PostgresServer,
  runPostgresTool,
  type TestDatabase,
  unprivilegedFolder,
} from '../support/index.js';

const nameOf = ({ url }: TestDatabase) => new URL(url).pathname.slice(1);

/** Dumps a database as it is now. The result restores that dump over the database that it is given. */
export async function dump(database: TestDatabase): Promise<(target: TestDatabase) => Promise<unknown>> {
  const file = join(unprivilegedFolder(), 'dump');
  await runPostgresTool('pg_dump', ['--format=custom', `--file=${file}`, database.url]);
  return ({ url }) =>
    runPostgresTool('pg_restore', ['--clean', '--if-exists', '--exit-on-error', `--dbname=${url}`, file]);
}

/** A new database on `server`, restored from a dump. */
export async function copyOf(database: TestDatabase, server: PostgresServer): Promise<TestDatabase> {
  const [restore, copy] = await Promise.all([dump(database), server.createDatabase()]);
  await restore(copy);
  return copy;
}

/** Drops `original` under its clients, and gives its name to `copy`, which is on the same server. */
export async function swapIn(copy: TestDatabase, original: TestDatabase): Promise<void> {
  const serverUrl = new URL('/postgres', original.url).href;
  await query(serverUrl, `DROP DATABASE ${nameOf(original)} WITH (FORCE)`);
  await query(serverUrl, `ALTER DATABASE ${nameOf(copy)} RENAME TO ${nameOf(original)}`);
}
