import { describe, expect, it } from '@jest/globals';
import { UnavailableError } from 'nestjs-preheat';
import { ChangeLog } from '../../../libs/preheat/src/freshness/change-log.js';
import { FeedConnection } from '../../../libs/preheat/src/freshness/feed-connection.js';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { ON_A_STANDBY } from '../../../libs/preheat/src/postgres/primary.js';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache } from './fleet.js';

describe('a transaction of 12,000 rows', () => {
  async function afterBulkChange(read: (original: () => Promise<void>) => Promise<void>) {
    const { start, commit } = await fleetOf(itemCache({ guards: { existenceFilter: true } }), {
      items: 12_000,
    });
    const instance = await start();
    const { app, cache, path } = instance;
    await cache.getMany([1, 2, 11_000, 11_001]);
    await eventually(() => path.refuses('20000'));
    const log = app.get(ChangeLog);
    const original = log.readBacklog.bind(log);
    log.readBacklog = (...given) => read(() => original(...given));
    const feed = app.get(Feed);
    const isRead = new Promise((resolve) => feed.onVoid(resolve));

    await commit(
      'UPDATE items SET price = 12 WHERE id > 2; INSERT INTO items VALUES (20000), (20001), (20002)',
    );
    await feed.catchUp();
    return { ...instance, isRead };
  }

  it('holds no read up while it is being read, and then costs only the entries that it changed', async () => {
    let resume!: () => void;
    const paused = new Promise<void>((resolve) => (resume = resolve));
    const { cache, isRead } = await afterBulkChange((read) => paused.then(read));

    expect(await cache.getMany([11_000, 20_000])).toMatchObject([{ price: 12 }, { price: 10 }]);
    resume();
    await isRead;

    expect(await cache.read(1)).toMatchObject({ source: 'memory' });
    expect(await cache.getMany([11_001, 20_001])).toMatchObject([{ price: 12 }, { price: 10 }]);
    expect(cache.loads.slice(1).flat()).not.toContain(1);
  });

  it('voids every entry if it cannot be read', async () => {
    const { cache, isRead } = await afterBulkChange(() => Promise.reject(new Error('Connection terminated')));
    await isRead;

    expect(await cache.getMany([11_000, 20_000])).toMatchObject([{ price: 12 }, { price: 10 }]);
  });
});

it('loads a key once for readers who give up on a slow poll one after another', async () => {
  const { start, clock } = await fleetOf(itemCache());
  const { app, cache } = await start();
  const log = app.get(ChangeLog);
  const poll = log.poll.bind(log);
  const recovered = new AbortController();
  log.poll = (...given) => clock.sleep(5_000, recovered.signal).then(() => poll(...given));
  const pass = async (milliseconds: number) => {
    for (let left = milliseconds; left > 0; left -= 10) {
      clock.advance('10ms');
      await new Promise(setImmediate);
    }
  };
  await pass(110);
  const { hasRead, release } = cache.holdNextLoad();
  const first = cache.read(2);
  await pass(40);
  const second = cache.read(2);

  await pass(220);
  await hasRead;
  await pass(40);
  release();
  await Promise.all([first, second]);
  recovered.abort();

  expect(cache.loads).toEqual([[2]]);
});

it('lets a read that comes once in 15 s rely on the last poll', async () => {
  const { start, clock } = await fleetOf(itemCache());
  const { app, cache } = await start();
  await cache.get(1);
  const feed = app.get(Feed);
  clock.advance('15s');
  await feed.catchUp();
  const { polls } = feed.counts;

  clock.advance('90ms');
  await eventually(() => feed.counts.polls > polls);
  clock.advance('50ms');

  expect(cache.peek(1)?.value).toMatchObject({ price: 10 });
});

it('takes no report from a standby, which a pooler may have put behind an open connection', async () => {
  const { start, database } = await fleetOf(itemCache());
  const { app } = await start();
  const log = app.get(ChangeLog);
  await database.query(
    `CREATE FUNCTION public.pg_is_in_recovery() RETURNS boolean LANGUAGE sql AS 'SELECT true'`,
  );
  await app.get(Feed).catchUp();

  await app.get(FeedConnection).query('SET search_path = public, pg_catalog');

  await expect(log.poll(undefined)).rejects.toThrow(new UnavailableError(ON_A_STANDBY));
});
