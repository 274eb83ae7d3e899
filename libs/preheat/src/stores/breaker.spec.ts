import { expect, it } from '@jest/globals';
import { ManualClock } from '../testing/manual-clock.js';
import { Breaker } from './breaker.js';

it('opens after failures in a row, and then lets one trial through after each pause', () => {
  const clock = new ManualClock();
  const breaker = new Breaker(clock, 2, 500);
  breaker.failed();
  breaker.succeeded();
  breaker.failed();
  expect(breaker.admit()).toBe(true);
  breaker.failed();
  expect(breaker.admit()).toBe(false);

  clock.advance('500ms');
  expect([breaker.admit(), breaker.admit()]).toEqual([true, false]);
  breaker.failed();
  expect(breaker.admit()).toBe(false);

  clock.advance('500ms');
  expect(breaker.admit()).toBe(true);
  breaker.succeeded();
  expect([breaker.admit(), breaker.admit()]).toEqual([true, true]);
});
