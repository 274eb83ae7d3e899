import { EventEmitter } from 'node:events';
import { expect, it } from '@jest/globals';
import pg from 'pg';
import { Cache, Cached } from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import { freePort, withPort } from '../../support/index.js';
import { cached, methodApps, untilKept } from '../methods/app.js';

const { start, newPool } = methodApps(`
  CREATE TABLE items (id int PRIMARY KEY, price int, note text, nothing text);
  INSERT INTO items VALUES (1, 10, '')`);

type NativeConfig = pg.PoolConfig & { nativeConnectionString?: string; pipeline?: boolean };

/** A stand-in for pg-native's client, which needs a compiler. It tells of rows and transactions by libpq's calls. */
class NativeClient extends pg.Client {
  private rows: (string | null)[][] = [];
  private status = 'I';
  readonly native = Object.assign(new EventEmitter(), {
    _types: pg.types as pg.CustomTypesConfig,
    getTransactionStatus: () => this.status,
    pq: {
      ntuples: () => this.rows.length,
      nfields: () => this.rows[0]?.length ?? 0,
      getvalue: (row: number, field: number) => this.rows[row]?.[field] ?? '',
      getisnull: (row: number, field: number) => this.rows[row]?.[field] === null,
    },
  });

  constructor(config: NativeConfig = {}) {
    const { nativeConnectionString, pipeline, ...options } = config;
    super({ ...options, connectionString: nativeConnectionString ?? options.connectionString });
    this.native._types = config.types ?? pg.types;
    // It parses by the connection's types, whatever the statement's are.
    const types = { getTypeParser: (type: number) => this.native._types.getTypeParser(type) };
    const query = this.query.bind(this) as (...statement: unknown[]) => unknown;
    this.query = ((sql: string | object, ...rest: unknown[]) =>
      query({ ...(typeof sql === 'string' ? { text: sql } : sql), types }, ...rest)) as pg.Client['query'];
    this.connection.on('dataRow', ({ fields }) => this.rows.push(fields));
    this.connection.on('readyForQuery', ({ status }) => (this.status = status));
    this.connection.on('commandComplete', () => {
      if (!pipeline) this.native.emit('result');
      this.rows = [];
    });
  }
}

it("caches pg-native's queries, and reads its own writes at once", async () => {
  const pool = newPool({ Client: NativeClient });
  // With the clock stopped, nothing but knowing of the write can bring a poll.
  await start([], { pool, queries: { maxStaleness: '100ms' }, clock: new ManualClock() });
  const read = async (on: Pick<pg.Pool, 'query'> = pool) => (await on.query('SELECT * FROM items')).rows[0];
  const writer = await pool.connect();
  expect(await cached(read)).toEqual({ id: 1, price: 10, note: '', nothing: null });

  await writer.query('UPDATE items SET price = 11');
  expect((await read()).price).toBe(11);

  await writer.query('BEGIN');
  await writer.query('UPDATE items SET price = 12');
  expect([(await read(writer)).price, (await cached(read)).price]).toEqual([12, 11]);
  await writer.query('COMMIT');
  expect((await read()).price).toBe(12);
  writer.release();
});

it('connects as pg-native does, and reads its own rows whatever type parsers that has', async () => {
  @Cached({ name: 'item', watch: 'items' })
  class Items extends Cache<number, object> {}
  const url = newPool().options.connectionString!;
  const config: NativeConfig = {
    Client: NativeClient,
    nativeConnectionString: url,
    connectionString: withPort(url, await freePort()),
    types: {
      getTypeParser: (type: number) =>
        type === pg.types.builtins.TEXT ? String : (text: string) => ({ text }),
    },
  };
  const pool = newPool(config);
  await start([Items], { pool, queries: true });

  expect((await cached(() => pool.query('SELECT id FROM items'))).rows).toEqual([{ id: { text: '1' } }]);
});

it('keeps no result whose rows it was not told of, as in a pipeline', async () => {
  const config: NativeConfig = { Client: NativeClient, pipeline: true };
  const pool = newPool(config);
  await start([], { pool, queries: true });

  for (let read = 0; read < 5; read++) {
    expect((await pool.query('SELECT id FROM items')).rows).toEqual([{ id: 1 }]);
    await untilKept();
  }
});
