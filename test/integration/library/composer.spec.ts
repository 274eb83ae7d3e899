import { describe, expect, it } from '@jest/globals';
import { type CacheOptions, Composer, Freshness, ReadyBody } from 'nestjs-preheat';
import { fleetOf, itemCache } from './fleet.js';

async function setUp(options: Partial<CacheOptions> = {}) {
  const fleet = await fleetOf(itemCache(options));
  const { app, cache } = await fleet.start();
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
  return { ...fleet, cache, compose, recalled, renders, catchUp: () => app.get(Freshness).catchUp() };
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

  it('is recalled only while the feed is current and has seen no transaction end', async () => {
    const { compose, recalled, clock, database, catchUp } = await setUp();
    await compose();
    expect(recalled()).toBe('10,10');

    await database.query('UPDATE items SET price = 12');
    await catchUp();
    expect(recalled()).toBeUndefined();

    await compose();
    expect(recalled()).toBe('12,12');
    clock.advance('101ms');
    expect(recalled()).toBeUndefined();
  });

  it('is not recalled past the end of a part', async () => {
    const { compose, recalled, clock } = await setUp({ policy: 'ttl', ttl: '10ms' });
    await compose();

    clock.advance('10ms');

    expect(recalled()).toBeUndefined();
  });

  it.each(['event', 'version'] as const)(
    'is not recalled when a part is absent, under the %s policy',
    async (policy) => {
      const { compose, recalled, database } = await setUp({ policy });
      await database.query('DELETE FROM items');

      await compose();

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
