import { describe, expect, it } from '@jest/globals';
import { eventually } from '../../support/index.js';
import { cleanUpLater, fleetOf, itemCache } from './fleet.js';

const withSetting = (url: string, setting: string) => `${url}?options=${encodeURIComponent(`-c ${setting}`)}`;

describe('a start on a busy database', () => {
  it('says what it waits for, and goes on once Postgres answers', async () => {
    const { start, database, logs } = await fleetOf(itemCache(), { realTime: true });
    const blocker = await database.connect();
    cleanUpLater(() => blocker.end());
    await blocker.query('BEGIN; LOCK preheat.epoch');

    const starting = start({ feed: { url: withSetting(database.url, 'lock_timeout=20') } });
    await eventually(() => logs.some((line) => /waiting for Postgres to answer the first poll/.test(line)));
    await blocker.query('COMMIT');

    expect(await (await starting).cache.get(1)).toMatchObject({ price: 10 });
  });

  it('does without a history that Postgres has no time for', async () => {
    const { start, database, commit } = await fleetOf(itemCache());
    await (await start()).app.close();
    await database.query(`UPDATE items SET price = 11;
      ALTER FUNCTION preheat.changes_between RENAME TO quickly;
      CREATE FUNCTION preheat.changes_between(a pg_snapshot, b pg_snapshot, most integer) RETURNS json
      LANGUAGE sql AS 'SELECT preheat.quickly(a, b, most) FROM pg_sleep(CASE WHEN most > 10000 THEN 60 ELSE 0 END)'`);

    const { cache } = await start();
    expect(await cache.get(1)).toMatchObject({ price: 11 });
    await commit('UPDATE items SET price = 12');
    expect(await cache.get(1)).toMatchObject({ price: 12 });
  });
});

describe('a primary that takes no writes', () => {
  it.each([true, false])('is read uncached, with the log installed: %s', async (isInstalled) => {
    const { start, database, logs, commit } = await fleetOf(itemCache(), { isInstalled });
    const url = withSetting(database.url, 'default_transaction_read_only=on');
    const { cache, health } = await start({ url, install: true });
    await cache.get(1);
    await commit('UPDATE items SET price = 11');

    const { source, value } = await cache.read(1);
    expect([source, value?.price]).toEqual(['database', 11]);
    expect(health()).toMatchObject({ status: 'degraded', reasons: [expect.stringContaining('read-only')] });
    expect(logs).toContainEqual(expect.stringContaining('is read-only'));
  });

  it('is cached once it takes them', async () => {
    const { start, database, clock, commit } = await fleetOf(itemCache());
    const setReadOnly = (value: string) =>
      database.query(
        `ALTER DATABASE ${new URL(database.url).pathname.slice(1)} SET default_transaction_read_only = ${value}`,
      );
    await setReadOnly('on');
    const { cache, catchUp } = await start();
    await setReadOnly('off');
    await database.query(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
      WHERE datname = current_database() AND application_name = 'preheat feed'`);
    clock.advance('5s');
    await catchUp();
    await cache.get(1);

    expect(await cache.read(1)).toMatchObject({ source: 'memory' });
    await commit('UPDATE items SET price = 12');
    expect(await cache.get(1)).toMatchObject({ price: 12 });
  });
});

describe('an instance that has slept', () => {
  it.each([
    [
      'the triggers have stopped logging',
      `SELECT setval('preheat.logging_until', 0); UPDATE items SET price = 12`,
    ],
    [
      'the log was pruned',
      `UPDATE items SET price = 12; DELETE FROM preheat.changes;
       UPDATE preheat.marks SET position = position + 1000`,
    ],
  ])('serves nothing old when %s', async (_, meanwhile) => {
    const { start, database, clock } = await fleetOf(itemCache());
    const { cache, catchUp, status } = await start();
    await cache.get(1);
    await catchUp();
    const { polls } = (await status()).feed;
    clock.advance('6m');
    await eventually(async () => (await status()).feed.polls > polls);

    await database.query(meanwhile);
    clock.advance('20m');
    // Only a feed that is asleep reports no lag after so long.
    expect((await status()).feed).toMatchObject({ isIdle: true, lag: 0 });

    expect(await cache.get(1)).toMatchObject({ price: 12 });
  });
});
