import { expect, it } from '@jest/globals';
import { ManualClock } from 'nestjs-preheat/testing';
import { SearchPace } from './search-pace.js';

/** How long after one search the next one starts. */
async function restAfter(searchMs: number, waiting: number): Promise<number> {
  const clock = new ManualClock();
  const pace = new SearchPace(clock);
  await pace.count(Promise.resolve());
  for (let read = 0; read < waiting; read++) void pace.count(new Promise(() => {}));
  await pace.run(async () => clock.advance(`${searchMs}ms`));

  let hasStarted = false;
  void pace.run(async () => (hasStarted = true));
  for (let rest = 0; ; rest += 10) {
    await new Promise(setImmediate);
    if (hasStarted) return rest;
    clock.advance('10ms');
  }
}

it('runs a few searches back to back', async () => {
  expect(await restAfter(30, 8)).toBe(0);
});

it('gives a flood of searches a third of the time', async () => {
  expect(await restAfter(30, 9)).toBe(60);
});

it('does not rest until the next search is past its deadline', async () => {
  expect(await restAfter(1_500, 64)).toBe(250);
});
