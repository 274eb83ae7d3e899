import { expect, it } from '@jest/globals';
import { randomBytes } from 'node:crypto';
import { Bulkhead, UnavailableError } from 'nestjs-preheat';
import { cleanUpLater, fleetOf, itemCache, range } from '../integration/library/fleet.js';
import { lockTable } from '../integration/library/lock-table.js';
import { eventually, startPgBouncer, startPostgres, unprivilegedFolder } from '../support/index.js';

it('cancels its queries behind PgBouncer, so that a locked table never gathers more than the cap', async () => {
  const { start, database, clock } = await fleetOf(itemCache(), { items: 100 });
  const pooler = await startPgBouncer(database.url, { poolSize: 30 });
  cleanUpLater(() => pooler.stop());
  const { cache, app } = await start({ url: pooler.url });
  const lock = await lockTable(database, 'parts');

  for (const id of range(1, 4)) {
    const read = cache.get(id).catch((error) => error);
    await eventually(async () => (await lock.waiters()) === 1);
    clock.advance('2s');

    expect(await read).toBeInstanceOf(UnavailableError);
    await eventually(async () => app.get(Bulkhead).inFlight === 0 && (await lock.waiters()) === 0);
  }
});

it('answers stale, or not at all, when a load meets lock_timeout', async () => {
  const { start, database, commit } = await fleetOf(itemCache());
  const { cache } = await start({ url: `${database.url}?options=-c%20lock_timeout%3D50` });
  await cache.get(1);
  await commit('UPDATE items SET price = 12');
  await lockTable(database, 'parts');

  expect(await cache.read(1)).toMatchObject({ source: 'stale', value: { price: 10 } });
  await expect(cache.read(2)).rejects.toThrow(UnavailableError);
});

it('answers stale, or not at all, when a Postgres on a Unix socket stops', async () => {
  const sockets = unprivilegedFolder();
  const server = await startPostgres({ settings: { unix_socket_directories: sockets } });
  cleanUpLater(() => server.kill());
  const database = await server.createDatabase();
  const { start, commit } = await fleetOf(itemCache(), { database });
  const { pathname } = new URL(database.url);
  const { cache } = await start({
    url: `postgres://postgres@${encodeURIComponent(sockets)}:${server.port}${pathname}`,
  });
  await cache.get(1);
  await commit('UPDATE items SET price = 12');
  await cache.get(3);

  await server.stop();

  await eventually(() => expect(cache.read(2)).rejects.toThrow('ENOENT'));
  await expect(cache.read(2)).rejects.toThrow(UnavailableError);
  expect(await cache.read(1)).toMatchObject({ source: 'stale', value: { price: 10 } });
});

it('shares the connection that it has when Postgres allows no more, and says so', async () => {
  const role = `limited_${randomBytes(4).toString('hex')}`;
  const { start, database } = await fleetOf(itemCache({ batchSize: 1 }), { items: 200, realTime: true });
  await database.query(
    `CREATE ROLE ${role} LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data, pg_write_all_data`,
  );
  const { cache, health } = await start({
    url: database.url.replace('postgres@', `${role}@`),
    feed: { url: database.url },
    database: { timeout: '30s' },
  });

  const items = await Promise.all(range(1, 200).map((id) => cache.get(id)));

  expect(items.map((item) => item?.price)).toEqual(range(1, 200).map(() => 10));
  expect(health()).toMatchObject({ status: 'degraded', reasons: ['Postgres refuses new connections.'] });
});
