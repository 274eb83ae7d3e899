import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { DataSource } from 'typeorm';
import { query } from '../../support/database.js';
import { eventually, type PostgresServer, startPostgres } from '../../support/index.js';
import { cached, methodApps } from '../methods/app.js';

const { start, newPool } = methodApps('');

const PRICE = 'SELECT price FROM items WHERE id = 1';
let primary: PostgresServer;
let standby: PostgresServer;
beforeAll(async () => {
  primary = await startPostgres();
  await query(
    primary.url,
    'CREATE TABLE items (id int PRIMARY KEY, price int); INSERT INTO items VALUES (1, 10)',
  );
  standby = await primary.startStandby();
});
afterAll(() => Promise.all([standby.stop(), primary.stop()]));

it("with TypeORM's replicas, loads what can be cached from the primary, and leaves the rest on its replica", async () => {
  const replication = { master: { url: primary.url }, slaves: [{ url: standby.url }] };
  const dataSource = await new DataSource({ type: 'postgres', replication }).initialize();
  const app = await start([], { dataSource, queries: true });
  const read = (columns: string) =>
    dataSource.createQueryBuilder().select(columns).from('items', 'item').where('id = 1').getRawOne();
  await query(standby.url, 'SELECT pg_wal_replay_pause()');
  await eventually(
    async () =>
      (await query(standby.url, 'SELECT pg_get_wal_replay_pause_state() AS state'))[0]?.state === 'paused',
  );

  for (const price of [11, 12]) {
    await query(primary.url, `UPDATE items SET price = ${price}`);

    expect(await cached(() => read('price'))).toEqual({ price });
    expect(await read('price, random() < 2 AS any')).toEqual({ price: 10, any: true });
  }
  await app.close();
  await dataSource.destroy();
});

it('fails as pg does while Postgres is down, and caches again after a restart', async () => {
  const pool = newPool({ connectionString: primary.url });
  const app = await start([], { pool, queries: true });
  const read = async () => (await pool.query(PRICE)).rows[0].price;
  await cached(read);

  await primary.stop();
  await eventually(() => expect(read()).rejects.toMatchObject({ code: 'ECONNREFUSED' }));
  await primary.restart();

  for (const price of [20, 21]) {
    await query(primary.url, `UPDATE items SET price = ${price}`);
    expect([await read(), await cached(read)]).toEqual([price, price]);
  }
  await app.close();
});
