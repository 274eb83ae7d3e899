import { preheatSql } from 'nestjs-preheat';
import { type DataSource, MigrationExecutor, type QueryRunner } from 'typeorm';
import { fillPendingListings } from '../../../../migrations/1798761600201-fill-listings.js';
import { restoreSearchExtensions } from '../../../../migrations/1798761601250-offers-and-search.js';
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
    const runner = manager.queryRunner as QueryRunner;
    const applied = await new MigrationExecutor(dataSource, runner).executePendingMigrations();
    for (const routine of PRODUCT_ROUTINES) await routine.install(manager);
    return [...applied.map(({ name }) => name), ...(await completeRestore(dataSource, runner))];
  });
  await buildPendingIndexes(dataSource);
  await fillPendingListings(dataSource);
  return names;
}

/** A restore of the schema public alone brings back the list of applied migrations, but not what they put elsewhere. */
async function completeRestore(dataSource: DataSource, runner: QueryRunner): Promise<string[]> {
  const [{ hasLog, hasExtensions }] =
    (await runner.query(`SELECT to_regnamespace('preheat') IS NOT NULL AS "hasLog",
    to_regclass('vocabulary_by_trigram') IS NOT NULL AS "hasExtensions"`)) as [
      Record<'hasLog' | 'hasExtensions', boolean>,
    ];
  if (!hasExtensions) await restoreSearchExtensions(runner);
  if (!hasLog) await runner.query(preheatSql(dataSource, caches).up);
  return [
    ...(hasExtensions ? [] : ['the extensions for search']),
    ...(hasLog ? [] : ['the change log and its triggers']),
  ];
}
