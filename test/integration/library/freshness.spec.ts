import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { PreheatAdmin } from 'nestjs-preheat';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { eventually, type RedisServer, startRedis } from '../../support/index.js';
import { cleanUpLater, fleetOf, type FleetOptions, itemCache, range } from './fleet.js';

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

async function twoInstances(options: FleetOptions = {}) {
  const preheat = { redis: { url: redis.url, timeout: '2s' }, ...options.preheat };
  const fleet = await fleetOf(itemCache(), { ...options, preheat });
  const [a, b] = [await fleet.start(), await fleet.start()];
  const prices = async (id = 1) => [(await a.cache.get(id))?.price, (await b.cache.get(id))?.price];
  const session = async () => {
    const client = await fleet.database.connect();
    cleanUpLater(() => client.end());
    return client;
  };
  return { ...fleet, a, b, prices, session };
}

describe('a change made with plain SQL', () => {
  it('reaches both instances within the bound, for one load between them', async () => {
    const { a, b, prices, commit } = await twoInstances();
    expect(await prices()).toEqual([10, 10]);

    await commit('UPDATE items SET price = 12 WHERE id = 1');

    expect(await prices()).toEqual([12, 12]);
    expect([...a.cache.loads, ...b.cache.loads]).toEqual([[1], [1]]);
  });

  it('is followed through joined and child rows, and touches no other entry', async () => {
    const sql = `INSERT INTO makers VALUES (1, 'Old'), (2, 'Other'); UPDATE items SET "makerId" = id WHERE id < 3`;
    const { a, commit } = await twoInstances({ sql });
    await a.cache.getMany([1, 2, 3]);

    await commit(`UPDATE makers SET name = 'New' WHERE id = 1; INSERT INTO parts VALUES (1, 3)`);
    expect(await a.cache.getMany([1, 2, 3])).toMatchObject([
      { maker: 'New' },
      { maker: 'Other' },
      { parts: 1 },
    ]);
    await commit('UPDATE parts SET "itemId" = 2');
    expect(await a.cache.getMany([1, 2, 3])).toMatchObject([{ parts: 0 }, { parts: 1 }, { parts: 0 }]);

    expect(a.cache.loads).toEqual([
      [1, 2, 3],
      [1, 3],
      [2, 3],
    ]);
  });

  it.each([
    ['DELETE', 'DELETE FROM items WHERE id = 1'],
    ['TRUNCATE', 'TRUNCATE items'],
    ['hiding the row', 'UPDATE items SET listed = false'],
    ['a new primary key', 'UPDATE items SET id = 9 WHERE id = 1'],
    [
      'a replica session',
      'SET session_replication_role = replica; DELETE FROM items; RESET session_replication_role',
    ],
  ])('removes the entry when it is %s', async (_, statement) => {
    const { prices, commit } = await twoInstances();
    await prices();

    await commit(statement);

    expect(await prices()).toEqual([undefined, undefined]);
  });

  it('logs nothing if it changes no watched column, json included', async () => {
    const { database, commit } = await twoInstances({ sql: `UPDATE items SET notes = '{"a": 1}'` });

    await commit('UPDATE items SET views = views + 1, price = price');
    expect(await database.query('SELECT * FROM preheat.changes')).toEqual([]);
    await commit(`UPDATE items SET notes = '{"a": 2}' WHERE id = 2`);
    expect(await database.query('SELECT key FROM preheat.changes')).toEqual([{ key: '2' }]);
  });

  it('is logged as one table-wide change past 10,000 rows, and the next transaction counts afresh', async () => {
    const { database, prices, commit } = await twoInstances({ items: 15_000 });
    await prices(15_000);

    await commit('UPDATE items SET price = 12');
    expect(await prices(15_000)).toEqual([12, 12]);
    await commit('UPDATE items SET price = 13 WHERE id = 1');

    const counted =
      'SELECT count(key)::int AS keys, count(*) FILTER (WHERE key IS NULL)::int AS wide FROM preheat.changes';
    expect(await database.query(counted)).toEqual([{ keys: 10_001, wide: 1 }]);
  });

  it('is seen when made by a role with no rights in the preheat schema', async () => {
    const { database, prices, commit } = await twoInstances();
    const role = `writer_${new URL(database.url).pathname.slice(1)}`;
    await prices();

    await commit(
      `CREATE ROLE ${role}; GRANT ALL ON items TO ${role}; SET LOCAL ROLE ${role}; UPDATE items SET price = 12`,
    );

    expect(await prices()).toEqual([12, 12]);
  });

  it('is seen when it writes to, or truncates, one partition', async () => {
    const sql = `ALTER TABLE items RENAME TO plain;
      CREATE TABLE items (LIKE plain INCLUDING DEFAULTS) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF items FOR VALUES FROM (1) TO (100);
      INSERT INTO items SELECT * FROM plain`;
    const { prices, commit } = await twoInstances({ sql });
    await prices();

    await commit('UPDATE low SET price = 12');
    expect(await prices()).toEqual([12, 12]);
    await commit('TRUNCATE low');
    expect(await prices()).toEqual([undefined, undefined]);
  });
});

describe('transactions', () => {
  it.each([
    ['COMMIT', 12],
    ['ROLLBACK', 10],
  ])('show nothing while open, and after %s the price is %i', async (end, price) => {
    const { prices, session, clock } = await twoInstances();
    const writer = await session();
    await writer.query('BEGIN; SAVEPOINT inner_one; UPDATE items SET price = 12; RELEASE inner_one');
    clock.advance('101ms');
    expect(await prices()).toEqual([10, 10]);

    await writer.query(end);
    clock.advance('101ms');

    expect(await prices()).toEqual([price, price]);
  });

  it('both arrive when the first to write is the last to commit', async () => {
    const { prices, session, commit, clock } = await twoInstances();
    await Promise.all([prices(1), prices(2)]);
    const first = await session();
    await first.query('BEGIN; UPDATE items SET price = 11 WHERE id = 1');
    await commit('UPDATE items SET price = 22 WHERE id = 2');
    expect([await prices(1), await prices(2)]).toEqual([
      [10, 10],
      [22, 22],
    ]);

    await first.query('COMMIT');
    clock.advance('101ms');

    expect(await prices(1)).toEqual([11, 11]);
  });

  it('carry an invalidation with them', async () => {
    const { a, b, clock, prices } = await twoInstances();
    await prices();

    await a.dataSource.transaction(async (manager) => {
      await a.cache.invalidate(1, { manager });
      clock.advance('101ms');
      expect((await b.cache.read(1)).source).toBe('memory');
    });
    clock.advance('101ms');

    expect((await b.cache.read(1)).source).toBe('database');
  });

  it('are not needed to invalidate, and then the instance itself has caught up at once', async () => {
    const { a } = await twoInstances();
    await a.cache.getMany([1, 2]);

    await a.cache.invalidate(1);
    await a.cache.getMany([1, 2]);
    await a.cache.invalidateAll();
    await a.cache.getMany([1, 2]);

    expect(a.cache.loads).toEqual([[1, 2], [1], [1, 2]]);
  });
});

describe('a slow load that overlaps a write', () => {
  it.each(['a miss', 'a batch', 'a warm-up'])(
    'is never served to a later reader when it is %s',
    async (kind) => {
      const { a, commit, prices } = await twoInstances();
      const { hasRead, release } = a.cache.holdNextLoad();
      const slow =
        kind === 'a miss' ? a.cache.get(1) : kind === 'a batch' ? a.cache.getMany([1, 2]) : a.cache.pin(1);
      await hasRead;

      await commit('UPDATE items SET price = 12');
      await a.app.get(Feed).catchUp();
      const later = a.cache.get(1);
      release();
      await slow;

      expect((await later)?.price).toBe(12);
      expect(await prices()).toEqual([12, 12]);
    },
  );

  it('answers within two loads although the row changes during each', async () => {
    const { a, database, clock } = await twoInstances();
    a.cache.duringLoad = async () => {
      await database.query('UPDATE items SET price = price + 1');
      clock.advance('101ms');
      await a.app.get(Feed).catchUp();
    };
    const first = a.cache.get(1);
    await eventually(() => a.app.get(Feed).counts.changes > 0, { intervalMs: 0 });

    const seconds = await Promise.all(range(1, 20).map(() => a.cache.get(1)));

    expect((await first)?.price).toBe(10);
    expect(new Set(seconds.map((item) => item?.price))).toEqual(new Set([11]));
    expect(a.cache.loads).toHaveLength(2);
  });
});

describe('Redis is not trusted', () => {
  it('when it comes back with older data', async () => {
    const { a, start, commit } = await twoInstances();
    await a.cache.pin(1);
    await redis.command('SAVE');
    await commit('UPDATE items SET price = 12');
    await a.cache.get(1);

    await redis.kill();
    await redis.restart();
    const newcomer = await start();

    expect(await redis.command('EXISTS', newcomer.path.parts.shared.keyOf('1'))).toBe(1);
    expect((await newcomer.cache.get(1))?.price).toBe(12);
  });

  it.each([
    ['garbage', 'SET', 'not a record at all, though long enough to be taken for the head of one'],
    ['nothing', 'SET', ''],
    ['another type', 'LPUSH', 'x'],
  ])('when an entry is %s: it is a miss that heals', async (_, command, content) => {
    const { a, b } = await twoInstances();
    const key = a.path.parts.shared.keyOf('1');
    await redis.command('DEL', key);
    await redis.command(command, key, content);

    expect(await a.cache.read(1)).toMatchObject({ source: 'database', value: { price: 10 } });
    expect(await b.cache.read(1)).toMatchObject({ source: 'redis', value: { price: 10 } });
  });

  it('across releases: neither reads the other’s shape, and a write reaches both', async () => {
    const { a, start, commit } = await twoInstances();
    const next = await start({ as: itemCache({ shape: 2 }) });
    await a.cache.get(1);
    expect((await next.cache.read(1)).source).toBe('database');

    await commit('UPDATE items SET price = 12');

    expect([(await a.cache.get(1))?.price, (await next.cache.get(1))?.price]).toEqual([12, 12]);
  });
});

describe('an instance that starts later', () => {
  it('adopts what is unchanged in Redis, and loads only what has changed since', async () => {
    const { a, start, commit } = await twoInstances();
    await a.cache.pin([1, 2, 3]);
    await commit('UPDATE items SET price = 12 WHERE id = 2');

    const newcomer = await start();

    expect(await newcomer.cache.getMany([1, 2, 3])).toMatchObject([
      { price: 10 },
      { price: 12 },
      { price: 10 },
    ]);
    expect(newcomer.cache.loads).toEqual([[2]]);
  });

  it('distrusts what is older than a spell with the trigger off', async () => {
    const { a, start, commit } = await twoInstances();
    await a.cache.pin(1);
    const trigger = a.path.parts.definition.watches[0]?.trigger;
    await commit(`ALTER TABLE items DISABLE TRIGGER ${trigger}; UPDATE items SET price = 12;
      ALTER TABLE items ENABLE ALWAYS TRIGGER ${trigger}`);

    expect((await (await start()).cache.get(1))?.price).toBe(12);
    expect((await a.cache.get(1))?.price).toBe(12);
  });
});

describe('pruning', () => {
  const prune = async ({ a, database }: Awaited<ReturnType<typeof twoInstances>>) => {
    const age = `UPDATE preheat.marks SET taken_at = taken_at - interval '1 hour'`;
    await a.app.get(Feed).catchUp();
    await eventually(async () => {
      await database.query(age);
      await a.app.get(Feed).tidyLog();
      expect(await database.query('SELECT * FROM preheat.changes')).toEqual([]);
    });
  };

  it('hides no change from an instance that was paused, or from one that starts afterwards', async () => {
    const fleet = await twoInstances();
    const { b, database, clock, start } = fleet;
    await b.cache.pin(1);
    await database.query('UPDATE items SET price = 12');

    await prune(fleet);
    const newcomer = await start();
    expect((await newcomer.cache.get(1))?.price).toBe(12);
    clock.advance('101ms');

    expect((await b.cache.get(1))?.price).toBe(12);
    expect(b.app.get(Feed).counts.restarts).toBe(1);
  });

  it('keeps the rows of a transaction that was open all along', async () => {
    const fleet = await twoInstances();
    const writer = await fleet.session();
    await writer.query('BEGIN; UPDATE items SET price = 12 WHERE id = 1');
    await fleet.commit('UPDATE items SET price = 22 WHERE id = 2');
    await fleet.prices();

    await prune(fleet);
    await writer.query('COMMIT');
    fleet.clock.advance('101ms');

    expect(await fleet.prices()).toEqual([12, 12]);
  });
});

describe('a missing trigger', () => {
  it('is reported, and its cache reads from Postgres until it is back', async () => {
    const { a, commit } = await twoInstances();
    const trigger = a.path.parts.definition.watches[0]?.trigger;
    await a.cache.get(1);

    await commit(`ALTER TABLE items DISABLE TRIGGER ${trigger}`);
    await a.cache.get(1);
    await commit('UPDATE items SET price = 12');

    expect(await a.cache.read(1)).toMatchObject({ source: 'database', value: { price: 12 } });
    expect(a.health()).toMatchObject({ status: 'degraded', reasons: ['A trigger is missing or disabled.'] });
    expect((await a.app.get(PreheatAdmin).status()).troubles).toEqual([
      expect.stringContaining(`${trigger}`),
    ]);

    await commit(`UPDATE items SET price = 13; ALTER TABLE items ENABLE ALWAYS TRIGGER ${trigger}`);
    expect((await a.cache.get(1))?.price).toBe(13);
    expect((await a.cache.read(1)).source).toBe('memory');
  });

  it('is noticed when the table is swapped for another', async () => {
    const { prices, commit } = await twoInstances();
    await prices();

    await commit(`CREATE TABLE fresh (LIKE items INCLUDING ALL); INSERT INTO fresh (id, price) VALUES (1, 12);
      ALTER TABLE items RENAME TO retired; ALTER TABLE fresh RENAME TO items`);

    expect(await prices()).toEqual([12, 12]);
  });
});

describe('a new epoch', () => {
  it('voids every entry, and drops log rows that came with a dump', async () => {
    const { a, database, prices, commit } = await twoInstances();
    await prices();
    const trigger = a.path.parts.definition.watches[0]?.trigger;

    await commit(`UPDATE items SET price = 12; DELETE FROM preheat.changes; DELETE FROM preheat.epoch;
      INSERT INTO preheat.changes VALUES ('999999999', '${trigger}', '1', false)`);

    expect(await prices()).toEqual([12, 12]);
    expect(await database.query('SELECT * FROM preheat.changes')).toEqual([]);
  });
});
