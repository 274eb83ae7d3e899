import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Tables1798761600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE profile (
        "userId" uuid PRIMARY KEY,
        "displayName" text NOT NULL,
        "emailAddress" text NOT NULL,
        "joinedAt" timestamptz NOT NULL DEFAULT now(),
        "deletedAt" timestamptz
      );
      CREATE TABLE setting (name text PRIMARY KEY, value jsonb NOT NULL);

      INSERT INTO profile VALUES ('7c9e6679-7425-40de-944b-e07fc1f90ae7', 'Sample user', 'user@example.com');
      INSERT INTO setting VALUES ('banner', '"Welcome"'), ('signUpsOpen', 'true');
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE profile, setting');
  }
}
