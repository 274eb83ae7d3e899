import { preheatSql } from 'nestjs-preheat';
import { type DataSource, type EntityManager, MigrationExecutor } from 'typeorm';
import { fillPendingListings } from '../../../../migrations/1798761600201-fill-listings.js';
import { buildPendingIndexes } from '../../../../migrations/indexes.js';
import { caches } from '../caches.js';
import { PRODUCT_ROUTINES } from '../products/product.sql.js';

/**
 * Applies the pending migrations, all or none, and returns their names.
 *
 * Instances that start together queue on the lock, and the later ones find nothing left to do. The lock
 * belongs to the transaction and not to the session, which a pooler would hand to somebody else.
 */
export async function migrate(dataSource: DataSource): Promise<string[]> {
  const names = await dataSource.transaction('READ COMMITTED', async (manager) => {
    await manager.query(`SELECT pg_advisory_xact_lock(hashtext('preheat migrations'))`);
    const applied = await new MigrationExecutor(dataSource, manager.queryRunner).executePendingMigrations();
    for (const routine of PRODUCT_ROUTINES) await routine.install(manager);
    return [...applied.map(({ name }) => name), ...(await restoreChangeLog(dataSource, manager))];
  });
  await buildPendingIndexes(dataSource);
  await fillPendingListings(dataSource);
  return names;
}

/** A restore of the schema public alone brings back the list of applied migrations, but not what they put in preheat. */
async function restoreChangeLog(dataSource: DataSource, manager: EntityManager): Promise<string[]> {
  const missing = await manager.query<unknown[]>(`SELECT WHERE to_regnamespace('preheat') IS NULL`);
  if (missing.length === 0) return [];
  await manager.query(preheatSql(dataSource, caches).up);
  return ['the change log and its triggers'];
}
