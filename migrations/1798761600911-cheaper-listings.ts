import type { MigrationInterface, QueryRunner } from 'typeorm';
import { POSTPONE_LISTINGS, workOffSql } from './listings/triggers-sql.js';

/** A change of one price does less work as it commits. */
export class CheaperListings1798761600911 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    const [{ schema }] = (await runner.query('SELECT quote_ident(current_schema()) AS schema')) as [
      { schema: string },
    ];
    await runner.query(`${workOffSql(schema)}; ${POSTPONE_LISTINGS}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP FUNCTION postpone_listings CASCADE');
  }
}
