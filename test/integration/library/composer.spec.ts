import { describe, expect, it } from '@jest/globals';
import {
  type CacheOptions,
  Composer,
  CronRefresh,
  PreheatAdmin,
  PreheatMetrics,
  ReadyBody,
} from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, itemCache, range } from './fleet.js';

async function setUp(options: Partial<CacheOptions> = {}) {
  const fleet = await fleetOf(itemCache(options));
  const { app, cache, path, catchUp } = await fleet.start();
  const composer = app.get(Composer);
  const renders: string[] = [];
  const compose = async () => {
    const parts = await cache.readMany([1, 2]);
    return composer.compose('prices', parts, () => {
      const text = parts.map(({ value }) => value?.price).join();
      renders.push(text);
      return new ReadyBody(text);
    });
  };
  const recalled = () => composer.recall('prices')?.body?.bytes.toString();
  const hits = async () => {
    const metrics = await app.get(PreheatMetrics).registry.metrics();
    return Number(/^preheat_reads_total\{cache="item",result="memory"\} (\d+)$/m.exec(metrics)?.[1] ?? 0);
  };
  return {
    ...fleet,
    app,
    hits,
    cache,
    path,
    composer,
    compose,
    recalled,
    renders,
    catchUp,
  };
}

describe('a composed body', () => {
  it('is rendered again when a part changes, and not when one is merely reloaded', async () => {
    const { compose, cache, commit, renders } = await setUp();
    await compose();

    await cache.invalidate(1);
    expect((await compose()).source).toBe('database');
    await commit('UPDATE items SET price = 12 WHERE id = 2');
    await compose();

    expect(renders).toEqual(['10,10', '10,12']);
  });

  it('is recalled only while the feed is current and no part has changed', async () => {
    const { compose, recalled, clock, database, catchUp } = await setUp();
    await compose();
    expect(recalled()).toBe('10,10');

    await database.query('UPDATE items SET price = 11 WHERE id = 3');
    await catchUp();
    expect(recalled()).toBe('10,10');

    await database.query('UPDATE items SET price = 12');
    await catchUp();
    expect(recalled()).toBeUndefined();

    await compose();
    expect(recalled()).toBe('12,12');
    clock.advance('101ms');
    expect(recalled()).toBeUndefined();
  });

  it('is not recalled once a part has been reloaded with another value', async () => {
    const { compose, recalled, cache, commit } = await setUp();
    await compose();

    await commit('UPDATE items SET price = 12 WHERE id = 2');
    await cache.get(2);

    expect(recalled()).toBeUndefined();
  });

  it('counts a recall as a read of each part', async () => {
    const { compose, recalled, hits } = await setUp();
    await compose();

    recalled();
    recalled();

    expect(await hits()).toBe(4);
  });

  it('tells hot detection of each recall once, a moment later', async () => {
    const { app, compose, recalled, hits, clock } = await setUp({ warmup: { detectHot: true } });
    await compose();

    for (let recall = 0; recall < 40; recall++) recalled();

    await eventually(async () => {
      clock.advance('1s');
      // The read that composed it, and the recalls.
      expect((await app.get(PreheatAdmin).status()).hotKeys.map(({ reads }) => reads)).toEqual([41, 41]);
    });
    expect(await hits()).toBe(80);
  });

  it('counts no read for a recall that fails', async () => {
    const { compose, recalled, hits, database, catchUp } = await setUp();
    await compose();
    await database.query('UPDATE items SET price = 12 WHERE id = 2');
    await catchUp();

    recalled();

    expect(await hits()).toBe(0);
  });

  it('is kept only from the second time, if it is merely joined from many parts', async () => {
    const { cache, composer, recalled } = await setUp();
    const parts = await cache.readMany([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    const join = () => composer.compose('prices', parts, () => ReadyBody.join(['[', ']']));

    expect(join().body?.bytes.toString()).toBe('[]');
    expect(recalled()).toBeUndefined();
    join();
    expect(recalled()).toBe('[]');
  });

  it('keeps only the layout of a join, and has the same bytes and ETag however it is held', async () => {
    const { cache, composer } = await setUp();
    const [one, two] = [await cache.read(1), await cache.read(2)];
    const pair = () =>
      composer.recall('pair') ??
      composer.compose('pair', [one, two], () =>
        ReadyBody.join([one.body!.slice(0, -1), ',"next":', two.body!, '}']),
      );
    const list = (key: string) => {
      const part = pair();
      return composer.compose(key, [part], () => ReadyBody.join(['[', part.body!, ']'])).body;
    };

    const lists = Array.from({ length: 30 }, (_, turn) => list(`list ${turn % 10}`));

    expect(new Set(lists.map((body) => `${body?.etag} ${body?.bytes.toString()}`)).size).toBe(1);
    expect(JSON.parse(String(lists[0]?.bytes))).toMatchObject([{ price: 10, next: { price: 10 } }]);
    expect(lists[0]?.chunks[1]?.buffer).toBe(one.body?.bytes.buffer);
  });

  describe.each([3, 10])('of %i parts, recalled again and again,', (count) => {
    const ids = range(1, count);

    async function setUpList(options: Partial<CacheOptions> = {}) {
      const all = await setUp(options);
      const parts = await all.cache.readMany(ids);
      all.composer.compose('prices', parts, () => new ReadyBody('many'));
      expect([all.recalled(), all.recalled()]).toEqual(['many', 'many']);
      return all;
    }

    it('ends when any part changes', async () => {
      const { recalled, database, catchUp } = await setUpList();
      await database.query('UPDATE items SET price = 12 WHERE id = 2');
      await catchUp();

      expect(recalled()).toBeUndefined();
    });

    it('ends when a refresh finds another value, of which the feed knows nothing', async () => {
      const refresh = { cron: { expression: '0 0 0 29 2 *', top: 2 } };
      const { app, recalled, path, database, clock, catchUp } = await setUpList({
        policy: 'ttl',
        ttl: '1h',
        guards: { absenceTtl: '1h' },
        refresh,
      });
      await database.query('UPDATE items SET price = 12 WHERE id = 2');
      clock.advance('1m');
      await catchUp();
      expect([recalled(), recalled()]).toEqual(['many', 'many']);

      await app.get(CronRefresh).run(path, new AbortController().signal);

      expect(recalled()).toBeUndefined();
    });

    it('ends when the feed falls behind', async () => {
      const { recalled, clock } = await setUpList();
      clock.advance('101ms');

      expect(recalled()).toBeUndefined();
    });

    it('ends with its oldest part', async () => {
      const { recalled, clock, cache, composer, catchUp } = await setUp({ policy: 'ttl', ttl: '1m' });
      await cache.read(1);
      clock.advance('40s');
      await catchUp();
      composer.compose('prices', await cache.readMany(ids), () => new ReadyBody('many'));
      expect([recalled(), recalled()]).toEqual(['many', 'many']);

      clock.advance('20s');
      await catchUp();

      expect([cache.peek(count)?.source, recalled()]).toEqual(['memory', undefined]);
    });

    it('counts every read of every part', async () => {
      const { recalled, hits } = await setUpList();

      for (let recall = 2; recall < 35; recall++) recalled();

      expect(await hits()).toBe(35 * count);
    });
  });

  it('is not recalled past the end of a part', async () => {
    const { compose, recalled, clock } = await setUp({ policy: 'ttl', ttl: '10ms' });
    await compose();

    clock.advance('10ms');

    expect(recalled()).toBeUndefined();
  });

  it.each(['event', 'version'] as const)(
    'is not recalled once an absent part has arrived, under the %s policy',
    async (policy) => {
      const { compose, recalled, database, catchUp } = await setUp({ policy });
      await database.query('DELETE FROM items');
      await compose();

      await database.query('INSERT INTO items (id) VALUES (2)');
      await catchUp();

      expect(recalled()).toBeUndefined();
    },
  );

  it('is never recalled when a part needs its version checked', async () => {
    const { compose, recalled } = await setUp({ policy: 'version' });

    await compose();

    expect(recalled()).toBeUndefined();
  });
});

it('joins bodies under an ETag that follows every part', () => {
  const join = (first: string, glue: string) =>
    ReadyBody.join(['[', new ReadyBody(first), glue, new ReadyBody('2'), ']']);

  expect(join('"é"', ',"ü",').bytes.toString()).toBe('["é","ü",2]');
  expect(
    new Set([join('1', ','), join('1', ','), join('3', ','), join('1', ', ')].map(({ etag }) => etag)).size,
  ).toBe(3);
});
