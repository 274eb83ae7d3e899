import { Injectable } from '@nestjs/common';
import { SetupError } from '../errors.js';
import { keysOf } from '../guards/key-check.js';
import { Settings } from '../settings.js';
import { Database } from '../postgres/database.js';
import { RowKeys, RowLookup } from '../tables/row-lookup.js';
import { TableLoader } from '../tables/table-loader.js';
import { type NamedTable, columnOf, withColumns } from '../tables/table-watch.js';
import { Tables } from '../tables/tables.js';
import type { WatchedTable } from '../tables/watched-table.js';
import { EntityLoader } from '../typeorm/entity-loader.js';
import { type EntityWatch, isEntityWatch } from '../typeorm/entity-watch.js';
import { type CacheClass, type Declaration, declareCache, overrides } from './declaration.js';
import { type Definition, defineCache } from './definition.js';
import type { Loader } from './loader.js';

export interface ResolvedCache {
  readonly definition: Definition;
  /** For the methods that the class leaves to the library. */
  readonly defaults: Loader | undefined;
}

/** Makes the loader of a cache whose key names one row of its first watch. */
@Injectable()
export class DefaultLoaders {
  constructor(private readonly tables: Tables) {}

  async for(watch: WatchedTable, rowKeys: RowKeys, { graph, joinsGraph }: Declaration): Promise<Loader> {
    const table = await this.tables.describe(watch.table);
    const columns = watch.keyColumns.map(({ name }) => columnOf(watch, table, name));
    const lookup = new RowLookup(watch, columns, rowKeys);
    return graph
      ? new EntityLoader(watch as EntityWatch, graph, lookup, joinsGraph)
      : new TableLoader(watch, lookup);
  }
}

/** Completes what a cache class declares with what Postgres knows of its tables. */
@Injectable()
export class CacheResolver {
  constructor(
    private readonly database: Database,
    private readonly tables: Tables,
    private readonly loaders: DefaultLoaders,
    private readonly settings: Settings,
  ) {}

  async resolve(cache: Loader): Promise<ResolvedCache> {
    const type = cache.constructor as CacheClass;
    const declaration = declareCache(type, this.database.dataSource, this.settings.caches);
    const watches = await this.describe(declaration.watches);
    const definition = {
      ...defineCache(type.name, declaration.options, watches, await this.describe(declaration.joins)),
      hasDefaultLoader: !overrides(cache, 'load'),
    };

    const defaults = await this.defaultLoader(definition, declaration);
    if (!defaults && !overrides(cache, 'load')) {
      throw new SetupError(
        `${type.name} needs a load() method, or a first watch whose primary key or unique columns are the cache's key.`,
      );
    }
    const isOneRow = defaults && watches.length + declaration.options.joins.length === 1;
    if (definition.policy === 'version' && !overrides(cache, 'versions') && !isOneRow) {
      throw new SetupError(
        `${type.name} has policy: 'version' and is not one watched row, so it needs a versions() method.`,
      );
    }
    return { definition, defaults };
  }

  private async describe(declared: readonly (EntityWatch | NamedTable)[]): Promise<WatchedTable[]> {
    const watches: WatchedTable[] = [];
    for (const watch of declared) {
      watches.push(
        isEntityWatch(watch)
          ? await this.tables.withKeyTypes(watch)
          : withColumns(watch, await this.tables.describe(watch.table)),
      );
    }
    return watches;
  }

  private async defaultLoader({ watches: [first], key }: Definition, declaration: Declaration) {
    const fieldCount = typeof key === 'string' ? 1 : Object.keys(key).length;
    if (first?.keyColumns.length !== fieldCount || !(await this.tables.isUnique(first))) return undefined;
    return this.loaders.for(first, new RowKeys(first, key, keysOf(key)), declaration);
  }
}
