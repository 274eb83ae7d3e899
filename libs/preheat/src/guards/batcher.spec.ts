import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Batcher } from './batcher.js';
import type { Bulkhead } from './bulkhead.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
afterEach(() => void jest.useRealTimers());

/** No query ever returns, so every batch stays out. */
function setUp() {
  const queries: string[][] = [];
  const bulkhead = { queuedKeys: 0, checkRoom() {}, run: (_priority, work) => work({}) };
  const batcher = new Batcher(bulkhead as unknown as Bulkhead, {
    maxSize: 500,
    run: (ids) => new Promise(() => queries.push(ids)),
  });
  const ask = async (count: number, prefix: string) => {
    for (let at = 0; at < count; at++) void batcher.ask(prefix + at, 'live');
    await nextTurn();
    await nextTurn();
  };
  return { ask, sizes: () => queries.map((ids) => ids.length) };
}

it('does not keep one of two callers waiting for a crowd that is not there', async () => {
  const { ask, sizes } = setUp();

  await ask(1, 'first');
  await ask(1, 'second');

  expect(sizes()).toEqual([1, 1]);
});

it('gathers a trickle behind a crowd, until it fills a batch or 10 ms have passed', async () => {
  const { ask, sizes } = setUp();
  await ask(100, 'crowd');

  await ask(1, 'early');
  await ask(15, 'later');
  await ask(1, 'alone');
  expect(sizes()).toEqual([100, 16]);

  jest.advanceTimersByTime(10);
  await ask(0, '');
  expect(sizes()).toEqual([100, 16, 1]);
});
