import { type DataSource, MigrationExecutor } from 'typeorm';

/**
 * Applies the pending migrations, all or none, and returns their names.
 *
 * Instances that start together queue on the lock, and the later ones find nothing left to do. The lock
 * belongs to the transaction and not to the session, which a pooler would hand to somebody else.
 */
export function migrate(dataSource: DataSource): Promise<string[]> {
  return dataSource.transaction('READ COMMITTED', async (manager) => {
    await manager.query(`SELECT pg_advisory_xact_lock(hashtext('preheat migrations'))`);
    const applied = await new MigrationExecutor(dataSource, manager.queryRunner).executePendingMigrations();
    return applied.map(({ name }) => name);
  });
}
