import { Injectable } from '@nestjs/common';
import type { ObjectLiteral, SelectQueryBuilder } from 'typeorm';
import { type Column, keyPartOf, quoted, type EntityWatch, watchedColumns } from '../typeorm/entity-watch.js';
import { keySql, tableSql, visibilitySql } from '../freshness/watch.js';
import type { Keys, KeyShape } from '../guards/key-check.js';
import type { QueryContext } from '../stores/postgres.js';
import type { Loader } from './loader.js';
import { fieldsOf, spellingOf, keyTypeOf } from './watched-keys.js';

/** Between a cache's keys and the values of its table's primary key, which are in the watch's order. */
export class RowKeys {
  private readonly fields: string[] | undefined;

  constructor(
    private readonly watch: EntityWatch,
    shape: KeyShape,
    private readonly keys: Keys,
  ) {
    this.fields = typeof shape === 'string' ? undefined : fieldsOf(watch);
  }

  partsOf(key: unknown): unknown[] {
    return this.fields?.map((field): unknown => Reflect.get(key as object, field)) ?? [key];
  }

  ofRow(row: ObjectLiteral): unknown {
    return this.ofParts(this.watch.byColumns.map((column) => keyPartOf(column, row)));
  }

  /** From what `keySql` gives. */
  ofText(text: string): unknown {
    return this.ofParts(this.watch.byColumns.length === 1 ? [text] : (JSON.parse(text) as string[]));
  }

  /** A table can hold a row that no key names, such as row 0 under `key: 'id'`. */
  isWellFormed(key: unknown): boolean {
    try {
      this.keys.spell(key);
      return true;
    } catch {
      return false;
    }
  }

  private ofParts(parts: string[]): unknown {
    return this.fields ? Object.fromEntries(this.fields.map((field, at) => [field, parts[at]])) : parts[0];
  }
}

type Query = SelectQueryBuilder<ObjectLiteral>;

/** The loader of a cache that holds one entity by its primary key. */
class EntityLoader implements Loader {
  /** A column that is not watched is left out, since nothing would keep it fresh. */
  private readonly selection: string[];

  constructor(
    private readonly watch: EntityWatch,
    private readonly rowKeys: RowKeys,
  ) {
    const isWhole = watchedColumns(watch).length === watch.metadata.columns.length;
    const selected = watchedColumns(watch).filter((column) => column.isSelect);
    this.selection = isWhole ? ['row'] : selected.map((column) => `row.${column.propertyPath}`);
  }

  async load(keys: readonly unknown[], context: QueryContext): Promise<Map<unknown, ObjectLiteral>> {
    const rows = await this.rowsOf(keys, context).select(this.selection).getMany();
    return new Map(rows.map((row) => [this.rowKeys.ofRow(row), row]));
  }

  /** A row's xmin changes with every write, whoever makes it, so no version column is needed. */
  async versions(keys: readonly unknown[], context: QueryContext): Promise<Map<unknown, string>> {
    const rows = await this.rowsOf(keys, context)
      .select(keySql(this.watch.by, '"row"'), 'id')
      .addSelect('"row".xmin::text', 'version')
      .getRawMany<{ id: string; version: string }>();
    return new Map(rows.map(({ id, version }) => [this.rowKeys.ofText(id), version]));
  }

  /** With nothing better to go by, the highest keys, which are usually the newest rows. */
  async hotKeys(limit: number, context: QueryContext): Promise<unknown[]> {
    const query = this.visibleRows(context).select(keySql(this.watch.by, '"row"'), 'id').limit(limit);
    for (const column of this.watch.byColumns) query.addOrderBy(`"row".${quoted(column)}`, 'DESC');
    const keys = (await query.getRawMany<{ id: string }>()).map(({ id }) => this.rowKeys.ofText(id));
    return keys.filter((key) => this.rowKeys.isWellFormed(key));
  }

  private visibleRows({ manager }: QueryContext): Query {
    const query = manager.createQueryBuilder<ObjectLiteral>(this.watch.metadata.target, 'row');
    for (const condition of visibilitySql(this.watch)) query.andWhere(`"row".${condition}`);
    return query;
  }

  /** One array for each column, so that the statement is the same for any number of keys. */
  private rowsOf(keys: readonly unknown[], context: QueryContext): Query {
    const { byColumns: by, table } = this.watch;
    const wanted = keys.map((key) => this.rowKeys.partsOf(key));
    const columns = by.map((column) => `"row".${quoted(column)}`).join(', ');
    const arrays = by.map((column, at) => typedArray(`:part${at}`, column, tableSql(table))).join(', ');
    const parts = by.map((column, at) => [`part${at}`, wanted.map((key) => storable(column, key[at]))]);
    return this.visibleRows(context).andWhere(
      `(${columns}) IN (SELECT * FROM unnest(${arrays}))`,
      Object.fromEntries(parts) as ObjectLiteral,
    );
  }
}

/** TypeORM does not always know the name of an enum's type, so the parameter takes it from the column. */
function typedArray(parameter: string, column: Column, table: string): string {
  if (column.enum) return `coalesce(${parameter}, ARRAY(SELECT ${quoted(column)} FROM ${table} LIMIT 0))`;
  return `CAST(${parameter} AS ${spellingOf(keyTypeOf(column))}[])`;
}

/** Postgres refuses a word that an enum lacks, where we want it to find no row. */
const storable = (column: Column, part: unknown) =>
  !column.enum || column.enum.some((label) => String(label) === part) ? part : null;

@Injectable()
export class EntityLoaders {
  for(watch: EntityWatch, rowKeys: RowKeys): Loader {
    return new EntityLoader(watch, rowKeys);
  }
}
