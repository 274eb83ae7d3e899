import { type DynamicModule, Module } from '@nestjs/common';
import { importIfInstalled } from '../optional-import.js';

export const DEFAULT_DATA_SOURCE = Symbol('default DataSource');

@Module({})
class DefaultDataSourceModule {}

/**
 * Provides the DataSource of `TypeOrmModule.forRoot`, if there is one, under a token of our own.
 * Its usual token is TypeORM's class, which cannot be named in an application that has no TypeORM.
 */
export async function defaultDataSource(): Promise<DynamicModule> {
  const typeorm = await importIfInstalled(() => import('typeorm'));
  const provider = {
    provide: DEFAULT_DATA_SOURCE,
    inject: typeorm ? [{ token: typeorm.DataSource, optional: true }] : [],
    useFactory: (dataSource?: unknown) => dataSource ?? null,
  };
  return { module: DefaultDataSourceModule, providers: [provider], exports: [provider] };
}
