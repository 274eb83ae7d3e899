import { expect, it } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ManualClock } from '../testing/manual-clock.js';
import { SystemClock } from './clock.js';
import { withDeadline } from './deadline.js';

function setUp() {
  const clock = new ManualClock();
  let answer!: (value: string) => void;
  const work = new Promise<string>((resolve) => (answer = resolve));
  return { clock, answer, outcome: withDeadline(clock, 100, work, () => new Error('too late')) };
}

it('gives up at the limit', async () => {
  const { clock, outcome } = setUp();

  clock.advance('100ms');

  await expect(outcome).rejects.toThrow('too late');
});

it('does not blame the other side for a pause of its own process', async () => {
  const { clock, answer, outcome } = setUp();

  clock.advance('1m');
  await nextTurn();
  answer('in the socket all along');

  await expect(outcome).resolves.toBe('in the socket all along');
});

it('does not charge work for a pause that ends just at its limit', async () => {
  const clock = new SystemClock();
  const needsThreeTurns = nextTurn()
    .then(() => nextTurn())
    .then(() => nextTurn('done'));
  const outcome = withDeadline(clock, 100, needsThreeTurns, () => new Error('too late'));

  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 102);

  await expect(outcome).resolves.toBe('done');
});

it('gives up in the end, however often the process stalls', async () => {
  const { clock, outcome } = setUp();

  for (let stall = 0; stall < 3; stall++) clock.advance('1m');

  await expect(outcome).rejects.toThrow('too late');
});
