import { expect, it, jest } from '@jest/globals';
import { ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { once } from 'node:events';
import { Cache, Cached, Schedule } from '../index.js';
import { PreheatTestingModule } from '../testing/index.js';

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

it("lists its jobs in the application's SchedulerRegistry, where they can be stopped", async () => {
  @Cached({ name: 'rate', key: 'text', policy: 'ttl', ttl: '1m', refresh: { cron: '0 0 * * * *' } })
  class RateCache extends Cache<string, number> {
    override async load() {
      return new Map<string, number>();
    }
  }
  const imports = [ScheduleModule.forRoot(), PreheatTestingModule.forRoot()];
  const app = await Test.createTestingModule({ imports, providers: [RateCache] }).compile();
  await app.init();
  const [registry, schedule] = [app.get(SchedulerRegistry), app.get(Schedule)];
  expect(registry.getIntervals()).toContain('preheat log pruning');
  expect(registry.getTimeouts()).toContain('preheat on-hit refresh of rate');
  expect([...registry.getCronJobs().keys()]).toEqual(['preheat cron refresh of rate']);

  jest.useFakeTimers();
  const runs: string[] = [];
  for (const name of ['kept', 'stopped']) schedule.every(name, 1_000, async () => runs.push(name));
  const setOff = schedule.onDemand('event', async () => runs.push('event'));
  registry.deleteInterval('preheat stopped');
  registry.deleteTimeout('preheat event');
  setOff();
  await jest.advanceTimersByTimeAsync(1_000);
  jest.useRealTimers();
  await app.close();

  expect([runs, registry.getIntervals(), registry.getCronJobs().size]).toEqual([['kept'], [], 0]);
});
