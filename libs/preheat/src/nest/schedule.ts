import { Injectable, Logger, Optional } from '@nestjs/common';
import { SchedulerRegistry } from '@nestjs/schedule';
import { CronJob } from 'cron';
import { setMaxListeners } from 'node:events';
import { messageOf } from '../errors.js';

type Job = (signal: AbortSignal) => Promise<unknown>;

/** Owns all background work: a job never overlaps itself, a failure is logged, and shutdown waits for it. */
@Injectable()
export class Schedule {
  private readonly logger = new Logger('Preheat');
  private readonly stopping = new AbortController();
  private readonly running = new Map<string, Promise<void>>();
  private readonly lastFailure = new Map<string, string>();
  private readonly registrations: { kind: 'cron' | 'interval'; name: string }[] = [];

  /** Importing ScheduleModule a second time would run the application's own jobs twice. */
  constructor(@Optional() private readonly registry: SchedulerRegistry = new SchedulerRegistry()) {
    setMaxListeners(0, this.stopping.signal);
  }

  every(name: string, period: number, job: Job): void {
    this.registry.addInterval(
      this.register('interval', name),
      setInterval(() => void this.run(name, job), period),
    );
  }

  cron(name: string, cronTime: string, timeZone: string | undefined, job: Job): void {
    const cronJob = CronJob.from({ cronTime, timeZone, onTick: () => void this.run(name, job) });
    this.registry.addCronJob(this.register('cron', name), cronJob);
    cronJob.start();
  }

  /** Runs the job now, unless it is running already. Never rejects. */
  run(name: string, job: Job): Promise<void> {
    if (this.stopping.signal.aborted) return Promise.resolve();
    const run = this.running.get(name) ?? this.attempt(name, job).finally(() => this.running.delete(name));
    this.running.set(name, run);
    return run;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    for (const { kind, name } of this.registrations.splice(0)) {
      // ScheduleModule clears its registry at shutdown too.
      if (!this.registry.doesExist(kind, name)) continue;
      if (kind === 'cron') this.registry.deleteCronJob(name);
      else this.registry.deleteInterval(name);
    }
    await Promise.all(this.running.values());
  }

  private register(kind: 'cron' | 'interval', name: string): string {
    this.registrations.push({ kind, name: `preheat ${name}` });
    return `preheat ${name}`;
  }

  private async attempt(name: string, job: Job): Promise<void> {
    try {
      await job(this.stopping.signal);
      this.lastFailure.delete(name);
    } catch (error) {
      const reason = messageOf(error);
      const isNews = this.lastFailure.get(name) !== reason && !this.stopping.signal.aborted;
      if (isNews) this.logger.warn(`The job "${name}" failed: ${reason}`);
      this.lastFailure.set(name, reason);
    }
  }
}
