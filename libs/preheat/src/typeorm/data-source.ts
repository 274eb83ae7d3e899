// TypeORM is optional, so nothing here imports it until it is known to be there.
import type { DataSource, DataSourceOptions, EntitySchema } from 'typeorm';

/** As TypeORM's own `InstanceChecker` tells them. */
const isA = (kind: string, value: unknown) =>
  typeof value === 'object' && value !== null && Reflect.get(value, '@instanceof') === Symbol.for(kind);

export const isDataSource = (value: unknown): value is DataSource => isA('DataSource', value);
export const isEntitySchema = (value: unknown): value is EntitySchema => isA('EntitySchema', value);

/** TypeORM 0.3 calls it `connection`. */
export function dataSourceOf(holder: { readonly dataSource: DataSource }): DataSource {
  return holder.dataSource ?? (Reflect.get(holder, 'connection') as DataSource);
}

/** A DataSource that knows its entities' tables and columns, and opens no connection. */
export async function unconnected(options: DataSourceOptions): Promise<DataSource> {
  class Unconnected extends (await import('typeorm')).DataSource {
    async describe(): Promise<this> {
      await this.buildMetadatas();
      return this;
    }
  }
  return new Unconnected({ ...options, migrations: [], subscribers: [] }).describe();
}
