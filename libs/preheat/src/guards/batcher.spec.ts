import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ManualClock } from '../testing/manual-clock.js';
import { Batcher, type BatcherOptions, type Job } from './batcher.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
afterEach(() => void jest.useRealTimers());

/** By default no load ever returns, so every batch stays out. */
function setUp(options: Partial<BatcherOptions<Job>> = {}) {
  const sizes: number[] = [];
  const batcher = new Batcher({
    bulkhead: { queuedKeys: 0, checkRoom() {} },
    source: { timeout: 2_000 },
    clock: new ManualClock(),
    concurrency: 4,
    queue: Infinity,
    maxSize: () => 500,
    run: (jobs: Job[]) => new Promise(() => sizes.push(jobs.length)),
    ...options,
  } as BatcherOptions<Job>);
  const ask = async (count: number, prefix: string) => {
    for (let at = 0; at < count; at++) batcher.add({ id: prefix + at, isTaken: false }, 'live');
    await nextTurn();
  };
  return { ask, sizes };
}

it('does not keep one of two callers waiting for a crowd that is not there', async () => {
  const { ask, sizes } = setUp();

  await ask(1, 'first');
  await ask(1, 'second');

  expect(sizes).toEqual([1, 1]);
});

it('gathers a trickle behind a crowd, until it fills a batch or 10 ms have passed', async () => {
  const { ask, sizes } = setUp();
  await ask(100, 'crowd');

  await ask(1, 'early');
  await ask(15, 'later');
  await ask(1, 'alone');
  expect(sizes).toEqual([100, 16]);

  jest.advanceTimersByTime(10);
  expect(sizes).toEqual([100, 16, 1]);
});

it('goes on gathering between two batches of a crowd, but keeps a lone caller waiting only once', async () => {
  const sizes: number[] = [];
  const { ask } = setUp({ run: async (jobs) => void sizes.push(jobs.length) });
  await ask(100, 'crowd');

  await ask(1, 'early');
  await ask(15, 'later');
  await ask(1, 'last');
  expect(sizes).toEqual([100, 16]);

  jest.advanceTimersByTime(10);
  await ask(1, 'alone');
  expect(sizes).toEqual([100, 16, 1, 1]);
});

it('looks at each key once, however many groups there are', async () => {
  let [looks, loads] = [0, 0];
  const { ask } = setUp({
    groupOf: (id) => (looks++, id),
    run: async () => {
      loads++;
    },
  });

  await ask(2_000, 'tenant');

  expect([looks, loads]).toEqual([2_000, 2_000]);
});
