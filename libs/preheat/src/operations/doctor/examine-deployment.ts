import { type INestApplicationContext, Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ChangeLog } from '../../freshness/change-log.js';
import { FeedConnection } from '../../freshness/feed-connection.js';
import { Feed } from '../../freshness/feed.js';
import type { Watch } from '../../freshness/watch.js';
import { Lifecycle } from '../../lifecycle.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { PreheatModule } from '../../preheat.module.js';
import type { PreheatOptions } from '../../settings.js';
import { Deployment } from '../../postgres/deployment.js';
import { RedisStore } from '../../stores/redis.js';
import { Doctor } from './doctor.js';
import type { Finding } from './finding.js';

@Module({})
class Examination {}

/**
 * The doctor's checks from outside any instance, so that they also work where none can start.
 * `options` has the DataSource or the pool, and `caches` provides the application's caches.
 * If the DataSource is not connected, this connects it and closes it again.
 */
export async function examineDeployment(
  options: PreheatOptions,
  caches: Pick<ModuleMetadata, 'imports' | 'providers'>,
): Promise<Finding[]> {
  const { dataSource } = options;
  const unconnected = dataSource?.isInitialized ? undefined : dataSource;
  const preheat = PreheatModule.forRoot(options);
  // With no lifecycle no job starts, and so nothing is warmed, pruned or announced.
  preheat.providers?.push({ provide: Lifecycle, useValue: {} });
  const app = await NestFactory.createApplicationContext(
    { module: Examination, imports: [preheat, ...(caches.imports ?? [])], providers: caches.providers },
    { logger: false, abortOnError: false },
  );
  try {
    // A Redis that is set up wrongly is a finding here, and no reason to stop.
    await app
      .get(RedisStore)
      .connect()
      .catch(() => {});
    return await app.get(Doctor).examine({
      async connect() {
        await unconnected?.initialize();
        await app.get(CacheRegistry).discover();
      },
      joinFeed: (watches) => joinFeed(app, watches),
    });
  } finally {
    app.get(RedisStore).close();
    await app.get(Feed).stop();
    await app.close();
    if (unconnected?.isInitialized) await unconnected.destroy();
  }
}

async function joinFeed(app: INestApplicationContext, watches: readonly Watch[]): Promise<boolean> {
  const log = app.get(ChangeLog);
  await log.open(watches, false);
  await app.get(Deployment).identify();
  app.get(RedisStore).scope = app.get(Deployment).scope;
  // The first feed after a restart of Postgres begins an epoch, which is a write.
  const hasNoEpoch = `SELECT WHERE preheat.status() ->> 'epoch' IS NULL`;
  if (log.isInstalled && (await app.get(FeedConnection).query(hasNoEpoch)).length > 0) return false;
  await app.get(Feed).start(watches, false);
  return true;
}
