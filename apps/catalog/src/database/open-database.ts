import { isOutage } from 'nestjs-preheat';
import type { DataSource } from 'typeorm';
import type { DatabaseConfig } from '../config.js';
import { describeError } from '../describe-error.js';
import { seedSample } from '../sample/seed-sample.js';
import { createDataSource } from './data-source.js';
import { DataFolder } from './embedded/data-folder.js';
import { EmbeddedPostgres } from './embedded/embedded-postgres.js';
import { migrate } from './migrate.js';

export interface Database {
  dataSource: DataSource;
  /** The embedded database has one connection, and no `COPY FROM STDIN`. */
  embedded: boolean;
  /** The migrations that opening it applied. */
  applied: string[];
  close(): Promise<void>;
}

export class DatabaseUnreachableError extends Error {}

/** The database at DATABASE_URL, or else the embedded one, connected and migrated. */
export async function openDatabase(config: DatabaseConfig): Promise<Database> {
  return config.DATABASE_URL === undefined ? openEmbedded(await DataFolder.claim()) : openServer(config);
}

export async function openServer({ DATABASE_URL, DATABASE_POOL_SIZE }: DatabaseConfig): Promise<Database> {
  const dataSource = createDataSource({ connectionString: DATABASE_URL, max: DATABASE_POOL_SIZE });
  const close = () => disconnect(dataSource);
  await dataSource.initialize().catch((error: unknown) => {
    throw new DatabaseUnreachableError(`Cannot connect to Postgres at DATABASE_URL: ${describeError(error)}`);
  });
  try {
    return { dataSource, embedded: false, applied: await migrate(dataSource), close };
  } catch (error) {
    await close();
    if (isOutage(error))
      throw new DatabaseUnreachableError(`Lost Postgres while migrating: ${describeError(error)}`);
    throw new Error(`A migration failed, so none was applied: ${describeError(error)}`, { cause: error });
  }
}

/** Closing the database releases the folder. */
export async function openEmbedded(folder: DataFolder): Promise<Database> {
  const postgres = await EmbeddedPostgres.start(folder.postgresPath);
  const dataSource = await createDataSource(postgres.pool).initialize();
  const applied = await migrate(dataSource);
  if (folder.isNew) {
    await seedSample(dataSource);
    await folder.markFinished();
  }

  const close = async () => {
    await disconnect(dataSource);
    await postgres.stop();
    folder.release();
  };
  return { dataSource, embedded: true, applied, close };
}

/** Nest's TypeORM module may have done so already. */
async function disconnect(dataSource: DataSource): Promise<void> {
  if (dataSource.isInitialized) await dataSource.destroy();
}
