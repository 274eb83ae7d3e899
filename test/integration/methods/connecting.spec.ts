import { expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import knex from 'knex';
import { CachedMethod, preheatHook } from 'nestjs-preheat';
import { cached, methodApps, untilKept } from './app.js';

const { start, newPool, database, closeLater, warnings } = methodApps(
  'CREATE TABLE items AS SELECT generate_series(1, 9) AS id',
);

@Injectable()
class Items {
  runs = 0;
  query!: (sql: string) => PromiseLike<{ rows: object[] }>;

  @CachedMethod({ ttl: '1m' })
  async find(id: number) {
    this.runs++;
    return (await this.query(`SELECT id FROM items WHERE id = ${id}`)).rows;
  }
}

it.each(['pg', 'Knex'])("does not take %s's new connections for calls to another service", async (client) => {
  // Each release closes the connection, and opens one for whoever waits.
  const pool = newPool({ max: 2, maxUses: 1 });
  const db = knex({ client: 'pg', connection: database().url, pool: { afterCreate: preheatHook(pool) } });
  closeLater(() => db.destroy());
  const items = (await start([Items], { pool })).get(Items);
  items.query = (sql) => (client === 'pg' ? pool.query(sql) : db.raw(sql));
  const findAll = () => Promise.all([1, 2, 3, 4, 5].map((id) => items.find(id)));

  await cached(findAll);
  await untilKept();
  const { runs } = items;
  await findAll();

  expect(warnings).toEqual([]);
  expect(items.runs).toBe(runs);
});
