import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Doctor, examineDeployment, type PreheatOptions } from 'nestjs-preheat';
import { DataSource } from 'typeorm';
import { eventually, freePort, startProxy, startRedis, withPort } from '../../support/index.js';
import { Item, Maker, Part } from './entities.js';
import { cleanUpLater, fleetOf, triggerOn, itemCache, range } from './fleet.js';

let redis;
beforeAll(async () => {
  redis = await startRedis({ config: ['maxmemory 64mb', 'maxmemory-policy allkeys-lru'] });
});
afterAll(() => redis.stop());

/** A deployment, and a doctor who comes to it from outside. */
async function setUp({ type = itemCache(), ...options }: any = {}) {
  await redis.command('FLUSHALL');
  const fleet = await fleetOf<any>(type, { realTime: true, preheat: { redis: redis.url }, ...options });
  const examine = ({ url = fleet.database.url, ...preheat }: PreheatOptions & { url?: string } = {}) => {
    const dataSource = new DataSource({ type: 'postgres', url, entities: [Item, Maker, Part] });
    return examineDeployment({ redis: redis.url, dataSource, ...preheat }, { providers: [type] });
  };
  return { ...fleet, examine };
}

const faults = (findings) => findings.filter(({ verdict }) => verdict === 'fault');
const about = (findings, wanted) => findings.filter(({ check }) => check === wanted);
const finding = (verdict, message, fix?) =>
  expect.objectContaining({
    verdict,
    message: expect.stringMatching(message),
    ...(fix && { fix: expect.stringMatching(fix) }),
  });

async function fill({ cache, path }, ids) {
  await cache.getMany(ids);
  await eventually(async () => (await path.redis.read([String(ids.at(-1))], 'live'))[0] !== 'missing');
}

describe('the doctor', () => {
  it('passes a sound deployment, and writes to neither Postgres nor Redis', async () => {
    const { start, examine, database } = await setUp({ type: itemCache({ warmup: { blocking: 2 } }) });
    const readOnly = `${database.url}?options=-c default_transaction_read_only=on`;
    expect(about(await examine({ url: readOnly }), 'feed')).toEqual([
      finding('skipped', 'No instance has run'),
    ]);
    const a = await start();
    await fill(a, [1, 2, 3]);
    await a.app.close();
    await redis.command('ACL', 'SETUSER', 'reader', 'on', '>secret', '~*', '+@all', '-@write');

    const findings = await examine({ url: readOnly, redis: redis.url.replace('//', '//reader:secret@') });

    const checks = ['postgres', 'redis', 'eviction', 'triggers', 'log', 'feed', 'switches', 'entries'];
    expect(findings.map(({ check }) => check)).toEqual(checks);
    expect(faults(findings)).toEqual([]);
    expect(about(findings, 'entries')).toEqual([finding('ok', '^3 cached entries agree')]);
    expect(await redis.command('ACL', 'LOG')).toEqual([]);
  });

  it('names each server that it cannot reach', async () => {
    const { examine, database } = await setUp();
    const closed = await freePort();
    const nowhere = withPort(database.url, closed);

    expect(await examine({ url: nowhere, redis: `redis://127.0.0.1:${closed}` })).toEqual([
      finding('fault', 'Postgres.*ECONNREFUSED', 'address'),
      finding('fault', 'Redis.*ECONNREFUSED', 'address'),
    ]);
    expect(faults(await examine({ feed: { url: nowhere } }))).toEqual([
      finding('fault', 'ECONNREFUSED', 'feed'),
    ]);
  });

  it('says so when the change log was never installed', async () => {
    const { examine } = await setUp({ isInstalled: false });
    expect(faults(await examine())).toEqual([finding('fault', 'not installed', 'migrations')]);
  });

  it('names triggers that are disabled or missing, with fixes that work', async () => {
    const { start, examine, database } = await setUp();
    await start();
    const [items, parts, makers] = await Promise.all(
      ['items', 'parts', 'makers'].map((table) => triggerOn(database, table)),
    );
    await database.query(`
      ALTER TABLE items DISABLE TRIGGER ${items};
      ALTER TABLE parts ENABLE TRIGGER ${parts};
      DROP TRIGGER ${makers} ON makers`);

    const found = about(await examine(), 'triggers');
    expect(found).toEqual([
      finding('fault', 'on items is disabled', 'install_trigger'),
      finding('fault', 'on parts is not set to fire always', 'install_trigger'),
      finding('fault', 'on makers is missing', 'install_trigger'),
    ]);

    await database.query(found.map(({ sql }) => sql).join(''));
    expect(about(await examine(), 'triggers')).toEqual([finding('ok', 'All 3 triggers')]);
  });

  it('tells a busy log from one that nobody prunes', async () => {
    const { start, examine, database } = await setUp();
    await (await start()).app.close();
    await database.query(
      `INSERT INTO preheat.changes (topic, gone) SELECT 't', false FROM generate_series(1, 100000)`,
    );
    expect(about(await examine(), 'log')).toEqual([finding('ok', 'at least 100000 rows')]);

    await database.query(`UPDATE preheat.marks SET taken_at = now() - interval '1 hour'`);
    expect(about(await examine(), 'log')).toEqual([
      finding('fault', 'nothing prunes it', 'Start an instance'),
    ]);
  });

  it('names an instance whose feed is down', async () => {
    const { start, examine, database } = await setUp();
    const proxy = await startProxy(database.url);
    cleanUpLater(() => proxy.stop());
    const a = await start({ feed: { url: proxy.url } });
    await proxy.stop();
    await a.catchUp();
    await a.runJob('heartbeat');

    expect(faults(await examine())).toEqual([
      finding('fault', `feed of .*:${process.pid} is down`, 'pooler'),
    ]);
  });

  it('warns when a poll takes much of the bound', async () => {
    const { start, examine } = await setUp();
    await start();
    expect(about(await examine({ maxStaleness: '0.01ms' }), 'feed')).toEqual([
      finding('warning', 'wait', 'bound'),
    ]);
  });

  it.each([
    [
      'maxmemory-policy',
      'noeviction',
      'allkeys-lru',
      finding('fault', 'refuses new entries at 64MB', 'allkeys-lru'),
    ],
    ['maxmemory', '0', '64mb', finding('warning', 'no memory limit', 'maxmemory')],
  ])('minds a Redis with %s %s', async (setting, bad, good, expected) => {
    const { examine } = await setUp();
    await redis.command('CONFIG', 'SET', setting, bad);
    cleanUpLater(() => redis.command('CONFIG', 'SET', setting, good));
    expect(about(await examine(), 'eviction')).toEqual([expected]);
  });

  it('finds an entry that differs from the database, from outside and from within', async () => {
    const type = itemCache({ watch: [{ entity: Item, ignore: ['price'] }], exact: true });
    const { start, examine, database } = await setUp({ type });
    const [a, alone] = [await start(), await start({ redis: undefined })];
    await Promise.all([fill(a, [1, 2, 3]), alone.cache.getMany([1, 2, 3])]);
    await database.query('UPDATE items SET price = 99 WHERE id = 2');

    const mismatch = [finding('fault', 'Cache "item" differs from the database at "2"\\.', 'watches')];
    expect(faults(await examine())).toEqual(mismatch);
    expect(faults(await alone.app.get(Doctor).examine())).toEqual(mismatch);
  });

  // Five keys are untouched, at two levels. A load by version has its snapshot before the second write.
  it.each([
    ['event', 10],
    ['version', 20],
  ] as const)('raises no alarm over writes during its check, by %s', async (policy, compared) => {
    // With time standing still, the feed polls only when the doctor asks it to.
    const { start, database } = await setUp({ type: itemCache({ policy }), items: 20, realTime: false });
    const a = await start();
    await fill(a, range(1, 20));
    // The worst moment: after the entries were taken, and before the rows are read.
    const load = a.cache.load.bind(a.cache);
    a.cache.load = async (ids, context) => {
      await database.query('UPDATE items SET price = price + 1 WHERE id > 15');
      return load(ids, context);
    };
    await database.query('UPDATE items SET price = price + 1 WHERE id <= 10');

    expect(about(await a.app.get(Doctor).examine(), 'entries')).toEqual([
      finding('ok', `^${compared} cached entries`),
    ]);
  });
});
