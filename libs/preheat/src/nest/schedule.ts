import { Injectable, Logger } from '@nestjs/common';
import { Cron } from 'croner';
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
  private readonly timers: NodeJS.Timeout[] = [];
  private readonly crons: Cron[] = [];

  constructor() {
    setMaxListeners(0, this.stopping.signal);
  }

  every(name: string, period: number, job: Job): void {
    this.timers.push(setInterval(() => void this.run(name, job), period));
  }

  cron(name: string, expression: string, timezone: string | undefined, job: Job): void {
    this.crons.push(new Cron(expression, { timezone }, () => void this.run(name, job)));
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
    for (const timer of this.timers) clearInterval(timer);
    for (const cron of this.crons) cron.stop();
    await Promise.all(this.running.values());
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
