import { beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable, Module, Scope } from '@nestjs/common';
import {
  Column,
  DataSource,
  Entity,
  ManyToMany,
  JoinTable,
  PrimaryColumn,
  ViewColumn,
  ViewEntity,
} from 'typeorm';
import { Cache, Cached, PreheatModule, preheatSql } from 'nestjs-preheat';
import { PreheatTestingModule } from 'nestjs-preheat/testing';
import { Item, Maker, Part } from './entities.js';
import { boot, cacheOf, ownApps, start } from './own-app.js';

const { tablesOf } = ownApps();

@Entity()
class Day {
  @PrimaryColumn('date') date!: string;
  @Column('citext') title!: string;
  @ManyToMany(() => Item) @JoinTable() items!: Item[];
}

@ViewEntity({ expression: 'SELECT 1 AS id' })
class Summary {
  @ViewColumn() id!: number;
}

class Stranger {}

const Items = cacheOf({ name: 'item', watch: Item });
const entities = [Item, Maker, Part];

/** These faults are found before any server is asked. */
const bootOffline = (providers, options = {}, imports: (new () => object)[] = []) =>
  boot({
    imports: [
      PreheatTestingModule.forRoot({ entities: [...entities, Day, Summary], ...options }),
      ...imports,
    ],
    providers,
  });

describe('the boot fails, and says the fix, for', () => {
  it.each<[object, string]>([
    [{ ttl: 600 }, "ttl: must be a duration with a unit, such as '500ms'"],
    [{ ttl: '600' }, 'ttl: must be a duration with a unit'],
    [{ tll: '1m' }, 'Unrecognized key: "tll"'],
    [{ warmup: true }, 'warmup: Invalid input: expected object'],
    [{ warmup: { blocking: -1 } }, 'warmup.blocking: Too small'],
    [{ refresh: { cron: 'often' } }, 'refresh.cron: must be a cron expression'],
    [{ refresh: { cron: { expression: '* * * * *', timeZone: 'Mars' } } }, 'in an IANA time zone'],
    [{ refresh: { tiers: 0 } }, 'refresh.tiers: Invalid input'],
    [{ name: 'my items' }, 'name: must be 1 to 60 letters'],
    [{ key: 'number' }, 'key: must be one of id, bigint, integer'],
    [{ key: {} }, 'key: has no fields'],
    [{ key: 'uuid' }, 'watches Item by id (integer). Make the types agree'],
    [{ key: 'uuid', policy: 'ttl' }, 'Make the types agree'],
    [
      { key: { a: 'integer' }, watch: { entity: Part, by: ['id', 'itemId'], from: ['a', 'a'] } },
      "the key's fields with `from`",
    ],
    [{ watch: undefined }, 'Two files probably import each other'],
    [
      { joins: [undefined] },
      'joins.0.entity: must be an entity. If it is undefined here, two files import each other',
    ],
    [{ watch: [] }, "must name its key type, as in key: 'uuid'"],
    [{ watch: [], key: 'text' }, 'needs a load() method'],
    [
      { key: { itemId: 'integer', page: 'integer' }, watch: { entity: Part, by: 'itemId' } },
      'needs a load() method',
    ],
    [
      { watch: Stranger },
      "Stranger is watched, but TypeORM does not know it. Add it to the DataSource's entities",
    ],
    [{ watch: Summary }, 'Summary is a view, which cannot be watched. Watch the tables that it reads'],
    [{ watch: Day }, 'Day.date is date, which cannot be part of a key. Name an integer'],
    [{ watch: { entity: Item, table: 'items' } }, 'has an entity and a table'],
    [{ watch: { entity: Day, by: 'items' } }, 'Day has no column property "items"'],
    [
      { watch: { entity: Item, columns: ['maker_id'] } },
      'no column property "maker_id" to watch. It has: id, price',
    ],
    [{ batchBy: 'tenant' }, 'Give it a composite key with that field'],
    [{ policy: 'version', joins: [Maker] }, 'needs a versions() method'],
    [{ policy: 'ttl', pinned: true }, 'Drop one of the two'],
    [{ policy: 'ttl', guards: { existenceFilter: true } }, "existence filter only with policy: 'event'"],
    [{ policy: 'ttl', ttl: '1m', refresh: { tiers: true } }, 'before its tier "A" is refreshed. Raise ttl'],
    [{ classes: [Stranger, class Stranger {}] }, 'classes are named Stranger. Rename one'],
  ])('the cache options %j', async (options, message) => {
    await expect(bootOffline([cacheOf({ watch: Item, ...options })])).rejects.toThrow(message);
  });

  it.each<[object, string]>([
    [{ memory: 256 }, "memory: must be a size with a unit, such as '256mb'"],
    [{ memory: '0mb' }, 'memory: must be more than zero'],
    [{ maxStaleness: '0s' }, 'maxStaleness: must be longer than zero'],
    [{ redis: 'localhost:6379' }, 'redis://'],
    [{ redis: { host: 'localhost' } }, "redis.url: must be a URL such as 'redis://"],
    [{ caches: { items: { ttl: '1m' } } }, 'options for a cache "items", but the caches are: item'],
    [{ caches: { item: { policy: 'ttl' } } }, 'caches.item: Unrecognized key: "policy"'],
    [{ caches: { item: { ttl: 5 } } }, 'caches.item.ttl: must be a duration'],
  ])('the module options %j', async (options, message) => {
    await expect(bootOffline([Items], options)).rejects.toThrow(message);
  });

  it('a class that is only half a cache', async () => {
    class Undecorated extends Cache<number, Item> {}
    @Cached({ name: 'plain', watch: Item })
    class Plain {}

    await expect(bootOffline([Undecorated])).rejects.toThrow("Decorate it with @Cached({ name: '…' })");
    await expect(bootOffline([Plain])).rejects.toThrow('Plain is @Cached, so it must extend Cache');
  });

  it('a cache that two modules provide', async () => {
    @Module({ providers: [Items] })
    class Feature {}

    await expect(bootOffline([Items], {}, [Feature])).rejects.toThrow('or provide it once and export it');
  });

  it('a cache that injects something of a request', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Session {}
    @Cached({ name: 'mine', watch: Item })
    class Mine extends Cache<number, Item> {
      constructor(readonly session: Session) {
        super();
      }
    }

    await expect(bootOffline([Session, Mine])).rejects.toThrow('such as the tenant, in its key');
  });

  it('a cache that nothing runs', async () => {
    await expect(new Items().get(1)).rejects.toThrow('Import PreheatModule.forRoot()');
  });

  it('a DataSource that is missing, or not initialized', async () => {
    const dataSource = new DataSource({ type: 'postgres', entities });

    await expect(start([Items], {})).rejects.toThrow('Import TypeOrmModule.forRoot(), or pass one');
    await expect(start([Items], { dataSource })).rejects.toThrow('Initialize the DataSource first');
  });

  describe('a database with', () => {
    let dataSource: DataSource;
    beforeEach(async () => void (dataSource = await tablesOf({ entities })));

    it('no change log, or no trigger for a new cache', async () => {
      await expect(start([Items], { dataSource })).rejects.toThrow(/not installed.*extends preheatMigration/);

      await dataSource.query(preheatSql(dataSource, [Items]).up);
      await expect(start([Items, cacheOf({ name: 'maker', watch: Maker })], { dataSource })).rejects.toThrow(
        /"maker" needs a trigger on makers.*extends preheatMigration/,
      );
    });

    it('all in order, but PreheatModule imported twice', async () => {
      await dataSource.query(preheatSql(dataSource, [Items]).up);
      const imports = [PreheatModule.forRoot({ dataSource }), PreheatModule.forRoot({ dataSource })];

      await expect(boot({ imports, providers: [Items] })).rejects.toThrow('Import it once');
    });
  });
});
