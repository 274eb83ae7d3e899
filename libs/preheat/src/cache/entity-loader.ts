import { Any, type ObjectLiteral } from 'typeorm';
import { keySql, type Watch } from '../freshness/watch.js';
import type { QueryContext } from '../stores/postgres.js';
import type { Loader } from './loader.js';
import { fieldsOf } from './watched-keys.js';

/** The loader of a cache that holds one entity by its primary key. */
export class EntityLoader implements Loader {
  private readonly fields: string[];

  constructor(private readonly watch: Watch) {
    this.fields = fieldsOf(watch);
  }

  async load(keys: readonly unknown[], context: QueryContext): Promise<Map<unknown, ObjectLiteral>> {
    const rows = await this.select(context).andWhere(this.matching(keys)).getMany();
    return new Map(
      rows.map((row) => [
        this.toKey(this.watch.by.map((column): unknown => column.getEntityValue(row))),
        row,
      ]),
    );
  }

  /** A row's xmin changes with every write, whoever makes it, so no version column is needed. */
  async versions(keys: readonly unknown[], context: QueryContext): Promise<Map<unknown, string>> {
    const rows = await this.selectIds(context)
      .addSelect('"row".xmin::text', 'version')
      .andWhere(this.matching(keys))
      .getRawMany<{ id: string; version: string }>();
    return new Map(rows.map(({ id, version }) => [this.parseId(id), version]));
  }

  /** With nothing better to go by, the highest keys, which are usually the newest rows. */
  async hotKeys(limit: number, context: QueryContext): Promise<unknown[]> {
    const query = this.selectIds(context).limit(limit);
    for (const column of this.watch.by) query.addOrderBy(`row.${column.propertyPath}`, 'DESC');
    return (await query.getRawMany<{ id: string }>()).map(({ id }) => this.parseId(id));
  }

  private select({ manager }: QueryContext) {
    const { metadata, options } = this.watch;
    const query = manager.createQueryBuilder<ObjectLiteral>(metadata.target, 'row');
    return options.visible ? query.where(options.visible) : query;
  }

  private selectIds(context: QueryContext) {
    return this.select(context).select(keySql(this.watch, '"row"'), 'id');
  }

  private matching(keys: readonly unknown[]): ObjectLiteral[] {
    const { by, metadata } = this.watch;
    if (by.length === 1) return by.map((column) => column.createValueMap(Any(keys)) as ObjectLiteral);
    return keys.map((key) => {
      const where = {};
      by.forEach((column, index) =>
        column.setEntityValue(where, Reflect.get(key as object, this.fields[index] ?? '')),
      );
      return metadata.getEntityIdMap(where) ?? where;
    });
  }

  private parseId(id: string): unknown {
    return this.toKey(this.watch.by.length === 1 ? [id] : (JSON.parse(id) as string[]));
  }

  private toKey(parts: unknown[]): unknown {
    return parts.length === 1
      ? parts[0]
      : Object.fromEntries(this.fields.map((field, index) => [field, parts[index]]));
  }
}
