import { type DynamicModule, type FactoryProvider, Module, type Type } from '@nestjs/common';
import { importIfInstalled } from '../optional-import.js';

/** The DataSource of `TypeOrmModule.forRoot`, or null. */
export const DEFAULT_DATA_SOURCE = Symbol('default DataSource');

/**
 * The registry of the application's `ScheduleModule.forRoot`, or null. To import that module ourselves would run
 * the application's own jobs twice, and no one release of it takes both Nest 10 and Nest 12.
 */
export const SCHEDULER_REGISTRY = Symbol('SchedulerRegistry');

@Module({})
class OptionalPeersModule {}

/** Provides those under tokens of our own. Their usual tokens are classes, of packages that may not be installed. */
export async function optionalPeers(): Promise<DynamicModule> {
  const typeorm = await importIfInstalled(() => import('typeorm'));
  const schedule = await importIfInstalled(() => import('@nestjs/schedule'));
  const providers = [
    aliasOf(DEFAULT_DATA_SOURCE, typeorm?.DataSource),
    aliasOf(SCHEDULER_REGISTRY, schedule?.SchedulerRegistry),
  ];
  return { module: OptionalPeersModule, providers, exports: providers };
}

const aliasOf = (provide: symbol, token: Type | undefined): FactoryProvider => ({
  provide,
  inject: token ? [{ token, optional: true }] : [],
  useFactory: (found?: unknown) => found ?? null,
});
