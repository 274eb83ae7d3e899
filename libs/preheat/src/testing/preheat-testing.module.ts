import { type DynamicModule, Module } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import type { DataSource, EntitySchema } from 'typeorm';
import { DefaultLoaders } from '../cache/cache-resolver.js';
import { LateBinder } from '../cache/cache.js';
import { LoadInspector } from '../cache/loader-call.js';
import { ChangeLog } from '../freshness/change-log.js';
import { OwnWrites } from '../freshness/own-writes.js';
import { CachedQueries } from '../queries/cached-queries.js';
import { KeyScan } from '../guards/key-scan.js';
import { MethodCaches } from '../methods/method-caches.js';
import { importIfInstalled } from '../optional-import.js';
import { PreheatModule } from '../preheat.module.js';
import type { PreheatOptions } from '../settings.js';
import { Database } from '../postgres/database.js';
import { Deployment } from '../postgres/deployment.js';
import { Tables } from '../tables/tables.js';
import { unconnected } from '../typeorm/data-source.js';
import { DeclaredTables, type TableTypes } from './declared-tables.js';
import { MemoryChangeLog } from './memory-change-log.js';
import { StandInDatabase, type StandIns } from './stand-in-database.js';
import { TestLoaders } from './test-loaders.js';
import { TestTables } from './test-tables.js';
import { UnitBinder } from './unit-binder.js';

export interface PreheatTestingOptions
  extends StandIns, Omit<PreheatOptions, 'dataSource' | 'pool' | 'feed'> {
  /** Default: every class with `@Entity` that has been imported. */
  entities?: readonly ((abstract new (...args: never[]) => object) | EntitySchema)[];
  /** For tables that are watched by name, as in `{ users: { id: 'integer', email: 'text' } }`. */
  tables?: TableTypes;
  /** To share one between several applications, which then act as a fleet. */
  changeLog?: MemoryChangeLog;
}

const NO_QUERIES = { open() {}, analyzeHotStatements() {}, start() {}, handOver() {}, close() {} };

/** Takes the place of `PreheatModule` and of the database. The read path is the real one, with no server behind it. */
@Module({})
export class PreheatTestingModule {
  static forRoot({
    entities,
    tables = {},
    manager,
    query,
    changeLog = new MemoryChangeLog(),
    ...options
  }: PreheatTestingOptions = {}): DynamicModule {
    const real = PreheatModule.forRoot(options);
    const connectToNothing = async (providers: ModuleRef) =>
      new StandInDatabase(await describeEntities(entities), { manager, query }, providers);
    // Of two providers with one token, a module keeps the later.
    const providers = [
      ...(real.providers ?? []),
      TestTables,
      { provide: MemoryChangeLog, useValue: changeLog },
      { provide: ChangeLog, useValue: changeLog },
      { provide: Database, inject: [ModuleRef], useFactory: connectToNothing },
      { provide: Tables, useValue: new DeclaredTables(tables) },
      { provide: DefaultLoaders, useClass: TestLoaders },
      { provide: Deployment, useValue: { scope: 'memory', identify: () => Promise.resolve() } },
      { provide: LateBinder, useClass: UnitBinder },
      // With no SQL to watch, a cached method stays plain and a loader's declared tables are trusted.
      { provide: MethodCaches, useValue: { discover() {}, start() {}, stop() {} } },
      { provide: CachedQueries, useValue: NO_QUERIES },
      { provide: OwnWrites, useValue: { start() {}, stop() {} } },
      { provide: LoadInspector, useValue: { begin() {}, guardContext() {} } },
      { provide: KeyScan, useValue: { isComplete: () => Promise.resolve(false) } },
    ];
    const exports = [TestTables, MemoryChangeLog, LateBinder];
    return { module: PreheatTestingModule, imports: [{ ...real, providers, exports }] };
  }
}

async function describeEntities(given: PreheatTestingOptions['entities']): Promise<DataSource | undefined> {
  const typeorm = await importIfInstalled(() => import('typeorm'));
  if (!typeorm) return undefined;
  const entities = given ?? typeorm.getMetadataArgsStorage().tables.map(({ target }) => target);
  return unconnected({ type: 'postgres', entities: [...entities] });
}
