import { describe, expect, it } from '@jest/globals';
import { Column, Entity, EntitySchema, PrimaryColumn } from 'typeorm';
import { Cache, Cached, type LoadContext, type QueryContext, Freshness } from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import { cacheOf, ownApps, start } from './own-app.js';
import { redis } from './redis.js';

const { appOf, connect, tablesOf } = ownApps();

@Entity('scans')
class Scan {
  @PrimaryColumn('integer') id!: number;
  @Column('timestamptz', { default: '2027-03-04 05:06:07.089Z' }) takenAt!: Date;
  @Column('bytea', { default: () => `'\\x00ff'` }) image!: Buffer;
  @Column('bigint', { default: () => '9007199254740993', transformer: { from: BigInt, to: String } })
  bytes!: bigint;
  @Column('interval', { default: '90 minutes' }) took!: { toISO(): string };
  @Column('jsonb', { default: () => `'{"__proto__": {"admin": true}}'` }) notes!: object;
  @Column('integer', { default: 1 }) revision!: number;

  get isLarge() {
    return this.bytes > 1_000n;
  }
}
const orm = { entities: [Scan], sql: 'INSERT INTO scans VALUES (1), (2)' };

/** What three reads give: the load, another instance's from Redis, and the first's again. */
async function threeWays<K, V>(type: new () => Cache<K, V>, keys: K[]) {
  const shared = { redis: { url: redis.url, timeout: '2s' } };
  const { app, dataSource } = await appOf([type], orm, shared);
  const [a, b] = [app.get(type), (await start([type], { dataSource, ...shared })).get(type)];
  const answers = [await a.readMany(keys), await b.readMany(keys), await a.readMany(keys)];
  expect(answers.map((some) => [...new Set(some.map(({ source }) => source))])).toEqual([
    ['database'],
    ['redis'],
    ['memory'],
  ]);
  return { answers, cache: a, dataSource };
}

describe('from Postgres, Redis and memory alike', () => {
  it('an entity keeps its class, Date, Buffer, bigint and interval, and no caller can alter it', async () => {
    const { answers, cache, dataSource } = await threeWays(cacheOf<number, Scan>({ watch: Scan }), [1]);
    const expected = await dataSource.manager.findOneByOrFail(Scan, { id: 1 });

    for (const answer of answers.flat()) {
      const scan = answer.value!;
      expect(scan).toEqual(expected);
      expect([scan.isLarge, scan.took.toISO()]).toEqual([true, expected.took.toISO()]);
      expect(JSON.parse(String(answer.body?.bytes))).toMatchObject({
        takenAt: '2027-03-04T05:06:07.089Z',
        bytes: '9007199254740993',
      });
      scan.takenAt.setFullYear(1999);
      scan.image.fill(1);
      Reflect.set(scan, 'revision', 9);
    }
    expect(await cache.get(1)).toEqual(expected);
  });

  it("false, 0, '' and null are values, and not absences", async () => {
    const values = [false, 0, '', null, 0n, []];
    @Cached({ name: 'falsy', key: 'integer' })
    class FalsyCache extends Cache<number, unknown> {
      override async load() {
        return new Map(values.entries());
      }
    }

    const { answers } = await threeWays(FalsyCache, [...values.keys()]);

    for (const some of answers) expect(some.map(({ value }) => value)).toEqual(values);
  });
});

it('ends an entry, or an absence, at the time that its loader names', async () => {
  const clock = new ManualClock(new Date('2027-11-25T23:59:00Z'));
  const midnight = new Date('2027-11-26T00:00:00Z');
  @Cached({ name: 'price', watch: Scan, guards: { absenceTtl: '5m' } })
  class PriceCache extends Cache<number, number> {
    override async load(ids: readonly number[], { expireAt }: LoadContext<number>) {
      if (clock.now() >= midnight.getTime()) return new Map(ids.map((id) => [id, 5]));
      for (const id of ids) expireAt(id, midnight);
      return new Map([[1, 10]]);
    }
  }
  const cache = (await appOf([PriceCache], orm, { clock })).app.get(PriceCache);
  await cache.getMany([1, 2]);

  clock.advance('59999ms');
  expect(await cache.readMany([1, 2])).toMatchObject([
    { source: 'memory', value: 10 },
    { source: 'memory', value: undefined },
  ]);
  clock.advance('1ms');
  expect(await cache.getMany([1, 2])).toEqual([5, 5]);
});

it('keeps from a release that hides a column what an earlier one left in Redis', async () => {
  const release = (select: boolean) =>
    new EntitySchema({
      name: 'scans',
      columns: { id: { type: 'integer', primary: true }, revision: { type: 'integer', default: 1, select } },
    });
  const [before, after] = [release(true), release(false)];
  const [Before, After] = [cacheOf({ watch: before }), cacheOf({ watch: after })];
  const shared = { redis: { url: redis.url, timeout: '2s' } };
  const { app } = await appOf([Before], { entities: [before], sql: orm.sql }, shared);
  expect(await app.get(Before).get(1)).toEqual({ id: 1, revision: 1 });

  const next = await start([After], { dataSource: await connect({ entities: [after] }), ...shared });

  expect(await next.get(After).get(1)).toEqual({ id: 1 });
});

describe('with no migration at all', () => {
  async function unmigrated<C extends object>(type: new () => C) {
    const clock = new ManualClock();
    const dataSource = await tablesOf({ entities: orm.entities });
    await dataSource.query(orm.sql);
    return { clock, dataSource, cache: (await start([type], { dataSource, clock })).get(type) };
  }

  it('a ttl cache warms up and expires, and invalidate says what it needs', async () => {
    const type = cacheOf<number, Scan>({
      watch: Scan,
      policy: 'ttl',
      ttl: '5s',
      warmup: { blocking: 2, detectHot: true },
    });
    const { cache, clock, dataSource } = await unmigrated(type);
    await dataSource.query('UPDATE scans SET revision = 2');

    expect(await cache.get(1)).toMatchObject({ revision: 1 });
    clock.advance('5s');
    expect(await cache.get(1)).toMatchObject({ revision: 2 });
    await expect(cache.invalidate(1)).rejects.toThrow(/needs the change log.*preheatMigration/);
  });

  it('a version cache sees each commit at once, and loads only what changed', async () => {
    const { cache, dataSource } = await unmigrated(cacheOf<number, Scan>({ watch: Scan, policy: 'version' }));
    await cache.getMany([1, 2]);

    await dataSource.query('UPDATE scans SET revision = 2 WHERE id = 1; INSERT INTO scans VALUES (3)');
    expect(await cache.readMany([1, 2, 3])).toMatchObject([
      { source: 'database', value: { revision: 2 } },
      { source: 'memory' },
      { value: { id: 3 } },
    ]);
    await dataSource.query('DELETE FROM scans');
    expect(await cache.get(1)).toBeUndefined();
  });

  it("a version cache can go by the application's own column", async () => {
    @Cached({ name: 'revised', watch: Scan, policy: 'version' })
    class RevisedCache extends Cache<number, Scan> {
      override async versions(ids: readonly number[], { manager }: QueryContext) {
        const rows = await manager.query<Scan[]>('SELECT id, revision FROM scans WHERE id = ANY($1)', [ids]);
        return new Map(rows.map(({ id, revision }) => [id, revision]));
      }
    }
    const { cache, dataSource } = await unmigrated(RevisedCache);
    await cache.getMany([1, 2]);

    await dataSource.query('UPDATE scans SET bytes = 0, revision = id');

    expect(await cache.readMany([1, 2])).toMatchObject([{ source: 'memory' }, { value: { bytes: 0n } }]);
  });
});

it('a cache with no triggers follows invalidate on every instance, once its transaction commits', async () => {
  let rate = 1;
  @Cached({ name: 'rate', key: 'text' })
  class RateCache extends Cache<string, number> {
    override async load(codes: readonly string[]) {
      return new Map(codes.map((code) => [code, rate]));
    }
  }
  const { app, dataSource } = await appOf([RateCache], orm);
  const [writer, other] = [app.get(RateCache), await start([RateCache], { dataSource })];
  const rates = async () => {
    await other.get(Freshness).catchUp();
    return other.get(RateCache).getMany(['EUR', 'USD']);
  };
  await rates();
  rate = 2;

  await dataSource.transaction(async (manager) => {
    await writer.invalidate('EUR', { manager });
    expect(await rates()).toEqual([1, 1]);
  });
  expect(await rates()).toEqual([2, 1]);
  await writer.invalidateAll();
  expect(await rates()).toEqual([2, 2]);
});
