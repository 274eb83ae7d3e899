import type { MigrationInterface, QueryRunner } from 'typeorm';

/**
 * Postgres 13 dumps a function's result column named json without quotes, and Postgres 18 cannot read that.
 * A type's column may have the name, so the loaders' functions that were stored with one now return a type.
 */
export class RestorableRoutines1798761601001 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`DO $$ DECLARE
      routine record;
    BEGIN
      FOR routine IN
        SELECT oid::regprocedure AS signature, proname || '_row' AS type, pg_get_functiondef(oid) AS definition,
          pg_get_function_result(oid) AS result
        FROM pg_proc WHERE proname ~ '^load_(products|offers)_[0-9a-f]{8}$' AND 'json' = ANY (proargnames) AND pg_function_is_visible(oid)
      LOOP
        EXECUTE format('CREATE TYPE %I AS %s; DROP FUNCTION %s; %s', routine.type, substr(routine.result, length('TABLE') + 1),
          routine.signature, replace(routine.definition, routine.result, 'SETOF ' || routine.type));
      END LOOP;
    END $$`);
  }

  /** The functions give the same rows as before. */
  async down(): Promise<void> {}
}
