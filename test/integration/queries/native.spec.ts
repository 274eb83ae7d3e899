import { EventEmitter } from 'node:events';
import { expect, it } from '@jest/globals';
import pg from 'pg';
import { ManualClock } from 'nestjs-preheat/testing';
import { cached, methodApps } from '../methods/app.js';

const { start, newPool } = methodApps(`
  CREATE TABLE items (id int PRIMARY KEY, price int, note text, nothing text);
  INSERT INTO items VALUES (1, 10, '')`);

/** A stand-in for pg-native's client, which needs a compiler. It tells of rows and transactions by libpq's calls. */
class NativeClient extends pg.Client {
  private rows: (string | null)[][] = [];
  private status = 'I';
  readonly native = Object.assign(new EventEmitter(), {
    getTransactionStatus: () => this.status,
    pq: {
      ntuples: () => this.rows.length,
      nfields: () => this.rows[0]?.length ?? 0,
      getvalue: (row: number, field: number) => this.rows[row]?.[field] ?? '',
      getisnull: (row: number, field: number) => this.rows[row]?.[field] === null,
    },
  });

  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.on('dataRow', ({ fields }) => this.rows.push(fields));
    this.connection.on('readyForQuery', ({ status }) => (this.status = status));
    this.connection.on('commandComplete', () => {
      this.native.emit('result');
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
