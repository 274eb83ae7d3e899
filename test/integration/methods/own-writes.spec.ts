import { AsyncLocalStorage } from 'node:async_hooks';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { Cache, Cached, CachedMethod, Freshness, PreheatAdmin } from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import { eventually } from '../../support/index.js';
import { type App, methodApps } from './app.js';

const { start, database, newPool, closeLater } = methodApps(`
  CREATE TABLE teams (id int PRIMARY KEY);
  CREATE TABLE "Users" (id int PRIMARY KEY, team_id int REFERENCES teams ON DELETE SET NULL, name text);
  CREATE TABLE audit (line text);
  CREATE TABLE renames (name text);
  CREATE VIEW people AS SELECT * FROM "Users";
  INSERT INTO teams VALUES (1);
  INSERT INTO "Users" VALUES (1, 1, 'Ann');
  CREATE FUNCTION rename_to(text) RETURNS void LANGUAGE sql AS 'UPDATE "Users" SET name = $1 WHERE id = 1';
  CREATE PROCEDURE call_me(text) LANGUAGE sql AS 'SELECT rename_to($1)';
  CREATE FUNCTION on_rename() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM rename_to(NEW.name); RETURN NEW; END';
  CREATE TRIGGER on_rename AFTER INSERT ON renames FOR EACH ROW EXECUTE FUNCTION on_rename()`);

/** As the libraries for ambient transactions do. */
const ambient = new AsyncLocalStorage<pg.PoolClient>();

@Cached({ name: 'user', watch: { table: 'Users' } })
class UserCache extends Cache<number, { name: string; team_id: number | null }> {}

@Injectable()
class Users {
  constructor(private readonly pool: pg.Pool) {}

  @CachedMethod()
  async nameOf(id: number) {
    const { rows } = await (ambient.getStore() ?? this.pool).query('SELECT name FROM "Users" WHERE id = $1', [
      id,
    ]);
    if (rows.length === 0) throw new Error('No such user');
    return rows[0].name as string;
  }

  @CachedMethod()
  async log(line: string) {
    const sql = "-- The caller's line\nINSERT INTO audit VALUES (nullif($1, ''))";
    await (ambient.getStore() ?? this.pool).query(sql, [line]);
  }

  @CachedMethod({ ignoreContext: true })
  async rename(name: string) {
    await (ambient.getStore() ?? this.pool).query('SELECT rename_to($1)', [name]);
  }
}

let app: App;
let [users, cache] = [] as unknown as [Users, UserCache];
beforeAll(async () => {
  // With the clock stopped, no poll comes by itself.
  app = await start([Users, UserCache], { clock: new ManualClock() });
  [users, cache] = [app.get(Users), app.get(UserCache)];
});

async function inTransaction(end: string, work: (client: pg.PoolClient) => Promise<unknown>, { pool } = app) {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await ambient.run(client, () => work(client));
  } finally {
    await client.query(end);
    client.release();
  }
}

describe("the next read sees a write through the application's pool", () => {
  it.each([
    `UPDATE "Users" SET name = '%' WHERE id = 1`,
    `/* why */ update -- it\n only public."Users" set name = '%'`,
    `-- Rename by key\nUPDATE "Users" SET name = '%' WHERE id = 1`,
    `INSERT INTO "Users" VALUES (1) ON CONFLICT (id) DO UPDATE SET name = '%'`,
    `WITH done AS (UPDATE "Users" SET name = '%' RETURNING id) SELECT * FROM done`,
    `SELECT 1; UPDATE "Users" SET name = '%'`,
    `BEGIN; UPDATE "Users" SET name = '%'; COMMIT`,
    `UPDATE people SET name = '%'`,
    `INSERT INTO renames VALUES ('%')`,
    `SELECT rename_to('%')`,
    `CALL call_me('%')`,
  ])('%s', async (write) => {
    const name = String(Math.random());
    await Promise.all([users.nameOf(1), cache.get(1)]);

    await app.pool.query(write.replace('%', name));

    expect(await Promise.all([users.nameOf(1), cache.get(1)])).toMatchObject([name, { name }]);
  });

  it('that inserts a row which was absent, or reaches it by a cascade', async () => {
    expect([await cache.get(2), await cache.get(1)]).toMatchObject([undefined, { team_id: 1 }]);

    await app.pool.query(`INSERT INTO "Users" VALUES (2, 1, 'Bob')`);
    expect(await cache.get(2)).toMatchObject({ name: 'Bob' });

    await app.pool.query('DELETE FROM teams');
    expect(await cache.get(1)).toMatchObject({ team_id: null });
  });
});

it('reads its own writes on the new pool of a DataSource that has connected again', async () => {
  const dataSource = await new DataSource({ type: 'postgres', url: database().url }).initialize();
  closeLater(() => dataSource.destroy());
  const own = (await start([UserCache], { dataSource, clock: new ManualClock() })).get(UserCache);
  await own.get(1);
  await dataSource.destroy();
  await dataSource.initialize();

  await dataSource.query(`UPDATE "Users" SET name = 'Again' WHERE id = 1`);

  expect(await own.get(1)).toMatchObject({ name: 'Again' });
  await app.get(Freshness).catchUp();
});

it('makes no hit wait for reads, or for writes to tables that no cache reads', async () => {
  const polls = async () => (await app.get(PreheatAdmin).status()).feed.polls;

  // Another application has booted, and after any DDL each write counts until the tables are mapped again.
  await eventually(async () => {
    await Promise.all([users.nameOf(1), cache.get(1)]);
    const before = await polls();

    await app.pool.query('INSERT INTO audit SELECT name FROM "Users"');
    await inTransaction('COMMIT', async (client) => {
      await client.query('SELECT * FROM "Users" FOR UPDATE; DELETE FROM audit');
      await users.nameOf(1);
    });

    expect(cache.peek(1)).toBeDefined();
    expect(await polls()).toBe(before);
  });
});

describe('a caller inside a transaction that has written', () => {
  it.each(['COMMIT', 'ROLLBACK'])(
    'sees its writes, which others see only after a %s that keeps them',
    async (end) => {
      const before = await users.nameOf(1);
      const id = end.length;

      await inTransaction(end, async (client) => {
        await client.query(
          `UPDATE "Users" SET name = '${end}' WHERE id = 1; INSERT INTO "Users" VALUES (${id}, NULL, 'New')`,
        );
        expect([await users.nameOf(1), await users.nameOf(id)]).toEqual([end, 'New']);
        expect(await ambient.exit(() => users.nameOf(1))).toBe(before);
      });

      expect(await users.nameOf(1)).toBe(end === 'COMMIT' ? end : before);
      expect(await users.nameOf(id).catch(() => 'None')).toBe(end === 'COMMIT' ? 'New' : 'None');
    },
  );

  it("has a method's write made inside it", async () => {
    await inTransaction('ROLLBACK', () => users.log('undone'));

    expect(await database().query("SELECT FROM audit WHERE line = 'undone'")).toEqual([]);
  });

  it("has the write of a method's SQL function made inside it, on the first call too", async () => {
    await inTransaction('ROLLBACK', () => users.rename('Undone'));

    expect(await database().query(`SELECT FROM "Users" WHERE name = 'Undone'`)).toEqual([]);
  });

  it('does not wait for the connection that it holds itself', async () => {
    const small = await start([Users], { pool: newPool({ max: 1 }) });

    await inTransaction('COMMIT', async () => expect(await small.get(Users).nameOf(2)).toBe('Bob'), small);
  });
});
