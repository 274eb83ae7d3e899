import { expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import {
  Cache,
  Cached,
  CachedMethod,
  Freshness,
  PreheatAdmin,
  PreheatHealthIndicator,
  uncached,
} from 'nestjs-preheat';
import { expectNoStatements, ManualClock } from 'nestjs-preheat/testing';
import { methodApps } from '../methods/app.js';

const { start, database, newPool } = methodApps(
  "CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, 'a')",
);

@Cached({ name: 'note', watch: { table: 'notes' }, warmup: { blocking: 10 } })
class NoteCache extends Cache<number, { body: string }> {}

@Injectable()
class Notes {
  constructor(
    private readonly pool: pg.Pool,
    readonly cache: NoteCache,
  ) {}

  @CachedMethod({ ttl: '1m' })
  async kept() {
    return (await this.pool.query('SELECT body FROM notes WHERE id = 1')).rows[0].body;
  }

  async inEveryWay() {
    const { rows } = await this.pool.query('SELECT body FROM notes');
    return [rows[0].body, await this.kept(), (await this.cache.get(1))?.body].join('');
  }
}

const write = (body: string) => database().query('UPDATE notes SET body = $1', [body]);

it('with enabled: false boots on a database with nothing installed, and leaves the pool as it is', async () => {
  const pool = newPool();
  const app = await start([Notes, NoteCache], {
    enabled: false,
    queries: true,
    pool,
    redis: 'redis://127.0.0.1:1',
  });
  const notes = app.get(Notes);
  expect(await notes.inEveryWay()).toBe('aaa');

  await write('b');
  await Promise.all([notes.cache.invalidate(1), notes.cache.warm(1), app.get(Freshness).catchUp()]);

  expect(await notes.inEveryWay()).toBe('bbb');
  expect(Object.hasOwn(pool, 'connect')).toBe(false);
  expect(await database().query("SELECT FROM pg_namespace WHERE nspname = 'preheat'")).toEqual([]);
  expect(app.get(PreheatHealthIndicator).check()).toMatchObject({ preheat: { status: 'up' } });
  await expect(app.get(PreheatAdmin).status()).resolves.toBeDefined();
  await expect(expectNoStatements(() => notes.kept())).rejects.toThrow(/only while an application/);
  await app.close();
});

it('sends one piece of work to Postgres with uncached()', async () => {
  const app = await start([Notes, NoteCache], {
    queries: { maxStaleness: '100ms' },
    clock: new ManualClock(),
  });
  const notes = app.get(Notes);
  await write('c');
  await app.get(Freshness).catchUp();
  await notes.inEveryWay();
  await write('d');

  expect(await uncached(() => notes.inEveryWay())).toBe('ddd');
  expect(await expectNoStatements(() => notes.inEveryWay())).toBe('ccc');
  await expect(expectNoStatements(() => uncached(() => notes.cache.get(1)))).rejects.toThrow(
    /a load of the cache "note"/,
  );

  await app.close();
});

it('sends all work to Postgres once it is switched off', async () => {
  const app = await start([Notes, NoteCache], { queries: true });
  const notes = app.get(Notes);

  await app.get(PreheatAdmin).setEnabled('*', false);
  await notes.inEveryWay();

  await expect(expectNoStatements(() => notes.inEveryWay())).rejects.toThrow(
    /switched off[^]*switched off[^]*a load of/,
  );
});
