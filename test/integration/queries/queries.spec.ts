import { beforeAll, describe, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { CachedMethod, Freshness, PreheatAdmin, Savings, uncached } from 'nestjs-preheat';
import { expectNoStatements, ManualClock } from 'nestjs-preheat/testing';
import { startProxy } from '../../support/index.js';
import { type App, cached, methodApps, untilKept } from '../methods/app.js';

const ROLE = `clerk_${process.pid}_${Date.now()}`;
const { start, commit, database, newPool, closeLater } = methodApps(`
  CREATE TABLE makers (id int PRIMARY KEY, name text);
  CREATE TABLE items (id int PRIMARY KEY, maker_id int REFERENCES makers, price int, tenant text);
  INSERT INTO makers VALUES (1, 'Ann'), (2, 'Bob');
  INSERT INTO items SELECT n, 2 - n % 2, 10, 'acme' FROM generate_series(1, 20) n;
  UPDATE items SET tenant = 'zenith' WHERE id = 2;
  CREATE TABLE kinds (id int PRIMARY KEY, at timestamptz, big bigint, data jsonb, bytes bytea, list int[], span interval, nothing text);
  INSERT INTO kinds VALUES (1, '2020-01-01Z', 9007199254740993, '{"a": [1]}', '\\x00ff', '{1,2}', '1 day');
  CREATE TABLE scratch (id int PRIMARY KEY);
  CREATE TABLE sessions (id int PRIMARY KEY);
  CREATE SCHEMA other; CREATE TABLE other.items (id int PRIMARY KEY, price int); INSERT INTO other.items VALUES (1, 77);
  CREATE FUNCTION act_for(text) RETURNS text STABLE LANGUAGE sql AS $$ SELECT set_config('app.tenant', $1, false) $$;
  CREATE ROLE ${ROLE}; GRANT SELECT ON items TO ${ROLE};
  ALTER TABLE items ENABLE ROW LEVEL SECURITY;
  CREATE POLICY of_tenant ON items USING (tenant = current_setting('app.tenant', true))`);

const PRICE = 'SELECT price FROM items WHERE id = $1';
let app: App;
let pool: pg.Pool;
beforeAll(async () => {
  // With the clock stopped no poll comes by itself, and no wait runs out.
  app = await start([], { queries: { except: ['sessions'] }, clock: new ManualClock() });
  ({ pool } = app);
  await pool.query('SELECT FROM makers, items, other.items other, kinds, scratch');
});

const priceOf = async (id: number, on: Pick<pg.Pool, 'query'> = pool) =>
  (await on.query(PRICE, [id])).rows[0]?.price;

async function onOneConnection(work: (client: pg.PoolClient) => Promise<unknown>) {
  const client = await pool.connect();
  await work(client).finally(() => client.release(true));
}

describe('a hit', () => {
  const own = { getTypeParser: () => (text: string) => `<${text}>` };

  it.each([{}, { rowMode: 'array' }, { types: own }, { name: 'kinds' }])(
    'is what Postgres gives, with %j',
    async (options) => {
      const text = 'SELECT *, 1 AS id, 2 AS "__proto__" FROM kinds WHERE id = $1';
      const read = () => pool.query({ text, values: [1], ...options } as pg.QueryConfig);
      const { command, rowCount, oid, fields, rows, constructor } = await uncached(read);

      const hit = await cached(read);

      expect(hit).toBeInstanceOf(constructor);
      expect([hit.command, hit.rowCount, hit.oid, hit.fields, hit.rows]).toStrictEqual([
        command,
        rowCount,
        oid,
        fields,
        rows,
      ]);
    },
  );

  it('can be sent as JSON, and holds nothing of its connection', async () => {
    const hit = await cached(() => pool.query(PRICE, [1]));

    expect(JSON.stringify(hit)).not.toContain('127.0.0.1');
  });

  it("is its caller's own to change, and comes by a callback too", async () => {
    const text = 'SELECT data FROM kinds WHERE id = 1';
    (await cached(() => pool.query(text))).rows[0].data.a.push(2);

    const rows = await expectNoStatements(
      () => new Promise((resolve) => pool.query(text, (_, result) => resolve(result.rows))),
    );

    expect(rows).toEqual([{ data: { a: [1] } }]);
  });

  it('keeps its place before a write that is queued behind it', async () => {
    await onOneConnection(async (client) => {
      const before = await cached(() => priceOf(3, client));
      const write = () => client.query('UPDATE items SET price = price + 1 WHERE id = 3');

      const [first, , second] = await Promise.all([priceOf(3, client), write(), priceOf(3, client)]);

      expect([first, second]).toEqual([before, before + 1]);
    });
  });

  it('outlasts writes to other rows, also of a joined table', async () => {
    const read = async () =>
      (await pool.query('SELECT name FROM items JOIN makers m ON m.id = maker_id WHERE items.id = 1')).rows;
    await cached(read);

    await commit("UPDATE makers SET name = 'Rob' WHERE id = 2; UPDATE items SET price = 11 WHERE id = 4");
    expect(await expectNoStatements(read)).toEqual([{ name: 'Ann' }]);

    await database().query("UPDATE makers SET name = 'Amy' WHERE id = 1");
    expect(await read()).toEqual([{ name: 'Amy' }]);
  });

  it('shares a look-up of joined rows with other statements, until the next commit', async () => {
    const join = (column: string, id: number) => async () =>
      (
        await pool.query(
          `SELECT ${column} AS it FROM items JOIN makers m ON m.id = maker_id WHERE items.id = ${id}`,
        )
      ).rows[0].it;
    for (const column of ['name', 'm.id']) await cached(join(column, 17));
    const sent = jest.spyOn(pg.Client.prototype, 'query');

    // With no hit between them there is no poll, at which another test's commit would move the stamp.
    for (const column of ['name', 'm.id']) await join(column, 19)();
    await untilKept();
    const lookUps = sent.mock.calls.filter(([config]) => JSON.stringify(config).includes('AS found'));
    sent.mockRestore();
    expect(lookUps).toHaveLength(1);

    await commit('UPDATE items SET maker_id = 2 WHERE id = 19');
    await cached(join('name', 19));
    await commit("UPDATE makers SET name = 'Robin' WHERE id = 2");
    expect(await join('name', 19)()).toBe('Robin');
  });

  it('outlasts writes to other joined rows from its first load, in a cached method', async () => {
    @Injectable()
    class Makers {
      constructor(private readonly own: pg.Pool) {}

      @CachedMethod()
      async ofItem(below: number) {
        const sql =
          'SELECT m.id FROM items JOIN makers m ON m.id = maker_id WHERE items.id = 1 AND price < $1';
        return (await this.own.query(sql, [below])).rows;
      }
    }
    const other = await start([Makers], { clock: new ManualClock() });
    for (let below = 100; below <= 130; below++) await other.get(Makers).ofItem(below);

    await commit("UPDATE makers SET name = 'Bo' WHERE id = 2");

    expect(await expectNoStatements(() => other.get(Makers).ofItem(130))).toEqual([{ id: 1 }]);
    await other.close();
  });

  it('outlasts an unrelated function', async () => {
    await cached(() => priceOf(5));

    await commit("CREATE FUNCTION unrelated() RETURNS int LANGUAGE sql AS 'SELECT 1'");

    expect(await expectNoStatements(() => priceOf(5))).toBe(10);
  });
});

describe('an exact read sees at once', () => {
  it("each of another process's commits", async () => {
    for (let price = 0; price < 20; price++) {
      await cached(() => priceOf(6));
      await database().query('UPDATE items SET price = $1 WHERE id = 6', [price]);

      expect(await priceOf(6)).toBe(price);
    }
  });

  it("another process's TRUNCATE, and its own process's DDL", async () => {
    const read = async () => (await pool.query('SELECT * FROM scratch')).rows;
    await commit('INSERT INTO scratch VALUES (1)');
    await cached(read);

    await database().query('TRUNCATE scratch');
    expect(await read()).toEqual([]);

    await commit('INSERT INTO scratch VALUES (2)');
    await cached(read);
    await pool.query("ALTER TABLE scratch ADD note text DEFAULT 'new'");
    expect([await read(), await read()]).toEqual(Array(2).fill([{ id: 2, note: 'new' }]));
  });

  it('DDL on a joined table of which it read no row', async () => {
    const text = 'SELECT s.* FROM items LEFT JOIN scratch s ON s.id = maker_id WHERE items.id = 99';
    await cached(() => pool.query(text));
    await untilKept();

    await commit('ALTER TABLE scratch ADD more int');

    expect((await pool.query(text)).fields.at(-1)?.name).toBe('more');
  });

  it('what its own transaction has written, and the error of one that has failed', async () => {
    await onOneConnection(async (client) => {
      await cached(() => priceOf(7, client));
      await client.query('BEGIN; UPDATE items SET price = 99 WHERE id = 7');
      expect([await priceOf(7, client), await priceOf(7)]).toEqual([99, 10]);

      await client.query('ROLLBACK');
      await client.query('BEGIN; SELECT 1 / 0').catch(() => {});
      await expect(priceOf(7, client)).rejects.toMatchObject({ code: '25P02' });
    });
  });
});

describe('the session is part of the key', () => {
  it('with its search path, time zone and temporary tables', async () => {
    await onOneConnection(async (client) => {
      const time = async () => (await client.query('SELECT at::text FROM kinds')).rows[0].at;
      await client.query("SET TIME ZONE 'UTC'");
      expect([await cached(() => priceOf(1, client)), await cached(time)]).toEqual([
        10,
        '2020-01-01 00:00:00+00',
      ]);

      await client.query("SET search_path = other, public; SET TIME ZONE 'Asia/Tokyo'");
      expect([await cached(() => priceOf(1, client)), await cached(time)]).toEqual([
        77,
        '2020-01-01 09:00:00+09',
      ]);

      await client.query('CREATE TEMPORARY TABLE items AS SELECT 1 AS id, 5 AS price');
      expect([await priceOf(1, client), await priceOf(1, client)]).toEqual([5, 5]);
    });
  });

  it.each(["SET app.tenant = '%'", "SELECT set_config('app.tenant', '%', false)", "SELECT act_for('%')"])(
    'with its role, and what a policy reads after %s',
    async (set) => {
      await onOneConnection(async (client) => {
        await cached(() => priceOf(2, client));
        await client.query(`SET ROLE ${ROLE}`);
        for (const [tenant, price] of [
          ['zenith', 10],
          ['acme', undefined],
          ['zenith', 10],
        ] as const) {
          await client.query(set.replace('%', tenant));

          expect([await priceOf(2, client), await cached(() => priceOf(2, client))]).toEqual([price, price]);
        }
      });
    },
  );

  it('so a role that may not read gets its error', async () => {
    await onOneConnection(async (client) => {
      await cached(() => client.query('SELECT * FROM makers'));
      await client.query(`SET ROLE ${ROLE}`);

      await expect(client.query('SELECT * FROM makers')).rejects.toMatchObject({ code: '42501' });
    });
  });
});

it.each<[string, RegExp]>([
  ['SELECT 1', /reads no table/],
  ['SELECT * FROM sessions', /`except` lists/],
  ['SELECT now() FROM makers', /calls now\(\)/],
  ["SELECT repeat('x', 600000) FROM makers", /very large/],
])('sends %s to Postgres each time, and says why', async (text, reason) => {
  for (let times = 0; times < 2; times++) await pool.query(text);

  await expect(expectNoStatements(() => pool.query(text))).rejects.toThrow(reason);
});

it('answers fifty callers with one statement, and counts what that saves with no value in sight', async () => {
  const read = (id: number) =>
    pool.query(`SELECT tenant FROM items WHERE id = ${id} AND tenant <> E'sec\\nret'`);
  const usage = () =>
    app
      .get(Savings)
      .report()
      .statements.find(({ sql }) => sql.startsWith('SELECT tenant'));
  await read(8);

  await Promise.all(Array.from({ length: 50 }, () => read(9)));

  expect(usage()).toMatchObject({
    sql: 'SELECT tenant FROM items WHERE id = ? AND tenant <> ?',
    tables: ['public.items'],
    misses: 2,
    hits: 49,
  });
  expect(usage()?.savedMs).toBeGreaterThan(0);
});

it('explains a statement', async () => {
  await cached(() => priceOf(10));

  const { memory } = await app.get(PreheatAdmin).explain('queries', [PRICE, 10]);

  expect(memory).toMatchObject({ verdict: 'valid', entry: { dependsOn: ['public.items: where id is 10'] } });
});

it("under maxStaleness sees its own writes at once, and another's by the bound", async () => {
  const clock = new ManualClock();
  const bounded = await start([], { queries: { maxStaleness: '100ms' }, clock });
  const read = () => priceOf(11, bounded.pool);
  await cached(read);

  await database().query('UPDATE items SET price = 12 WHERE id = 11');
  expect(await expectNoStatements(read)).toBe(10);
  clock.advance('101ms');
  expect(await read()).toBe(12);

  await cached(read);
  await bounded.pool.query('UPDATE items SET price = 13 WHERE id = 11');
  expect([await read(), await read()]).toEqual([13, 13]);
  await bounded.close();
});

it('sends every query to Postgres while the feed is cut off, and with a pool of one waits for no other connection', async () => {
  const proxy = await startProxy(database().url);
  closeLater(() => proxy.stop());
  const cutOff = await start([], { queries: true, feed: { url: proxy.url }, pool: newPool({ max: 1 }) });
  await cached(() => priceOf(12, cutOff.pool));

  await proxy.stop();
  await database().query('UPDATE items SET price = 14 WHERE id = 12');
  expect(await priceOf(12, cutOff.pool)).toBe(14);

  await proxy.start();
  await cutOff.get(Freshness).catchUp();
  expect(await cached(() => priceOf(12, cutOff.pool))).toBe(14);
  await untilKept();
  await cutOff.close();
});
