import { expect, it } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ManualClock } from '../testing/manual-clock.js';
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

it('gives up in the end, however often the process stalls', async () => {
  const { clock, outcome } = setUp();

  for (let stall = 0; stall < 3; stall++) clock.advance('1m');

  await expect(outcome).rejects.toThrow('too late');
});
