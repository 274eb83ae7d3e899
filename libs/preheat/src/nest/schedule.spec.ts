import { expect, it } from '@jest/globals';
import { SchedulerRegistry } from '@nestjs/schedule';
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

it('lists its jobs in the application’s scheduler for as long as it runs', async () => {
  const registry = new SchedulerRegistry();
  const schedule = new Schedule(registry);
  const listed = () => [...registry.getIntervals(), ...registry.getCronJobs().keys()];

  schedule.every('tiers', 60_000, () => Promise.resolve());
  schedule.cron('top keys', '0 0 3 * * *', 'Europe/Paris', () => Promise.resolve());
  expect(listed()).toEqual(['preheat tiers', 'preheat top keys']);

  await schedule.stop();
  expect(listed()).toEqual([]);
});
