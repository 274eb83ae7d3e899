import { describe, expect, it, jest } from '@jest/globals';
import { UnavailableError } from 'nestjs-preheat';
import { ChangeLog } from '../../../libs/preheat/src/freshness/change-log.js';
import { FeedConnection } from '../../../libs/preheat/src/freshness/feed-connection.js';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { ON_A_STANDBY } from '../../../libs/preheat/src/postgres/postgres.js';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache } from './fleet.js';

const turn = () => new Promise(setImmediate);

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

/** An instance that holds item 1, and whose polls each end when the test says. */
async function withSlowPolls() {
  const { start, clock } = await fleetOf(itemCache());
  const instance = await start();
  await instance.cache.get(1);
  const feed = instance.app.get(Feed);
  await feed.catchUp();
  const log = instance.app.get(ChangeLog);
  const poll = log.poll.bind(log);
  let endPoll = () => {};
  const spy = jest.spyOn(log, 'poll').mockImplementation(async (cursor) => {
    await new Promise<void>((resolve) => (endPoll = resolve));
    return poll(cursor);
  });
  const pass = async (milliseconds: number) => {
    for (let left = milliseconds; left > 0; left -= 10) {
      clock.advance('10ms');
      await turn();
    }
    await turn();
  };
  const finishPoll = async () => {
    const { polls } = feed.counts;
    endPoll();
    await eventually(() => feed.counts.polls > polls);
  };
  const recover = () => (spy.mockRestore(), endPoll());
  return { ...instance, feed, clock, pass, finishPoll, recover };
}

it.each([900, 1_200])(
  'serves what is held at once, steadily degraded, while polls take %i ms',
  async (took) => {
    const { cache, feed, clock, health, pass, finishPoll, recover } = await withSlowPolls();
    await pass(110);
    let first: unknown;
    void cache.read(1).then((answer) => (first = answer));
    await pass(240);
    expect(first).toBeUndefined();
    await pass(10);
    expect(first).toMatchObject({ source: 'stale' });
    await pass(took - 330);
    await finishPoll();

    for (let poll = 0; poll < 3; poll++) {
      for (let part = 0; part < 3; part++) {
        expect(await cache.read(1)).toMatchObject({ source: 'stale' });
        expect(health()).toMatchObject({ status: 'degraded', reasons: [expect.stringContaining('slow')] });
        await pass(took / 3);
      }
      await finishPoll();
    }

    await pass(10);
    recover();
    await feed.catchUp();
    expect([(await cache.read(1)).source, health()?.status]).toEqual(['memory', 'degraded']);
    clock.advance('5s');
    await feed.catchUp();
    expect(health()?.status).toBe('up');
  },
);

it('loads a key once for readers who give up on a slow poll one after another', async () => {
  const { cache, pass, recover } = await withSlowPolls();
  await pass(110);
  const { hasRead, release } = cache.holdNextLoad();
  const first = cache.read(2);
  await pass(10);
  const second = cache.read(2);

  await pass(240);
  await hasRead;
  await pass(10);
  release();
  await Promise.all([first, second]);
  recover();

  expect(cache.loads).toEqual([[1], [2]]);
});

it('sets as few timers for a thousand readers of a late feed as for one', async () => {
  const { cache, clock, pass, recover } = await withSlowPolls();
  await pass(110);
  const first = cache.read(1);
  const timers = jest.spyOn(clock, 'after');

  const others = Array.from({ length: 1_000 }, () => cache.read(1));
  await turn();
  expect(timers).not.toHaveBeenCalled();
  recover();

  expect(new Set((await Promise.all([first, ...others])).map(({ source }) => source))).toEqual(
    new Set(['memory']),
  );
});

it('shares no wait with a reader for whom the poll under way is too old', async () => {
  const { cache, feed, clock, pass, finishPoll, recover } = await withSlowPolls();
  await pass(40);
  feed.noteCommit();
  const answered: string[] = [];
  // Both must see the commit, and so wait for the poll after this one.
  const early = cache.get(1).then(() => answered.push('early'));
  await finishPoll();
  clock.advance('101ms');
  const late = cache.get(1).then(() => answered.push('late'));

  await finishPoll();
  await early;
  await turn();
  expect(answered).toEqual(['early']);
  recover();
  await late;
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
