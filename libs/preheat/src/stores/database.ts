import type { DataSource } from 'typeorm';

/** The DataSource that the caches use, which need not be the application's default one. */
export class Database {
  constructor(readonly dataSource: DataSource) {}
}
