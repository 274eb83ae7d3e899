import { examineDeployment, type Finding } from 'nestjs-preheat';
import type { PoolConfig } from 'pg';
import { caches } from '../caches.js';
import type { Config } from '../config.js';
import { createDataSource } from '../database/data-source.js';
import { DataFolder, findRunningService } from '../database/embedded/data-folder.js';
import { EmbeddedPostgres } from '../database/embedded/embedded-postgres.js';
import { preheatOptions } from '../preheat-options.js';
import { AdminClient } from './admin-client.js';

const NO_DATABASE: Finding = {
  check: 'postgres',
  verdict: 'fault',
  message: 'DATABASE_URL is not set, and this folder has no embedded database.',
  fix: 'Set the variables that the service runs with, or go to the folder that it runs in.',
};

/** The doctor must change nothing, so this avoids `openDatabase`, which migrates. */
export async function examine(config: Config): Promise<Finding[]> {
  const examineAt = (pool: PoolConfig) =>
    examineDeployment(
      { ...preheatOptions(config), dataSource: createDataSource(pool) },
      { providers: caches },
    );
  if (config.DATABASE_URL) return examineAt({ connectionString: config.DATABASE_URL, max: 2 });

  // While the embedded service runs, it alone can reach the database.
  const service = await findRunningService();
  if (service)
    return (await new AdminClient(service).call<{ findings: Finding[] }>('GET', '/admin/doctor')).findings;
  if (!DataFolder.hasDatabase()) return [NO_DATABASE];

  const folder = await DataFolder.claim();
  try {
    const postgres = await EmbeddedPostgres.start(folder.postgresPath);
    return await examineAt(postgres.pool).finally(() => postgres.stop());
  } finally {
    folder.release();
  }
}
