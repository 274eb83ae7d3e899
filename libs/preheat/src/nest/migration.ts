import { Logger } from '@nestjs/common';
import { pathToFileURL } from 'node:url';
import type { DataSource, MigrationInterface, QueryRunner } from 'typeorm';
import { hasCacheOptions } from '../cache/cached.js';
import { watchesOf } from '../cache/declaration.js';
import { messageOf, SetupError } from '../errors.js';
import { tableLabel, type TableName } from '../freshness/watch.js';
import { tableNamed } from '../tables/table-watch.js';
import type { Entity } from '../tables/watched-table.js';
import { dataSourceOf, isDataSource, unconnected } from '../typeorm/data-source.js';
import { metadataOf } from '../typeorm/entity-watch.js';
import { type Install, type InstallOptions, SCHEMA_SQL, triggersSql, uninstallSql } from './install-sql.js';

export interface PreheatSql {
  readonly up: string;
  readonly down: string;
}

/** A class with `@Cached`; or, for cached methods, an entity or the name of a table that they read. */
export type Installable = Entity;

/** What to install triggers for. `'all'` is every table that the role owns. */
type Wanted = readonly Installable[] | 'all';

/** `export class Preheat1798761600000 extends preheatMigration([ProductCache, Article, 'tags']) {}` */
export function preheatMigration(wanted: Wanted, options: InstallOptions = {}): new () => MigrationInterface {
  return class {
    async up(runner: QueryRunner): Promise<void> {
      const install = { installer: this.constructor.name, ...resolve(wanted, options, dataSourceOf(runner)) };
      await runner.query(SCHEMA_SQL);
      // On a new database an old migration runs with today's caches, which may watch what a later one creates.
      const sql = triggersSql(install, { ...options, isStrict: false });
      for (const { problem } of (await runner.query(sql)) as { problem: string }[])
        new Logger('Preheat').warn(`${problem} A later migration must install that trigger.`);
    }

    async down(runner: QueryRunner): Promise<void> {
      // An earlier version may have run `up`, so bring the schema's functions up to date first.
      await runner.query(SCHEMA_SQL + uninstallSql(this.constructor.name));
    }
  };
}

/**
 * The SQL that installs the schema `preheat` and these triggers, and the SQL that removes them.
 * Both can be run again. Entities need their DataSource, which supplies only names and is not queried.
 */
export function preheatSql(wanted: Wanted, options?: InstallOptions): PreheatSql;
export function preheatSql(
  dataSource: DataSource | undefined,
  wanted: Wanted,
  options?: InstallOptions,
): PreheatSql;
export function preheatSql(...given: unknown[]): PreheatSql {
  const hasDataSource = given[0] === undefined || isDataSource(given[0]);
  const [dataSource, wanted, options = {}] = (hasDataSource ? given : [undefined, ...given]) as [
    DataSource | undefined,
    Wanted,
    InstallOptions?,
  ];
  const install = resolve(wanted, options, dataSource);
  const names = [...install.caches.map(({ cache }) => cache), ...install.tables.map(tableLabel)];
  const installer = `SQL for ${install.allExcept ? 'all tables' : names.sort().join(', ')}`;
  return {
    up: SCHEMA_SQL + triggersSql({ installer, ...install }, { ...options, isStrict: true }),
    down: uninstallSql(installer),
  };
}

/** `preheatSql` for these tables, and for the caches that these modules, or compiled files, export. It connects to nothing. */
export async function preheatSqlOf(
  sources: readonly (object | string)[],
  { tables = [], ...options }: Omit<InstallOptions, 'except'> & { tables?: readonly string[] } = {},
): Promise<PreheatSql> {
  const { dataSource, caches } = await exportsOf(sources);
  if (caches.length + tables.length === 0) {
    throw new SetupError(
      'The files export no class with @Cached. Include those that define your caches, or name tables with --tables.',
    );
  }
  return preheatSql(dataSource && (await unconnected(dataSource.options)), [...caches, ...tables], options);
}

/** The cache classes and the DataSource that these modules, or compiled files, export. */
export async function exportsOf(sources: readonly (object | string)[]) {
  const modules: object[] = [];
  for (const source of sources) modules.push(...(typeof source === 'string' ? await load(source) : [source]));
  const exported = [...new Set<unknown>(await Promise.all(modules.flatMap(Object.values).flat()))];
  const [dataSource, ...others] = exported.filter(isDataSource);
  const caches = exported.filter(isCacheClass);
  if (others.length > 0) {
    throw new SetupError(
      `The files export ${others.length + 1} DataSources. Include exactly one, as you would for TypeORM's own command.`,
    );
  }
  return { dataSource, caches };
}

async function load(file: string): Promise<object[]> {
  try {
    const module = (await import(pathToFileURL(file).href)) as { default?: object };
    // Seen from here, the exports of a CommonJS module are its default export.
    return [module, module.default ?? {}];
  } catch (error) {
    const fix = 'Build the application, and name its compiled .js files.';
    throw new SetupError(`Cannot load ${file}. ${fix} (${messageOf(error)})`);
  }
}

const isCacheClass = (value: unknown): value is Extract<Installable, abstract new () => object> =>
  typeof value === 'function' && hasCacheOptions(value);

function resolve(
  wanted: Wanted,
  { except }: InstallOptions,
  dataSource?: DataSource,
): Omit<Install, 'installer'> {
  const listed = wanted === 'all' ? (except ?? []) : wanted;
  if (!Array.isArray(listed))
    throw new SetupError(
      `Expected a list of caches, entities and tables, or 'all', and got ${JSON.stringify(listed)}.`,
    );
  if (listed.includes(undefined))
    throw new SetupError('One of the caches or entities is undefined. Two files probably import each other.');
  if (wanted === 'all')
    return { caches: [], tables: [], allExcept: (except ?? []).map((one) => tableOf(one, dataSource)) };
  if (except)
    throw new SetupError("`except` goes only with 'all'. Leave those tables out of the list instead.");
  return {
    caches: wanted.filter(isCacheClass).map((type) => watchesOf(type, dataSource)),
    tables: wanted.flatMap((one) => (isCacheClass(one) ? [] : tablesReadWith(one, dataSource))),
  };
}

const isPlainTable = (entity: Entity, dataSource?: DataSource) =>
  typeof entity === 'string' && !dataSource?.hasMetadata(entity);

function tableOf(entity: Entity, dataSource: DataSource | undefined): TableName {
  return tableNamed(
    isPlainTable(entity, dataSource) ? (entity as string) : metadataOf(entity, dataSource).tablePath,
  );
}

/** An entity brings its eager relations, which each find reads too, and its junctions, which have no class to be named by. */
function tablesReadWith(entity: Entity, dataSource: DataSource | undefined): TableName[] {
  if (isPlainTable(entity, dataSource)) return [tableOf(entity, dataSource)];
  const found = new Set([metadataOf(entity, dataSource)]);
  for (const { eagerRelations, manyToManyRelations } of found) {
    for (const { inverseEntityMetadata: related } of eagerRelations)
      if (related.tableType !== 'view') found.add(related);
    for (const { junctionEntityMetadata: junction } of manyToManyRelations) if (junction) found.add(junction);
  }
  return [...new Set([...found].map(({ tablePath }) => tablePath))].map(tableNamed);
}
