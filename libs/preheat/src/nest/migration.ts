import { Logger } from '@nestjs/common';
import type { DataSource, MigrationInterface, QueryRunner } from 'typeorm';
import { hasCacheOptions } from '../cache/cached.js';
import { type CacheClass, watchesOf } from '../cache/declaration.js';
import { SetupError } from '../errors.js';
import { tableSql, type Watch } from '../freshness/watch.js';
import { type Install, type InstallOptions, installSql, uninstallSql } from './install-sql.js';
import { dataSourceOf, isDataSource, unconnected } from '../typeorm/data-source.js';

export interface PreheatSql {
  readonly up: string;
  readonly down: string;
}

/** `export class Preheat1798761600000 extends preheatMigration([ProductCache]) {}` */
export function preheatMigration(
  caches: readonly CacheClass[],
  options: InstallOptions = {},
): new () => MigrationInterface {
  return class {
    async up(runner: QueryRunner): Promise<void> {
      // On a new database an old migration runs with today's caches, which may watch what a later one creates.
      const installs: Install[] = [];
      for (const { cache, watches } of installsOf(caches, dataSourceOf(runner))) {
        const possible: Watch[] = [];
        for (const watch of watches) {
          if (await hasColumns(runner, watch)) possible.push(watch);
          else
            new Logger('Preheat').warn(
              `${tableSql(watch.table)} is not yet as cache "${cache}" watches it. A later migration must install that trigger.`,
            );
        }
        installs.push({ cache, watches: possible });
      }
      await runner.query(installSql(this.constructor.name, installs, options));
    }

    async down(runner: QueryRunner): Promise<void> {
      await runner.query(uninstallSql(this.constructor.name));
    }
  };
}

/**
 * The SQL that installs the schema `preheat` and the triggers of these caches, and the SQL that
 * removes them. Both can be run again. The DataSource supplies only names, and is not queried.
 */
export function preheatSql(
  dataSource: DataSource,
  caches: readonly CacheClass[],
  options: InstallOptions = {},
): PreheatSql {
  const installs = installsOf(caches, dataSource);
  const installer = `SQL for ${installs
    .map(({ cache }) => cache)
    .sort()
    .join(', ')}`;
  return { up: installSql(installer, installs, options), down: uninstallSql(installer) };
}

/** `preheatSql` for the one DataSource and all the caches that these modules export. It connects to nothing. */
export async function preheatSqlOf(
  modules: readonly object[],
  options?: InstallOptions,
): Promise<PreheatSql> {
  const exported = [...new Set<unknown>(await Promise.all(modules.flatMap(Object.values).flat()))];
  const dataSources = exported.filter((value) => isDataSource(value));
  const caches = exported.filter((value) => typeof value === 'function' && hasCacheOptions(value));
  const [dataSource] = dataSources;
  if (!dataSource || dataSources.length > 1) {
    throw new SetupError(
      `The files export ${dataSources.length} DataSources. Include exactly one, as you would for TypeORM's own command.`,
    );
  }
  if (caches.length === 0) {
    throw new SetupError('The files export no class with @Cached. Include those that define your caches.');
  }
  return preheatSql(await unconnected(dataSource.options), caches as CacheClass[], options);
}

function installsOf(caches: readonly CacheClass[], dataSource: DataSource): Install[] {
  return caches.map((type) => watchesOf(type, dataSource));
}

async function hasColumns(
  runner: QueryRunner,
  { table, by, columns = [], ignored, visible }: Watch,
): Promise<boolean> {
  const sql = 'SELECT attname AS name FROM pg_attribute WHERE attrelid = to_regclass($1)';
  const present = (await runner.query(sql, [tableSql(table)])) as { name: string }[];
  return [...by, ...columns, ...ignored, ...Object.keys(visible)].every((column) =>
    present.some(({ name }) => name === column),
  );
}
