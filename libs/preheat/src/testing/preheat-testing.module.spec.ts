import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Injectable, Module, type Provider } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import { getRepositoryToken } from '@nestjs/typeorm';
import { Column, DeleteDateColumn, Entity, ManyToOne, PrimaryColumn } from 'typeorm';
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

@Entity()
class Shade {
  @PrimaryColumn('integer') id!: number;
  @Column('text') code!: string;
  @ManyToOne(() => Lamp, { eager: true }) lamp!: Lamp | null;
}

@Cached({ name: 'shade', watch: { entity: Shade, by: 'code' } })
class ShadeCache extends Cache<string, Shade> {}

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

it('finds a saved row by a unique column, with its relations as they were saved', async () => {
  const app = await start([ShadeCache]);
  const [tables, shades] = [app.get(TestTables), app.get(ShadeCache)];
  await tables.save(Shade, { id: 1, code: 'a', lamp: { id: 7, price: 5 } }, { id: 2, code: 'b' });
  expect(await shades.getMany(['a', 'b'])).toMatchObject([{ lamp: { price: 5 } }, { lamp: null }]);

  await tables.save(Shade, { id: 1, lamp: { id: 7, price: 6 } });

  expect(await shades.get('a')).toMatchObject({ lamp: { price: 6 } });
});

it('serves a table that is watched by name, and answers the query of a loader', async () => {
  @Cached({ name: 'note', watch: { table: 'notes', ignore: ['views'] } })
  class Notes extends Cache<number, object> {}
  @Cached({ name: 'sum', key: 'integer' })
  class Sums extends Cache<number, unknown> {
    override async load(ids: readonly number[], { query }: LoadContext<number>) {
      return new Map([[1, await query('SELECT', [ids])]]);
    }
  }
  await expect(start([Notes])).rejects.toThrow("forRoot({ tables: { 'notes': { id: 'integer' } } })");
  const tables = { notes: { id: 'serial', views: 'integer' } };
  const app = await start([Notes, Sums], { tables, query: (sql, parameters) => [{ sql, parameters }] });
  await app.get(TestTables).save('notes', { id: 1, body: 'Before', views: 0 });
  await app.get(Notes).get(1);

  await app.get(TestTables).save('notes', { id: 1, body: 'After' });

  expect(await app.get(Notes).get(1)).toEqual({ id: 1, body: 'After' });
  expect(await app.get(Sums).get(1)).toEqual([{ sql: 'SELECT', parameters: [[1]] }]);
});

describe('with a mocked repository', () => {
  const mocking = (useValue: object) => ({ provide: getRepositoryToken(Lamp), useValue });
  const compile = (providers: Provider[]) =>
    Test.createTestingModule({ imports: [PreheatTestingModule.forRoot()], providers }).compile();

  it.each([
    ['findOneBy', compile],
    ['findOne', start],
    ['findBy', start],
    ['find', compile],
  ])('the default loader calls its %s each time, with or without init()', async (method, boot) => {
    const lamp = { id: 1, price: 10 };
    const find = jest.fn<(options: object) => Promise<unknown>>(async () =>
      method.startsWith('findOne') ? lamp : [{ id: 2 }, lamp],
    );
    const lamps = (await boot([LampCache, mocking({ [method]: find })])).get(LampCache);
    expect(await lamps.get(1)).toEqual({ id: 1, price: 10 });

    lamp.price = 12;

    expect(await lamps.get(1)).toEqual({ id: 1, price: 12 });
    expect(find).toHaveBeenLastCalledWith(method.endsWith('By') ? { id: 1 } : { where: { id: 1 } });
  });

  it("a loader's manager leads to it, and with no init() nothing is kept", async () => {
    @Cached({ name: 'counts', watch: Lamp })
    class Counts extends Cache<number, number> {
      override async load(_: readonly number[], { manager }: LoadContext<number>) {
        return new Map([[1, (await manager.count(Lamp)) + (await manager.getRepository(Lamp).count())]]);
      }
    }
    const count = jest.fn(async () => 1);
    const counts = (await compile([Counts, mocking({ count })])).get(Counts);
    expect(await counts.getMany([1, 2])).toEqual([2, undefined]);

    count.mockResolvedValue(2);

    expect((await counts.read(1)).value).toBe(4);
    await counts.invalidate(1);
    await expect(counts.get('one' as never)).rejects.toThrow('is not a whole number');
  });
});
