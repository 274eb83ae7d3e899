import { DataSource, type DataSourceOptions } from 'typeorm';

class Unconnected extends DataSource {
  async describe(): Promise<this> {
    await this.buildMetadatas();
    return this;
  }
}

/** A DataSource that knows its entities' tables and columns, and opens no connection. */
export function unconnected(options: DataSourceOptions): Promise<DataSource> {
  return new Unconnected({ ...options, migrations: [], subscribers: [] }).describe();
}
