import { describe, expect, it } from '@jest/globals';
import {
  Bulkhead,
  Cache,
  Cached,
  type CacheOptions,
  type LoadContext,
  type QueryContext,
} from 'nestjs-preheat';
import { startPgBouncer } from '../../support/index.js';
import { Item } from './entities.js';
import { cleanUpLater, fleetOf, range } from './fleet.js';

const LOAD = {
  text: `SELECT id, views, ARRAY(SELECT name FROM pg_prepared_statements) AS prepared FROM items WHERE id = ANY($1)`,
  prepareAs: 'items',
};

type Row = { id: number; views: unknown; prepared: string[] };

function fleetWith(options: Partial<CacheOptions> = {}) {
  @Cached({ name: 'item', watch: [Item], exact: true, ...options })
  class Items extends Cache<number, Row> {
    override async load(ids: readonly number[], { query }: LoadContext<number>) {
      return new Map((await query<Row>(LOAD, [ids])).map((row) => [row.id, row]));
    }

    override async versions(ids: readonly number[], _: QueryContext) {
      return new Map(ids.map((id) => [id, 1]));
    }
  }
  return fleetOf(Items, { items: 20 });
}

describe('a query with prepareAs', () => {
  it('is prepared on a connection that leads straight to Postgres', async () => {
    const { cache } = await (await fleetWith()).start();

    expect((await cache.get(1))?.prepared).toEqual(['items']);
  });

  it('is not prepared behind a pooler', async () => {
    const { start, database } = await fleetWith();
    const pooler = await startPgBouncer(database.url, { poolSize: 2 });
    cleanUpLater(() => pooler.stop());
    const { cache } = await start({ url: pooler.url });

    for (const id of range(1, 5)) expect((await cache.get(id))?.prepared).toEqual([]);
  });

  it('goes on working when DDL changes the type of its result', async () => {
    const { start, commit } = await fleetWith();
    const { cache } = await start();
    for (const id of range(1, 10)) await cache.get(id);

    await commit('ALTER TABLE items ALTER views TYPE text');

    for (const id of range(1, 10)) expect((await cache.get(id))?.views).toBe('0');
  });

  it('goes on working when DDL changes the type of a parameter', async () => {
    const { start, commit } = await fleetWith();
    const { app } = await start();
    const count = { text: 'SELECT count(*)::int FROM items WHERE views = $1', prepareAs: 'count' };
    const run = (views) => app.get(Bulkhead).run('live', ({ query }) => query(count, [views]));
    await Promise.all(range(1, 10).map(run));

    await commit('ALTER TABLE items ALTER views TYPE bigint');

    expect(await run(2 ** 40)).toEqual([{ count: 0 }]);
    await expect(run('many')).rejects.toThrow('invalid input syntax');
  });

  it('goes on working when the application has discarded it', async () => {
    const { cache, dataSource } = await (await fleetWith()).start();
    await cache.get(1);

    await Promise.all(range(1, 10).map(() => dataSource.query('DEALLOCATE ALL')));

    for (const id of range(2, 10)) expect((await cache.get(id))?.id).toBe(id);
  });

  it('runs in the snapshot of a version cache', async () => {
    const { cache } = await (await fleetWith({ policy: 'version' })).start();

    expect((await cache.get(1))?.id).toBe(1);
  });
});
