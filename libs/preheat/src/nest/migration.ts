import type { DataSource, MigrationInterface, QueryRunner } from 'typeorm';
import { defineCache } from '../cache/definition.js';
import { CHANGE_LOG_SQL } from '../freshness/change-log-sql.js';
import { createTrigger, dropTrigger } from '../freshness/trigger-sql.js';
import { WARMUP_TABLES_SQL } from '../stores/warmup-tables-sql.js';

type CacheClass = abstract new (...args: never[]) => object;

const DROP_SCHEMA_IF_UNUSED = `
DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('preheat') AND prorettype = 'trigger'::regtype) THEN
    DROP SCHEMA IF EXISTS preheat CASCADE;
  END IF;
END $$;
`;

/**
 * The SQL that installs the schema `preheat` and the triggers of these caches, and the SQL that
 * removes them. Both can be run again. The DataSource supplies only names, and is not queried.
 */
export function preheatSql(
  dataSource: DataSource,
  caches: readonly CacheClass[],
): { up: string; down: string } {
  const all = caches.flatMap((cache) => defineCache(cache, dataSource).triggered);
  const watches = [...new Map(all.map((watch) => [watch.trigger, watch])).values()];
  return {
    up: [
      'CREATE SCHEMA IF NOT EXISTS preheat;\n',
      CHANGE_LOG_SQL,
      WARMUP_TABLES_SQL,
      ...watches.map(createTrigger),
    ].join(''),
    down: [...watches.map(dropTrigger), DROP_SCHEMA_IF_UNUSED].join(''),
  };
}

/** `export class Preheat1798761600000 extends preheatMigration([ProductCache]) {}` */
export function preheatMigration(caches: readonly CacheClass[]): new () => MigrationInterface {
  return class {
    async up(runner: QueryRunner): Promise<void> {
      await runner.query(preheatSql(runner.dataSource, caches).up);
    }

    async down(runner: QueryRunner): Promise<void> {
      await runner.query(preheatSql(runner.dataSource, caches).down);
    }
  };
}
