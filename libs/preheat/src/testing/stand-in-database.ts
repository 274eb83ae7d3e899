import type { ModuleRef } from '@nestjs/core';
import type pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { SetupError } from '../errors.js';
import { Database } from '../postgres/database.js';
import type { Entity } from '../tables/watched-table.js';
import { metadataOf } from '../typeorm/entity-watch.js';

export interface StandIns {
  /** The methods of `EntityManager` that hand-written loaders call. */
  manager?: { readonly [Method in keyof EntityManager]?: unknown };
  /** Answers the `query` of a loader's context with rows. */
  query?: (sql: string, parameters: unknown[]) => unknown[] | Promise<unknown[]>;
}

export type Mock = Record<string, ((...args: unknown[]) => unknown) | undefined>;

/** Sends what loaders ask of the database to the test's stand-ins, and to its mocked repositories. */
export class StandInDatabase extends Database {
  readonly manager: EntityManager;
  readonly pool: pg.Pool;

  constructor(
    readonly dataSource: DataSource | undefined,
    { manager = {}, query = () => refuse('query()', 'query: …') }: StandIns,
    private readonly providers: ModuleRef,
  ) {
    super();
    this.manager = new Proxy(manager, {
      get: (_, method): unknown =>
        method in manager || typeof method === 'symbol'
          ? Reflect.get(manager, method)
          : (...args: unknown[]) => this.call(method, args),
    }) as EntityManager;
    const client = {
      query: async (sql: string, parameters: unknown[] = []) => ({ rows: await query(sql, parameters) }),
      release() {},
    };
    this.pool = { connect: async () => client } as unknown as pg.Pool;
  }

  /** What the test provides under `getRepositoryToken(entity)`. */
  repositoryOf(entity: unknown): Mock | undefined {
    try {
      const { name } = metadataOf(entity as Entity, this.dataSource);
      return this.providers.get<Mock>(`${name}Repository`, { strict: false });
    } catch {
      return undefined;
    }
  }

  /** `manager.find(User, options)` is the repository's `find(options)`. */
  private call(method: string, [first, ...rest]: unknown[]): unknown {
    if (method === 'transaction') {
      return ((rest.at(-1) ?? first) as (inside: EntityManager) => unknown)(this.manager);
    }
    const repository = this.repositoryOf(first);
    if (repository && method === 'getRepository') return repository;
    if (repository?.[method]) return repository[method](...rest);
    return refuse(`manager.${method}()`, `manager: { ${method}: … }`);
  }
}

function refuse(call: string, option: string): never {
  throw new SetupError(
    `A loader called ${call}, but there is no database here. ` +
      `Give it a stand-in: PreheatTestingModule.forRoot({ ${option} }).`,
  );
}
