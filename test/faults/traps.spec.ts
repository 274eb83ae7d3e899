import { describe, expect, it } from '@jest/globals';
import { ExistenceFilters, Freshness, TieredRefresh, UnavailableError } from 'nestjs-preheat';
import { ChangeLog } from '../../libs/preheat/src/freshness/change-log.js';
import { KeyScan } from '../../libs/preheat/src/guards/key-scan.js';
import { outsideLoads } from '../../libs/preheat/src/postgres/load-context.js';
import { cleanUpLater, fleetOf, itemCache } from '../integration/library/fleet.js';
import { eventually, startProxy } from '../support/index.js';

const NEVER = new AbortController().signal;

describe('a poll', () => {
  it('takes no transaction id, which would count as a commit', async () => {
    const { database } = await fleetOf(itemCache());

    const [after] = await database.query(
      `SELECT preheat.status(), preheat.poll(0, 0, 0, '1:1:'); SELECT pg_current_xact_id_if_assigned() AS xid`,
    );

    expect(after).toEqual({ xid: null });
  });

  it('reads only new rows of a long log, although a transaction has been open all along', async () => {
    const { database, start } = await fleetOf(itemCache());
    await start();
    const open = await database.connect();
    cleanUpLater(() => open.end());
    await open.query('BEGIN; UPDATE items SET price = 12 WHERE id = 1');
    await database.query(`INSERT INTO preheat.changes (topic, key, gone)
      SELECT 'old', generate_series(1, 20000), false; ANALYZE preheat.changes`);
    const cursor = (await database.query('SELECT pg_current_snapshot()::text AS cursor'))[0]?.cursor;
    await database.query('UPDATE items SET price = 12 WHERE id = 2');
    const poller = await database.connect();
    cleanUpLater(() => poller.end());

    await poller.query('BEGIN');
    const polled = await poller.query('SELECT preheat.changes_between($1, pg_current_snapshot(), 10)', [
      cursor,
    ]);
    const read =
      await poller.query(`SELECT seq_tup_read + idx_tup_fetch AS count FROM pg_stat_xact_user_tables
      WHERE relid = 'preheat.changes'::regclass`);

    expect(polled.rows).toMatchObject([{ changes_between: [{ keys: [expect.stringContaining("'2'")] }] }]);
    expect(Number(read.rows[0].count)).toBeLessThan(10);
  });

  it('begins a new epoch when the position falls, as when a snapshot of the machine is restored', async () => {
    const log = (await (await fleetOf(itemCache())).start()).app.get(ChangeLog);
    const cursor = await log.poll(undefined);

    const position = cursor.position + 1_000_000;
    const poll = await log.poll({ ...cursor, position, snapshot: `${position}:${position}:` });

    expect(poll.epoch).not.toBe(cursor.epoch);
    expect(poll.changes).toBe('lost');
  });
});

describe('a trigger', () => {
  it('fires whatever the writer’s search path is', async () => {
    const { start, commit } = await fleetOf(itemCache());
    const { cache } = await start();
    await cache.get(1);

    await commit(`SET LOCAL search_path = ''; UPDATE public.items SET price = 12`);

    expect((await cache.get(1))?.price).toBe(12);
  });

  it('logs a delete that comes after 10,000 other rows, so the row is never served stale', async () => {
    const { start, commit, database, clock } = await fleetOf(itemCache(), { items: 10_010 });
    const network = await startProxy(database.url);
    const { app, cache } = await start({ url: network.url });
    await cache.get(1);
    await commit('UPDATE items SET price = 12; DELETE FROM items WHERE id = 1');
    await app.get(Freshness).catchUp();

    await network.stop();
    clock.advance('101ms');

    await expect(cache.read(1)).rejects.toThrow(UnavailableError);
  });
});

it('installs and prunes the log in a database that publishes all its tables', async () => {
  const options = { sql: 'CREATE PUBLICATION everything FOR ALL TABLES', realTime: true };
  const { start, database } = await fleetOf(itemCache(), options);
  await database.query('SELECT preheat.log_for(3600); UPDATE items SET price = 12');
  expect(await database.query('SELECT FROM preheat.changes')).not.toEqual([]);

  await start({ feed: { retention: '100ms' } });

  await eventually(async () => (await database.query('SELECT FROM preheat.changes')).length === 0);
});

it('ends a cached absence when a joined table, which may have hidden the row, changes', async () => {
  class OfKnownMakers extends itemCache() {
    override async load(ids, { manager }) {
      const sql =
        'SELECT items.id, price FROM items JOIN makers ON makers.id = "makerId" WHERE items.id = ANY($1)';
      return new Map<number, never>((await manager.query(sql, [ids])).map((row) => [row.id, row]));
    }
  }
  const { start, commit } = await fleetOf(OfKnownMakers, { sql: 'UPDATE items SET "makerId" = 1' });
  const { cache } = await start();
  expect(await cache.get(1)).toBeUndefined();

  await commit(`INSERT INTO makers VALUES (1, 'Ember & Iron')`);

  expect(await cache.get(1)).toMatchObject({ price: 10 });
});

it.each(['on a hit', 'by tier'])('never lets a slow refresh %s put an old row back', async (how) => {
  const tiers = [{ name: 'S', size: 1, every: '1h' }] as const;
  const refresh = how === 'by tier' ? { tiers } : { onHit: true };
  const { start, commit, clock } = await fleetOf(itemCache({ ttl: '1h', refresh }));
  const { app, cache, path } = await start();
  await cache.get(1);
  const refreshTiers = () => app.get(TieredRefresh).run(path, NEVER);
  await refreshTiers();
  const { hasRead, release } = cache.holdNextLoad();
  clock.advance('1h');
  await app.get(Freshness).catchUp();
  const refreshing = how === 'by tier' ? refreshTiers() : cache.get(1);
  await hasRead;

  await commit('UPDATE items SET price = 12');
  await app.get(Freshness).catchUp();
  const before = path.memory.get('1');
  release();
  await refreshing;
  await eventually(() => path.memory.get('1') !== before);

  expect((await cache.get(1))?.price).toBe(12);
});

it('does not hand the failure of a warm-up on to a reader who had joined it', async () => {
  const { cache } = await (await fleetOf(itemCache())).start();
  let reading: Promise<unknown> | undefined;
  cache.duringLoad = async () => {
    cache.duringLoad = undefined;
    reading = outsideLoads(() => cache.get(1));
    await new Promise(setImmediate);
    throw new UnavailableError('This connection was lost long ago.');
  };

  await expect(cache.pin(1)).rejects.toThrow('long ago');

  expect(await reading).toMatchObject({ price: 10 });
});

describe('the existence filter refuses no row', () => {
  const filtered = () => fleetOf(itemCache({ guards: { existenceFilter: true } }));

  it('that came with a new epoch', async () => {
    const { start, commit } = await filtered();
    const { path, cache } = await start();
    await eventually(() => path.refuses('4'));

    await commit('INSERT INTO items VALUES (4); DELETE FROM preheat.changes; DELETE FROM preheat.epoch');

    expect(await cache.get(4)).toMatchObject({ price: 10 });
  });

  it('although its trigger was disabled just as a rebuild began', async () => {
    const { start, commit } = await filtered();
    const { app, path, cache } = await start();
    await eventually(() => path.refuses('4'));
    const scan = app.get(KeyScan);
    scan.count = async () => {
      await commit('ALTER TABLE items DISABLE TRIGGER USER');
      await app.get(Freshness).catchUp();
      return 3;
    };
    await commit('TRUNCATE items');
    await app.get(Freshness).catchUp();
    await eventually(async () => (await app.get(ExistenceFilters).maintain(NEVER), path.excludes?.('4')));

    await commit('INSERT INTO items VALUES (4)');
    await app.get(Freshness).catchUp();

    expect((cache.peek(4) ?? (await cache.read(4))).value).toMatchObject({ price: 10 });
  });
});
