import { afterEach, expect, it, jest } from '@jest/globals';
import { Injectable, Module, type Provider } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import { Column, DeleteDateColumn, Entity, PrimaryColumn } from 'typeorm';
import { Cache, Cached, type LoadContext, Readiness, UnavailableError } from '../index.js';
import {
  ManualClock,
  MemoryChangeLog,
  PreheatTestingModule,
  type PreheatTestingOptions,
  TestTables,
} from './index.js';

@Entity()
class Lamp {
  @PrimaryColumn('integer') id!: number;
  @Column('integer', { default: 10 }) price!: number;
  @Column('integer', { default: 0 }) views!: number;
  @DeleteDateColumn() deletedAt!: Date | null;
}

@Entity()
class Bulb {
  @PrimaryColumn('integer') id!: number;
  @Column('integer') lampId!: number;
}

@Cached({ name: 'lamp', watch: { entity: Lamp, ignore: ['views'] }, warmup: { blocking: 10 } })
class LampCache extends Cache<number, Omit<Lamp, 'views'>> {}

@Cached({ name: 'checked', watch: Lamp, policy: 'version' })
class CheckedCache extends Cache<number, Lamp> {}

@Cached({ name: 'bulbs', watch: { entity: Bulb, by: 'lampId' } })
class BulbCountCache extends Cache<number, number> {
  override async load(ids: readonly number[], { manager }: LoadContext<number>) {
    return new Map(await manager.query<[number, number][]>('count', [ids]));
  }
}

const apps: TestingModule[] = [];
afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

async function start(providers: Provider[], options?: PreheatTestingOptions) {
  @Module({ providers })
  class FeatureModule {}
  const imports = [PreheatTestingModule.forRoot(options), FeatureModule];
  const app = await Test.createTestingModule({ imports }).compile();
  apps.push(await app.init());
  await app.get(Readiness).whenReady;
  return app;
}

it('serves saved rows through the default loader, and follows changes and deletes', async () => {
  const app = await start([LampCache]);
  const [tables, lamps] = [app.get(TestTables), app.get(LampCache)];
  expect(await lamps.get(1)).toBeUndefined();

  await tables.save(Lamp, { id: 1 }, { id: 2 }, { id: 3, price: 30 });
  expect(await lamps.get(1)).toEqual({ id: 1, price: 10, deletedAt: null });
  expect(await lamps.get(1)).toBeInstanceOf(Lamp);
  await lamps.getMany([2, 3]);

  await tables.delete(Lamp, { id: 1 });
  await tables.save(Lamp, { id: 2, deletedAt: new Date() }, { id: 3, views: 5 });
  expect(await lamps.getMany([1, 2])).toEqual([undefined, undefined]);
  expect(await lamps.read(3)).toMatchObject({ source: 'memory', value: { price: 30 } });
});

it('checks versions against the saved rows', async () => {
  const app = await start([CheckedCache]);
  const [tables, cache] = [app.get(TestTables), app.get(CheckedCache)];
  await tables.save(Lamp, { id: 1 });
  await cache.get(1);
  expect((await cache.read(1)).source).toBe('memory');

  await tables.save(Lamp, { id: 1, price: 12 });

  expect((await cache.get(1))?.price).toBe(12);
});

it('runs a hand-written loader on its injected providers, until it is invalidated', async () => {
  @Injectable()
  class Rates {
    euro = 1;
  }
  @Cached({ name: 'rate', key: 'text' })
  class RateCache extends Cache<string, number> {
    constructor(private readonly rates: Rates) {
      super();
    }
    override async load() {
      return new Map([['EUR', this.rates.euro]]);
    }
  }
  const app = await start([Rates, RateCache]);
  const cache = app.get(RateCache);
  await cache.get('EUR');
  app.get(Rates).euro = 2;
  expect(await cache.get('EUR')).toBe(1);

  await cache.invalidate('EUR');

  expect(await cache.get('EUR')).toBe(2);
});

it('gives a loader the stand-in manager, and reloads both parents of a row that moves', async () => {
  const query = jest.fn(async (_: string, [ids]: number[][]) => ids!.map((id) => [id, 0]));
  const app = await start([BulbCountCache], { manager: { query } });
  const [tables, cache] = [app.get(TestTables), app.get(BulbCountCache)];
  await tables.save(Bulb, { id: 7, lampId: 1 });
  await cache.getMany([1, 2, 3]);

  await tables.save(Bulb, { id: 7, lampId: 2 });
  await cache.getMany([1, 2, 3]);

  expect(query.mock.calls.map(([, [ids]]) => ids)).toEqual([
    [1, 2, 3],
    [1, 2],
  ]);
});

it('says how to stand in for a manager method that a loader calls', async () => {
  const app = await start([BulbCountCache]);

  await expect(app.get(BulbCountCache).get(1)).rejects.toThrow('forRoot({ manager: { query: … } })');
});

it('lets instances share a change log, lose it, and start a new epoch', async () => {
  const [changeLog, clock] = [new MemoryChangeLog(), new ManualClock()];
  let count = 1;
  const options = { changeLog, clock, manager: { query: async () => [[1, count]] } };
  const fleet = [await start([BulbCountCache], options), await start([BulbCountCache], options)];
  const caches = fleet.map((app) => app.get(BulbCountCache));
  const counts = () => {
    clock.advance('101ms');
    return Promise.all(caches.map((cache) => cache.get(1)));
  };
  await counts();

  count = 2;
  expect(await counts()).toEqual([1, 1]);
  changeLog.commit({ entity: Bulb, after: { id: 7, lampId: 1 } });
  expect(await counts()).toEqual([2, 2]);
  count = 3;
  changeLog.beginEpoch();
  expect(await counts()).toEqual([3, 3]);

  changeLog.isReachable = false;
  clock.advance('101ms');
  expect((await caches[0]!.read(1)).source).toBe('stale');
  await expect(caches[0]!.invalidate(1)).rejects.toThrow(UnavailableError);
});
