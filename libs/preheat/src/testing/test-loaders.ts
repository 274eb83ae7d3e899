import { Inject, Injectable } from '@nestjs/common';
import type { DefaultLoaders } from '../cache/cache-resolver.js';
import type { Declaration } from '../cache/declaration.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { Loader } from '../cache/loader.js';
import { Database } from '../postgres/database.js';
import type { RowKeys } from '../tables/row-lookup.js';
import type { WatchedTable } from '../tables/watched-table.js';
import type { EntityGraph } from '../typeorm/entity-graph.js';
import { type EntityWatch, isEntityWatch, watchedColumns } from '../typeorm/entity-watch.js';
import { idOf, isVisible, type Row, watchedFields } from './rows.js';
import type { Mock, StandInDatabase } from './stand-in-database.js';
import { type Stored, TestTables } from './test-tables.js';

/** The default loaders of a test. They read `TestTables`, or else the entity's mocked repository. */
@Injectable()
export class TestLoaders implements Pick<DefaultLoaders, 'for'> {
  constructor(
    private readonly tables: TestTables,
    @Inject(Database) private readonly database: StandInDatabase,
  ) {}

  async for(watch: WatchedTable, rowKeys: RowKeys, { graph }: Declaration): Promise<Loader> {
    // This gives every row, since the read path ignores keys that it did not ask for.
    const visible = <T>(read: (stored: Stored) => T) =>
      new Map(
        (this.tables.rowsOf(watch) ?? [])
          .filter(({ row }) => isVisible(watch, row))
          .flatMap((stored) => rowKeys.ofTexts([idOf(watch, stored.row)]).map((key) => [key, read(stored)])),
      );

    return {
      load: async (keys) => {
        if (!graph || !isEntityWatch(watch)) return visible(({ row }) => watchedFields(watch, row));
        const mock = !this.tables.rowsOf(watch) && this.database.repositoryOf(watch.options.entity);
        if (!mock) return visible(({ row }) => asLoaded(watch, graph, row));
        // Nothing would tell the cache when the mock's answer changes.
        LoaderCall.current?.add({ uncacheable: 'it reads a mock.' });
        const values = new Map<unknown, unknown>();
        for (const key of keys) values.set(key, await findIn(mock, watch, rowKeys.partsOf(key)));
        return values;
      },
      versions: async () => visible(({ version }) => version),
      hotKeys: async () => [...visible(() => undefined).keys()],
    };
  }
}

function asLoaded(watch: EntityWatch, { root, joined }: EntityGraph, row: Row): Row {
  const loaded = watch.metadata.create() as Row;
  for (const column of watchedColumns(watch)) {
    if (column.isSelect && !column.isVirtual) column.setEntityValue(loaded, column.getEntityValue(row));
  }
  for (const { parent, relation, isSelected } of joined) {
    const none = relation.isOneToMany || relation.isManyToMany ? [] : null;
    if (parent === root && isSelected) relation.setEntityValue(loaded, relation.getEntityValue(row) ?? none);
  }
  return loaded;
}

/** A mock has whichever of the usual methods the service under test calls. */
async function findIn(mock: Mock, watch: EntityWatch, parts: unknown[]): Promise<unknown> {
  const where: Row = {};
  for (const [at, { name }] of watch.keyColumns.entries()) {
    Object.assign(where, watch.metadata.findColumnWithDatabaseName(name)?.createValueMap(parts[at]));
  }
  const one = (await mock.findOneBy?.(where)) ?? (await mock.findOne?.({ where }));
  if (one) return one;
  const many = ((await mock.findBy?.(where)) ?? (await mock.find?.({ where }))) as Row[] | undefined;
  return many?.find((row) => idOf(watch, row) === idOf(watch, where));
}
