import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Tables1798761600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE team (id integer PRIMARY KEY, name text NOT NULL);
      CREATE TABLE profile (
        "userId" uuid PRIMARY KEY,
        handle text NOT NULL UNIQUE,
        "displayName" text NOT NULL,
        "emailAddress" text NOT NULL,
        "teamId" integer REFERENCES team,
        "joinedAt" timestamptz NOT NULL DEFAULT now(),
        "deletedAt" timestamptz
      );
      CREATE TABLE setting (name text PRIMARY KEY, value jsonb NOT NULL);

      INSERT INTO team VALUES (1, 'Support');
      INSERT INTO profile VALUES (gen_random_uuid(), 'sample', 'Sample user', 'user@example.com', 1);
      INSERT INTO setting VALUES ('banner', '"Welcome"'), ('signUpsOpen', 'true');
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE profile, team, setting');
  }
}
