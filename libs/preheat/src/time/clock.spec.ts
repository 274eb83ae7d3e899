import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { performance } from 'node:perf_hooks';
import { SystemClock } from './clock.js';

afterEach(() => void jest.restoreAllMocks());

function setUp() {
  const machine = { monotonic: 1_000, wall: 5_000_000 };
  jest.spyOn(performance, 'now').mockImplementation(() => machine.monotonic);
  jest.spyOn(Date, 'now').mockImplementation(() => machine.wall);
  return { machine, clock: new SystemClock() };
}

describe('the system clock', () => {
  it('counts the time for which the machine was suspended', () => {
    const { machine, clock } = setUp();
    const before = clock.elapsed();

    machine.wall += 60_000;

    expect(clock.elapsed() - before).toBe(60_000);
  });

  it('is never behind in its quick reading', () => {
    const { machine, clock } = setUp();
    clock.elapsed();

    for (const [monotonic, wall] of [
      [0.9, 0],
      [0.2, 1],
      [0, 60_000],
      [150, -900_000],
    ] as const) {
      machine.monotonic += monotonic;
      machine.wall += wall;
      expect(clock.elapsedAtMost()).toBeGreaterThanOrEqual(clock.elapsed());
    }
  });

  it('goes on when the wall clock is set back', () => {
    const { machine, clock } = setUp();
    const before = clock.elapsed();

    machine.wall -= 900_000;
    machine.monotonic += 150;

    expect(clock.elapsed() - before).toBe(150);
  });

  it.each([900_000, -900_000])('takes its time of day from Postgres when it is %i ms off', (error) => {
    const { machine, clock } = setUp();

    clock.align(machine.wall - error, clock.elapsed());

    expect(clock.now()).toBe(machine.wall - error);
  });

  it('dates nothing in the future when the wall clock is set ahead', () => {
    const { machine, clock } = setUp();
    const [trueTime, askedBefore] = [machine.wall, clock.elapsed()];

    machine.wall += 900_000;

    expect(clock.nowAtTheEarliest()).toBe(trueTime);
    clock.align(trueTime, askedBefore);
    expect(clock.nowAtTheEarliest()).toBe(trueTime);
    clock.align(trueTime, clock.elapsed());
    expect([clock.nowAtTheEarliest(), clock.now()]).toEqual([trueTime, trueTime]);
  });

  it('is not moved by a slow answer that agrees with it', () => {
    const { machine, clock } = setUp();
    const askedAt = clock.elapsed();
    machine.monotonic += 800;
    machine.wall += 800;

    clock.align(machine.wall - 700, askedAt);

    expect(clock.now()).toBe(machine.wall);
  });
});
