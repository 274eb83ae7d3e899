import { beforeAll, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { Redis } from 'ioredis';
import pg from 'pg';
import { CachedMethod, PreheatAdmin, type PreheatOptions, Savings } from 'nestjs-preheat';
import { expectNoStatements } from 'nestjs-preheat/testing';
import { createDatabase, eventually, startRedis } from '../../support/index.js';
import { type App, methodApps, untilKept } from '../methods/app.js';

const TABLES = `CREATE TABLE users (id int PRIMARY KEY, token text UNIQUE, hash text);
  INSERT INTO users SELECT n, 'token-' || n, 'hash-' || n FROM generate_series(1, 9) n`;
const { start, commit, database, newPool, closeLater, warnings } = methodApps(TABLES);

const BY_TOKEN = 'SELECT hash FROM users WHERE token = $1';
const hashOf = async ({ pool }: App, id: number) =>
  (await pool.query(BY_TOKEN, [`token-${id}`])).rows[0]?.hash;

@Injectable()
class Logins {
  constructor(private readonly pool: pg.Pool) {}

  @CachedMethod({ policy: 'ttl', warmup: { detectHot: true } })
  async elsewhere(password: string) {
    return `hash-of-${password}`;
  }

  @CachedMethod({ ttl: '1m' })
  async first() {
    return (await this.pool.query('SELECT hash FROM users WHERE id = 1')).rows[0].hash;
  }
}

let redis: Redis;
let url: string;
beforeAll(async () => {
  const server = await startRedis();
  ({ url } = server);
  redis = new Redis(url);
  closeLater(() => server.stop());
  closeLater(() => redis.quit());
});

const shared = (prefix: string): PreheatOptions => ({
  queries: true,
  redis: { url, prefix, timeout: '10s' },
});
const isInRedis = async (app: App, id: number) =>
  (await app.get(PreheatAdmin).explain('queries', [BY_TOKEN, `token-${id}`])).redis.verdict === 'valid';

it('shares rows through Redis, where nobody can read a row or a parameter, or forge one', async () => {
  const [one, other] = [await start([Logins], shared('sealed')), await start([Logins], shared('sealed'))];
  await one.get(Logins).elsewhere('token-of-a-method');
  // A read that comes while the trigger is still being installed is not kept.
  for (const id of [1, 2, 3]) await eventually(async () => (await hashOf(one, id)) && isInRedis(one, id));
  expect(await expectNoStatements(() => hashOf(other, 1))).toBe('hash-1');

  const keys = await redis.keys('sealed*');
  await redis.config('SET', 'rdbcompression', 'no');
  const contentOf = async (some: string[]) =>
    (await Promise.all(some.map((key) => redis.dumpBuffer(key)))).join() + some.join();
  expect(await contentOf(keys)).not.toMatch(/token-|hash-/);
  // The dashboard's report may be there too, and names tables. The cache's own records hide even those.
  const records = keys.filter((key) => key.includes('queries:'));
  expect(records.length).toBeGreaterThanOrEqual(3);
  expect(await contentOf(records)).not.toMatch(/users/);

  const [second, third] = await Promise.all(
    [2, 3].map(async (id) => {
      const { key } = await one.get(PreheatAdmin).explain('queries', [BY_TOKEN, `token-${id}`]);
      return keys.find((name) => name.includes(key))!;
    }),
  );
  const record = (await redis.getBuffer(third!))!;
  await redis.set(second!, record);
  await redis.set(third!, record.map((byte, at) => (at === record.length - 30 ? byte ^ 1 : byte)) as Buffer);
  expect([await hashOf(other, 2), await hashOf(other, 3)]).toEqual(['hash-2', 'hash-3']);
  await Promise.all([one.close(), other.close()]);
});

it('shares rows only at their first hit, once looks in Redis have long been in vain', async () => {
  const app = await start([], shared('seldom'));
  await eventually(() => expectNoStatements(() => hashOf(app, 1)));
  for (let id = 100; id < 155; id++) await hashOf(app, id);
  await hashOf(app, 6);
  // Redis takes commands in order, so a write of the other would have come before this one's.
  await hashOf(app, 7);
  await expectNoStatements(() => hashOf(app, 7));

  await eventually(() => isInRedis(app, 7));
  expect(await isInRedis(app, 6)).toBe(false);
  await app.close();
});

it.each([
  ['Redis', () => shared('warm')],
  ['no Redis', (): PreheatOptions => ({ queries: true })],
])('replays the hot statements before a new instance is ready, with %s', async (_, options) => {
  const old = await start([], options());
  for (const id of [4, 5, 4, 5]) await hashOf(old, id);
  await old.close();
  const hash = String(Math.random());
  await commit('UPDATE users SET hash = $1 WHERE id = 5', [hash]);

  const next = await start([], options());

  expect(await expectNoStatements(async () => [await hashOf(next, 4), await hashOf(next, 5)])).toEqual([
    'hash-4',
    hash,
  ]);
  expect(JSON.stringify(await database().query('SELECT * FROM preheat.rankings'))).not.toMatch(
    /token-|users/,
  );
  await next.close();
});

it('runs nothing from a list of hot statements that has been tampered with', async () => {
  await commit(`UPDATE preheat.rankings SET ranking = json_build_object('sealed', overlay(ranking ->> 'sealed' PLACING 'AAAA' FROM 60))
    WHERE cache LIKE '%recipes'`);

  const next = await start([], { queries: true });

  await expect(expectNoStatements(() => hashOf(next, 4))).rejects.toThrow(/a miss/);
  await next.close();
});

it('observes with nothing installed, changes no answer, and names the tables that would pay', async () => {
  const bare = await createDatabase();
  closeLater(() => bare.drop());
  await bare.query(`${TABLES}; CREATE TABLE visits (id int)`);
  const app = await start([Logins], {
    queries: 'observe',
    install: false,
    pool: newPool({ connectionString: bare.url }),
  });
  const report = () => app.get(Savings).report();

  await eventually(async () => {
    await Promise.all([hashOf(app, 1), app.get(Logins).first(), app.pool.query('SELECT now() FROM visits')]);
    return report().statements.filter(({ hits, isLasting }) => hits > 0 || isLasting).length === 3;
  });
  await bare.query("UPDATE users SET hash = 'new'");

  expect([await hashOf(app, 1), await app.get(Logins).first()]).toEqual(['new', 'new']);
  expect(report()).toMatchObject({
    mode: 'observe',
    migration: 'npx nestjs-preheat sql --tables public.users',
  });
  expect(report().statements.at(-1)).toMatchObject({
    sql: 'SELECT now() FROM visits',
    reason: expect.stringMatching(/now/),
  });
  expect(report().methods.find(({ name }) => name === 'Logins.first')?.savedMs).toBeGreaterThan(0);
  await expect(expectNoStatements(() => hashOf(app, 1))).rejects.toThrow(/the work sent/);
  await app.close();
});

it('tells what an analysis found, though the statement never came again', async () => {
  const app = await start([], { queries: 'observe' });
  const usageOf = (part: string) =>
    app
      .get(Savings)
      .report()
      .statements.find(({ sql }) => sql.includes(part));

  await app.pool.query('SELECT token FROM users');
  await app.pool.query('SELECT count(*) FROM information_schema.columns');

  await eventually(() => usageOf('token')?.tables.length === 1 && usageOf('count')?.isLasting);
  expect(usageOf('token')?.reason).toBeUndefined();
  expect(usageOf('count')?.reason).toBe('it reads information_schema.columns, which can have no trigger.');
  await app.close();
});

it('observes with triggers, and counts each answer that it would have got wrong', async () => {
  const app = await start([], { queries: 'observe' });
  const total = () => app.get(Savings).report().total;
  await eventually(async () => (await hashOf(app, 6)) && total().hits > 0);
  await database().query("UPDATE users SET hash = 'logged' WHERE id = 6");
  const { hits } = total();
  await eventually(async () => (await hashOf(app, 6)) && total().hits > hits);
  await untilKept();
  expect(total().differences).toBe(0);

  await database().query(`BEGIN; UPDATE users SET hash = 'unlogged' WHERE id = 6;
    DELETE FROM preheat.changes WHERE xid = pg_current_xact_id(); COMMIT`);

  expect(await hashOf(app, 6)).toBe('unlogged');
  await eventually(() => total().differences === 1);
  expect(warnings).toContainEqual(expect.stringMatching(/would have given other rows.*token = \?/));
  await app.close();
});
