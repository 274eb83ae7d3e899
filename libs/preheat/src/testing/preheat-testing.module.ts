import { type DynamicModule, Module } from '@nestjs/common';
import { type EntityManager, type EntitySchema, getMetadataArgsStorage } from 'typeorm';
import { EntityLoaders } from '../cache/entity-loader.js';
import { SetupError } from '../errors.js';
import { ChangeLog } from '../freshness/change-log.js';
import { KeyScan } from '../guards/key-scan.js';
import { unconnected } from '../nest/unconnected.js';
import { PreheatModule } from '../preheat.module.js';
import type { PreheatOptions } from '../settings.js';
import { Database } from '../stores/database.js';
import { MemoryChangeLog } from './memory-change-log.js';
import { TestTables } from './test-tables.js';

export interface PreheatTestingOptions extends Omit<PreheatOptions, 'dataSource' | 'feed'> {
  /** Default: every class with `@Entity` that has been imported. */
  entities?: readonly ((abstract new (...args: never[]) => object) | EntitySchema)[];
  /** The methods of `EntityManager` that hand-written loaders call. */
  manager?: { readonly [Method in keyof EntityManager]?: unknown };
  /** To share one between several applications, which then act as a fleet. */
  changeLog?: MemoryChangeLog;
}

/** Takes the place of `PreheatModule` and of TypeORM. The read path is the real one, with no server behind it. */
@Module({})
export class PreheatTestingModule {
  static forRoot({
    entities,
    manager = {},
    changeLog = new MemoryChangeLog(),
    ...options
  }: PreheatTestingOptions = {}): DynamicModule {
    const real = PreheatModule.forRoot(options);
    const connectToNothing = async () => {
      const known = entities ?? getMetadataArgsStorage().tables.map(({ target }) => target);
      return new Database(await unconnected({ type: 'postgres', entities: [...known] }), standInFor(manager));
    };
    // Of two providers with one token, a module keeps the later.
    const providers = [
      ...(real.providers ?? []),
      TestTables,
      { provide: MemoryChangeLog, useValue: changeLog },
      { provide: ChangeLog, useValue: changeLog },
      { provide: Database, useFactory: connectToNothing },
      { provide: EntityLoaders, useExisting: TestTables },
      { provide: KeyScan, useValue: { isComplete: () => Promise.resolve(false) } },
    ];
    const exports = [TestTables, MemoryChangeLog];
    return { module: PreheatTestingModule, imports: [{ ...real, providers, exports }] };
  }
}

function standInFor(given: object): EntityManager {
  const transaction = (...args: unknown[]) => (args.at(-1) as (inside: EntityManager) => unknown)(manager);
  const manager = new Proxy(given, {
    get(_, method): unknown {
      if (method in given || typeof method === 'symbol') return Reflect.get(given, method);
      if (method === 'transaction') return transaction;
      return () => {
        throw new SetupError(
          `A loader called manager.${method}(), but there is no database here. ` +
            `Give it a stand-in: PreheatTestingModule.forRoot({ manager: { ${method}: … } }).`,
        );
      };
    },
  }) as EntityManager;
  return manager;
}
