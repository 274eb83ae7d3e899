import type { MigrationInterface, QueryRunner } from 'typeorm';

/** What imports remember of each other. */
export class ImportRecords1798761600300 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE products ADD source integer; -- tells apart the systems that gave out the source_ids

      CREATE TABLE imported_files (
        name text PRIMARY KEY,
        digest text NOT NULL -- of its content and the import's options
      )`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE products DROP source CASCADE; DROP TABLE imported_files');
  }
}
