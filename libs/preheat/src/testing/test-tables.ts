import { Injectable } from '@nestjs/common';
import type { DeepPartial, EntityMetadata, EntitySchema, ObjectLiteral } from 'typeorm';
import { EntityLoaders, type RowKeys } from '../cache/entity-loader.js';
import type { Loader } from '../cache/loader.js';
import { Feed } from '../freshness/feed.js';
import { type Entity, metadataOf, type EntityWatch, watchedColumns } from '../typeorm/entity-watch.js';
import { Database } from '../stores/database.js';
import { MemoryChangeLog } from './memory-change-log.js';
import { idOf, isVisible } from './rows.js';

type EntityOf<Row> = (new (...args: never[]) => Row) | EntitySchema<Row>;

interface Stored {
  readonly row: ObjectLiteral;
  readonly version: number;
}

/** Rows in memory. The default loader reads them, and writing them reaches the caches as a commit would. */
@Injectable()
export class TestTables extends EntityLoaders {
  private readonly tables = new Map<EntityMetadata, Map<string, Stored>>();
  private writes = 0;

  constructor(
    private readonly database: Database,
    private readonly log: MemoryChangeLog,
    private readonly feed: Feed,
  ) {
    super();
  }

  /** Inserts each row, or changes the given columns of the one with its primary key. */
  save<Row extends object>(entity: EntityOf<Row>, ...rows: NoInfer<DeepPartial<Row>>[]): Promise<void> {
    return this.write(entity as Entity, rows as ObjectLiteral[], (metadata, given, before) => {
      const row = metadata.create() as ObjectLiteral;
      for (const column of metadata.columns) {
        const fallback: unknown = typeof column.default === 'function' ? undefined : column.default;
        const value = [column.getEntityValue(given), column.getEntityValue(before ?? {}), fallback].find(
          (candidate: unknown) => candidate !== undefined,
        ) as unknown;
        if (value !== undefined || column.isNullable) column.setEntityValue(row, value ?? null);
      }
      return row;
    });
  }

  /** Each row needs only its primary key. */
  delete<Row extends object>(entity: EntityOf<Row>, ...rows: NoInfer<DeepPartial<Row>>[]): Promise<void> {
    return this.write(entity as Entity, rows as ObjectLiteral[], () => undefined);
  }

  override for(watch: EntityWatch, rowKeys: RowKeys): Loader {
    const visible = <T>(read: (stored: Stored) => T) =>
      [...this.tableOf(watch.metadata).values()]
        .filter(({ row }) => isVisible(watch, row))
        .map((stored) => [rowKeys.ofRow(stored.row), read(stored)] as const);
    // The read path picks the keys that it asked for.
    return {
      load: async () => new Map(visible(({ row }) => asLoaded(watch, row))),
      versions: async () => new Map(visible(({ version }) => version)),
      hotKeys: async () => visible(() => undefined).map(([key]) => key),
    };
  }

  private async write(
    entity: Entity,
    rows: readonly ObjectLiteral[],
    change: (
      metadata: EntityMetadata,
      given: ObjectLiteral,
      before?: ObjectLiteral,
    ) => ObjectLiteral | undefined,
  ): Promise<void> {
    const metadata = metadataOf(entity, this.database.dataSource);
    const table = this.tableOf(metadata);
    for (const given of rows) {
      if (!metadata.hasAllPrimaryKeys(given)) {
        throw new TypeError(`A row of ${metadata.name} lacks its primary key. TestTables generates none.`);
      }
      const id = idOf(metadata.primaryColumns, given);
      const before = table.get(id)?.row;
      const after = change(metadata, given, before);
      if (after) table.set(id, { row: after, version: ++this.writes });
      else table.delete(id);
      this.log.commit({ entity, before, after });
    }
    await this.feed.catchUp();
  }

  private tableOf(metadata: EntityMetadata): Map<string, Stored> {
    const table = this.tables.get(metadata) ?? new Map<string, Stored>();
    this.tables.set(metadata, table);
    return table;
  }
}

function asLoaded(watch: EntityWatch, row: ObjectLiteral): ObjectLiteral {
  const loaded = watch.metadata.create() as ObjectLiteral;
  for (const column of watchedColumns(watch)) {
    if (column.isSelect && !column.isVirtual) column.setEntityValue(loaded, column.getEntityValue(row));
  }
  return loaded;
}
