import { Injectable } from '@nestjs/common';
import type { DeepPartial, EntityMetadata, EntitySchema } from 'typeorm';
import { Feed } from '../freshness/feed.js';
import { Database } from '../postgres/database.js';
import { watchTable, withColumns } from '../tables/table-watch.js';
import { Tables } from '../tables/tables.js';
import type { Entity, WatchedTable } from '../tables/watched-table.js';
import { isEntityWatch, watchEntity } from '../typeorm/entity-watch.js';
import { MemoryChangeLog } from './memory-change-log.js';
import { idOf, isOf, type Row } from './rows.js';

type EntityOf<Of> = (new (...args: never[]) => Of) | EntitySchema<Of>;

export interface Stored {
  readonly row: Row;
  readonly version: number;
}

/** Rows in memory. The default loader reads them, and writing them reaches the caches as a commit would. */
@Injectable()
export class TestTables {
  private readonly tables = new Map<Entity, Map<string, Stored>>();
  private writes = 0;

  constructor(
    private readonly database: Database,
    private readonly declared: Tables,
    private readonly log: MemoryChangeLog,
    private readonly feed: Feed,
  ) {}

  /** Inserts each row, or changes the given columns of the one with its primary key. */
  save(table: string, ...rows: Row[]): Promise<void>;
  save<Of extends object>(entity: EntityOf<Of>, ...rows: NoInfer<DeepPartial<Of>>[]): Promise<void>;
  save(entity: Entity, ...rows: Row[]): Promise<void> {
    return this.write(entity, rows, (table, given, before = {}) =>
      isEntityWatch(table) ? merged(table.metadata, given, before) : { ...before, ...given },
    );
  }

  /** Each row needs only its primary key. */
  delete(table: string, ...rows: Row[]): Promise<void>;
  delete<Of extends object>(entity: EntityOf<Of>, ...rows: NoInfer<DeepPartial<Of>>[]): Promise<void>;
  delete(entity: Entity, ...rows: Row[]): Promise<void> {
    return this.write(entity, rows, () => undefined);
  }

  /** @internal `undefined` if the test has never written to the watch's table. */
  rowsOf(watch: WatchedTable): Stored[] | undefined {
    const [, rows] = [...this.tables].find(([entity]) => isOf(watch, entity)) ?? [];
    return rows && [...rows.values()];
  }

  private async write(
    entity: Entity,
    rows: readonly Row[],
    change: (table: WatchedTable, given: Row, before?: Row) => Row | undefined,
  ): Promise<void> {
    const table = await this.describe(entity);
    const stored = this.tables.get(entity) ?? new Map<string, Stored>();
    this.tables.set(entity, stored);
    for (const given of rows) {
      const hasKey = isEntityWatch(table)
        ? table.metadata.hasAllPrimaryKeys(given)
        : table.keyColumns.every(({ name }) => name in given);
      if (!hasKey)
        throw new TypeError(`A row of ${table.label} lacks its primary key. TestTables generates none.`);
      const id = idOf(table, given);
      const before = stored.get(id)?.row;
      const after = change(table, given, before);
      if (after) stored.set(id, { row: after, version: ++this.writes });
      else stored.delete(id);
      this.log.commit({ entity, before, after });
    }
    await this.feed.catchUp();
  }

  private async describe(entity: Entity): Promise<WatchedTable> {
    const { dataSource } = this.database;
    if (typeof entity !== 'string' || dataSource?.hasMetadata(entity))
      return watchEntity({ entity }, dataSource);
    const watch = watchTable({ table: entity });
    return withColumns(watch, await this.declared.describe(watch.table));
  }
}

/** A relation is kept as it was given. */
function merged(metadata: EntityMetadata, given: Row, before: Row): Row {
  const row = metadata.create() as Row;
  for (const column of metadata.columns.filter(({ isVirtual }) => !isVirtual)) {
    const fallback: unknown = typeof column.default === 'function' ? undefined : column.default;
    const values: unknown[] = [column.getEntityValue(given), column.getEntityValue(before), fallback];
    const value = values.find((candidate) => candidate !== undefined);
    if (value !== undefined || column.isNullable) column.setEntityValue(row, value ?? null);
  }
  for (const relation of metadata.relations.filter(({ isLazy }) => !isLazy)) {
    const values: unknown[] = [relation.getEntityValue(given), relation.getEntityValue(before)];
    const value = values.find((candidate) => candidate !== undefined);
    if (value !== undefined) relation.setEntityValue(row, value);
  }
  return row;
}
