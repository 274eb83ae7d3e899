import { Logger } from '@nestjs/common';
import type { PoolConfig } from 'pg';
import { DataSource } from 'typeorm';
import { migrations } from '../../../../migrations/index.js';
import { entities } from './entities.js';

const logger = new Logger('Database');

/** The catalog's tables over a pool of `pg` connections. Nothing connects until `initialize()`. */
export function createDataSource(pool: PoolConfig): DataSource {
  return new DataSource({
    type: 'postgres',
    entities,
    migrations,
    installExtensions: false,
    logger: 'debug', // silent unless DEBUG=typeorm:*, where the default prints past our log
    extra: {
      application_name: 'preheat',
      connectionTimeoutMillis: 5_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      ...pool,
    },
    poolErrorHandler: (error: Error) => logger.warn(`Lost an idle connection to Postgres: ${error.message}`),
  });
}
