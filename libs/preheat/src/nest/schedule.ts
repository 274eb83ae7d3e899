import { Inject, Injectable, Logger, Optional } from '@nestjs/common';
import { CronJob } from '../cron.js';
import { setMaxListeners } from 'node:events';
import { messageOf } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { withoutSpans } from '../postgres/without-spans.js';
import { SCHEDULER_REGISTRY } from './optional-peers.js';
import type { JobKind, SchedulerRegistry } from './scheduler-registry.js';

type Job = (signal: AbortSignal) => Promise<unknown>;

const DELETE = { interval: 'deleteInterval', timeout: 'deleteTimeout', cron: 'deleteCronJob' } as const;

const listed = (name: string) => `preheat ${name}`;

/**
 * Owns all background work: a job never overlaps itself, a failure is logged, and shutdown waits for it.
 * Where the application imports `ScheduleModule`, each job is in its `SchedulerRegistry`, and is stopped by deleting it there.
 */
@Injectable()
export class Schedule {
  private readonly logger = new Logger('Preheat');
  private readonly stopping = new AbortController();
  private readonly jobs = new Map<string, { readonly kind: JobKind; stop(): unknown }>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly lastFailure = new Map<string, string>();

  constructor(
    @Optional() private readonly feed?: Feed,
    @Optional() @Inject(SCHEDULER_REGISTRY) private readonly registry?: SchedulerRegistry | null,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  /** It rests while the instance is asleep, so that a database can suspend, unless it never uses Postgres. */
  every(name: string, period: number, job: Job, { usesPostgres = true } = {}): void {
    const timer = setInterval(() => {
      if (!usesPostgres || !this.feed?.isAsleep) void this.run(name, job);
    }, period);
    this.jobs.set(name, { kind: 'interval', stop: () => clearInterval(timer) });
    this.registry?.addInterval(listed(name), timer);
  }

  /** It wakes an instance that is asleep, since its hour may be chosen to come before the traffic. */
  cron(name: string, cronTime: string, timeZone: string | undefined, job: Job): void {
    const wakeAndRun = async (signal: AbortSignal) => {
      if (this.feed?.isAsleep) await this.feed.catchUp();
      return job(signal);
    };
    const onTick = () => void this.run(name, wakeAndRun);
    const cronJob = CronJob.from({ cronTime, timeZone, start: true, onTick });
    this.jobs.set(name, { kind: 'cron', stop: () => cronJob.stop() });
    this.registry?.addCronJob(listed(name), cronJob);
  }

  /** For a job that an event sets off, by calling the returned function. The registry lists it among its timeouts. */
  onDemand(name: string, job: Job): () => void {
    const timer = setTimeout(() => {});
    this.jobs.set(name, { kind: 'timeout', stop: () => clearTimeout(timer) });
    this.registry?.addTimeout(listed(name), timer);
    return () => void this.run(name, job);
  }

  /** Runs the job now, unless it is running already or has been stopped. Never rejects. */
  run(name: string, job: Job): Promise<void> {
    if (this.stopping.signal.aborted || this.wasDeleted(name)) return Promise.resolve();
    const run = this.running.get(name) ?? this.attempt(name, job).finally(() => this.running.delete(name));
    this.running.set(name, run);
    return run;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    for (const [name, job] of this.jobs) {
      job.stop();
      if (!this.wasDeleted(name)) this.registry?.[DELETE[job.kind]](listed(name));
    }
    await Promise.all(this.running.values());
  }

  private wasDeleted(name: string): boolean {
    const job = this.jobs.get(name);
    return job !== undefined && this.registry?.doesExist(job.kind, listed(name)) === false;
  }

  private async attempt(name: string, job: Job): Promise<void> {
    try {
      await withoutSpans(() => job(this.stopping.signal));
      this.lastFailure.delete(name);
    } catch (error) {
      const reason = messageOf(error);
      const isNews = this.lastFailure.get(name) !== reason && !this.stopping.signal.aborted;
      if (isNews) this.logger.warn(`The job "${name}" failed: ${reason}`);
      this.lastFailure.set(name, reason);
    }
  }
}
