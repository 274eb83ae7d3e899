import { describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { Cache, Cached, type CacheOptions, type LoadContext, ReadyBody, SetupError } from 'nestjs-preheat';
import { ManualClock, PreheatTestingModule } from 'nestjs-preheat/testing';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LoaderCall } from '../../../libs/preheat/src/cache/loader-call.js';
import { cleanUpLater, range } from './fleet.js';

type AnyCache = Cache<any, any> & { loads: any[][] };
type Work = (key: any, context: LoadContext<any>, caches: Record<string, AnyCache>) => unknown;

/** Caches with no server behind them. Each works out a key's value with the function that the test gives it. */
async function cachesOf<Name extends string>(given: Record<Name, Work | [Work, Partial<CacheOptions>]>) {
  const caches = {} as Record<Name, AnyCache>;
  const types = Object.entries<(typeof given)[Name]>(given).map(([name, one]) => {
    const [work, options] = Array.isArray(one) ? one : [one, {}];
    @Cached({ name, key: 'integer', ...options })
    class Some extends Cache<unknown, unknown> {
      readonly loads: unknown[][] = [];

      override async load(keys: readonly unknown[], context: LoadContext) {
        this.loads.push([...keys]);
        return new Map(
          await Promise.all(keys.map(async (key) => [key, await work(key, context, caches)] as const)),
        );
      }
    }
    return [name, Some] as const;
  });
  const clock = new ManualClock();
  const app = await Test.createTestingModule({
    imports: [PreheatTestingModule.forRoot({ clock, entities: [] })],
    providers: types.map(([, type]) => type),
  }).compile();
  app.useLogger(false);
  await app.init();
  cleanUpLater(() => app.close());
  for (const [name, type] of types) caches[name] = app.get(type);
  return { ...caches, clock, inSeconds: (seconds: number) => new Date(clock.offset + seconds * 1_000) };
}

describe('a loader that reads a cache', () => {
  it('can read its own, for keys of its own batch, with one load at a time', async () => {
    const depth: Work = async (id, _, { tree }) => (id === 0 ? 0 : (await tree!.get(id - 1)) + 1);
    const { tree } = await cachesOf({ tree: [depth, { concurrency: 1 }] });

    expect(await tree.getMany(range(0, 9))).toEqual(range(0, 9));
  });

  it('can be read back by it', async () => {
    const { even, odd } = await cachesOf({
      even: [(id, _, { odd }) => id === 0 || odd!.get(id - 1), { concurrency: 1 }],
      odd: [(id, _, { even }) => id !== 0 && even!.get(id - 1), { concurrency: 1 }],
    });

    expect(await Promise.all([even.get(6), odd.get(5), odd.get(6), even.get(5)])).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });

  it('is told when an entry depends on itself', async () => {
    const { loop } = await cachesOf({ loop: (id, _, { loop }) => loop!.get(id) });

    const error = await loop.getMany([1, 2, 3]).catch((error) => error);

    expect(error).toBeInstanceOf(SetupError);
    expect(error.message).toContain('depends on itself');
  });

  it.each([
    ['one key', 1, [[1]]],
    ['more keys than are listed', 500, [[1], [2]]],
  ])('is reloaded when what it read changes, through another cache too: %s', async (_, count, reloads) => {
    let name = 'Ann';
    const { users, pages } = await cachesOf({
      users: () => name,
      posts: async (id, _, { users }) => (await users!.getMany(range(id, id + count - 1)))[0],
      pages: (id, _, { posts }) => posts!.get(id),
    });
    await users.get(1);
    await pages.get(1);
    await pages.get(2);

    name = 'Bo';
    await users.invalidate(1);

    expect([await pages.get(1), await pages.get(2)]).toEqual(['Bo', 'Ann']);
    expect(pages.loads.slice(2)).toEqual(reloads);
  });

  it('ends when what it read does', async () => {
    const { prices, carts, clock, inSeconds } = await cachesOf({
      prices: (id, { expireAt }) => (expireAt(id, inSeconds(10), 8), 10),
      carts: (id, _, { prices }) => prices!.get(id),
    });
    expect(await carts.get(1)).toBe(10);

    clock.advance('10s');

    expect(await carts.get(1)).toBe(8);
    expect(prices.loads).toHaveLength(1);
  });
});

describe('a value that is not to be kept', () => {
  it('answers those who asked before its load, and nobody after, and is not built on', async () => {
    let calls = 0;
    let finish!: () => void;
    const finished = new Promise<void>((resolve) => (finish = resolve));
    const { counter, outer } = await cachesOf({
      counter: async () => {
        LoaderCall.current?.add({ uncacheable: 'it counts.' });
        const call = ++calls;
        return finished.then(() => call);
      },
      outer: (id, _, { counter }) => counter!.get(id),
    });
    const early = [counter.get(1), counter.get(1)];
    while (counter.loads.length === 0) await nextTurn();
    const late = counter.get(1);

    finish();

    expect(await Promise.all([...early, late])).toEqual([1, 1, 2]);
    expect([await outer.get(1), await outer.get(1)]).toEqual([3, 4]);
  });
});

describe('the value that follows an expiry', () => {
  const withSale = async () => {
    const caches = await cachesOf({
      prices: (id, { expireAt }) => {
        expireAt(id, caches.inSeconds(30));
        expireAt(id, caches.inSeconds(20), 'regular again');
        expireAt(id, caches.inSeconds(10), 'sale');
        return 'regular';
      },
    });
    return caches;
  };

  it('is served from its instant on, with no load, until an expiry that nothing follows', async () => {
    const { prices, clock } = await withSale();
    const seen: unknown[] = [];

    for (const step of ['1ms', '9998ms', '1ms', '9999ms', '1ms', '9999ms'] as const) {
      clock.advance(step);
      seen.push(await prices.get(1));
    }

    expect(seen).toEqual(['regular', 'regular', 'sale', 'sale', 'regular again', 'regular again']);
    expect(prices.loads).toHaveLength(1);
    clock.advance('1ms');
    await prices.get(1);
    expect(prices.loads).toHaveLength(2);
  });

  it('takes room only for what differs from the value before it', async () => {
    const valueAt = (price: number) => ({ text: 'é'.repeat(1_000), price });
    const { products, clock, inSeconds } = await cachesOf({
      products: (id, { expireAt }) => {
        for (const second of [1, 2]) expireAt(id, inSeconds(second), valueAt(10 ** second));
        return valueAt(1);
      },
    });
    const first = await products.read(1);
    expect(first.body?.bytes.buffer.byteLength).toBeLessThan(2_400);

    for (const price of [10, 100]) {
      clock.advance('1s');
      const { body } = await products.read(1);
      const expected = new ReadyBody(JSON.stringify(valueAt(price)));
      expect([String(body?.bytes), body?.etag]).toEqual([String(expected.bytes), expected.etag]);
    }
  });

  it('is waited for while Postgres’s clock could be on either side of the instant', async () => {
    const { prices, clock } = await withSale();
    clock.margin = 3;
    clock.advance('9996ms');
    expect(await prices.get(1)).toBe('regular');
    clock.advance('2ms');

    let answer: unknown;
    const reading = prices.get(1).then((value) => (answer = value));
    for (const _ of range(1, 5)) await nextTurn();
    expect(answer).toBeUndefined();
    clock.advance('6ms');

    expect(await reading).toBe('sale');
    expect(prices.loads).toHaveLength(1);
  });
});

describe('batches', () => {
  it('keep groups apart, with one load for each', async () => {
    const options = { key: { tenant: 'integer', id: 'integer' }, batchBy: 'tenant' } as const;
    const { rows } = await cachesOf({ rows: [({ id }) => id, options] });
    const keys = [1, 2].flatMap((id) => range(1, 300).map((tenant) => ({ tenant, id })));

    expect(await rows.getMany(keys)).toEqual(keys.map(({ id }) => id));

    expect(rows.loads).toEqual(range(1, 300).map((tenant) => [1, 2].map((id) => ({ tenant, id }))));
  });

  it('shrink when the values are large', async () => {
    const { files } = await cachesOf({ files: () => 'x'.repeat(2 ** 20) });
    await files.getMany(range(1, 40));

    await files.getMany(range(41, 80));

    expect(Math.max(...files.loads.slice(1).map((keys) => keys.length))).toBeLessThan(20);
  });

  it('wait behind a cache’s own limit for no longer than its timeout, and no more of them than its queue', async () => {
    const options = { concurrency: 1, batchSize: 1, timeout: '1s', guards: { queue: 2 } };
    const { slow, clock } = await cachesOf({ slow: [() => new Promise(() => {}), options] });
    const faultOf = (id: number) => slow.get(id).catch((error) => error.message);
    const first = faultOf(1);
    while (slow.loads.length === 0) await nextTurn();
    const queued = [faultOf(2), faultOf(3)];

    expect(await faultOf(4)).toContain('Too many reads are waiting for cache "slow"');
    await nextTurn();
    clock.advance('1s');

    expect(await first).toContain('no answer within 1000 ms');
    expect(await Promise.all(queued)).toEqual([2, 3].map(() => expect.stringContaining('had no room')));
  });
});
