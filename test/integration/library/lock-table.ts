import type { TestDatabase } from '../../support/index.js';
import { cleanUpLater } from './fleet.js';

/** Makes every query of a table wait in Postgres, until `release`. */
export async function lockTable(database: TestDatabase, table: string) {
  const session = await database.connect();
  cleanUpLater(() => session.end());
  await session.query(`BEGIN; LOCK ${table}`);
  const waiters = async () => {
    const sql =
      'SELECT FROM pg_locks WHERE relation = $1::regclass AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())';
    return (await database.query(sql, [table])).length;
  };
  return { waiters, release: () => session.query('ROLLBACK') };
}
