import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import pg from 'pg';
import { Cache, Cached, Freshness, type LoadContext } from 'nestjs-preheat';
import type * as Embedded from '../../apps/catalog/src/database/embedded/embedded-postgres.js';
import { start } from '../integration/library/own-app.js';
import { PROJECT_ROOT, temporaryFolder } from '../support/index.js';

@Cached({ name: 'gross', watch: { table: 'items', columns: ['gross'] } })
class GrossPrices extends Cache<number, number> {
  override async load(ids: readonly number[], { query }: LoadContext<number>) {
    const rows = await query<{ id: number; gross: number }>(
      'SELECT id, gross FROM items WHERE id = ANY($1)',
      [ids],
    );
    return new Map(rows.map(({ id, gross }) => [id, gross]));
  }
}

// The embedded database is the tests' only Postgres that has virtual columns, which came with 18.
it('keeps a watched virtual column fresh, though a trigger sees no value in it', async () => {
  // Its thread needs the compiled file.
  const built = join(PROJECT_ROOT, 'dist/apps/catalog/src/database/embedded/embedded-postgres.js');
  const { EmbeddedPostgres } = (await import(built)) as typeof Embedded;
  const postgres = await EmbeddedPostgres.start(temporaryFolder());
  const pool = new pg.Pool(postgres.pool);
  await pool.query(`CREATE TABLE items (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net * 2) VIRTUAL);
    INSERT INTO items VALUES (1, 10)`);
  const app = await start([GrossPrices], { pool, install: true, feed: { shareConnection: true } });
  const after = async (sql: string) => {
    await pool.query(sql);
    await app.get(Freshness).catchUp();
    await app.get(GrossPrices).get(1);
    return app.get(GrossPrices).read(1);
  };

  expect(await after('SELECT')).toMatchObject({ value: 20, source: 'memory' });
  expect(await after('UPDATE items SET net = 11')).toMatchObject({ value: 22, source: 'memory' });
  expect(await after('ALTER TABLE items ALTER gross SET EXPRESSION AS (net * 3)')).toMatchObject({
    value: 33,
  });
  await app.close();
  await pool.end();
  await postgres.stop();
});
