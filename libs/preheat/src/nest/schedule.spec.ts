import { expect, it, jest } from '@jest/globals';
import { once } from 'node:events';
import { Schedule } from './schedule.js';

it('never overlaps a job with itself, and at shutdown stops it and waits for it', async () => {
  const schedule = new Schedule();
  const steps: string[] = [];
  const job = async (signal: AbortSignal) => {
    steps.push('started');
    await once(signal, 'abort');
    steps.push('ended');
  };

  void schedule.run('slow', job);
  void schedule.run('slow', job);
  await schedule.stop();
  await schedule.run('slow', job);

  expect(steps).toEqual(['started', 'ended']);
});

it('runs its jobs when they are due, in their time zone, until it is stopped', async () => {
  jest.useFakeTimers({ now: new Date('2030-01-01T01:59:00Z') });
  const schedule = new Schedule();
  const runs: string[] = [];
  schedule.every('tiers', 45_000, async () => runs.push('tiers'));
  schedule.cron('top keys', '0 0 3 * * *', 'Europe/Paris', async () => runs.push('top keys'));

  await jest.advanceTimersByTimeAsync(100_000);
  await schedule.stop();

  expect(runs).toEqual(['tiers', 'top keys', 'tiers']);
  expect(jest.getTimerCount()).toBe(0);
  jest.useRealTimers();
});
