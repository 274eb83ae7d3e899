import cluster, { type Worker } from 'node:cluster';
import type { Logger } from 'pino';
import { FOLLOWER_ENV, type GroupMessage } from './group.js';
import { relayScrapes } from './scrapes.js';

const REPLACE_AFTER_MS = 500;

/** The primary process of WORKERS=n. It serves nothing itself: it starts, replaces and stops the workers. */
export class Supervisor {
  private readonly workers = new Set<Worker>();
  private readonly warm = new Set<Worker>();
  private phase: 'starting' | 'serving' | 'stopping' = 'starting';

  constructor(
    private readonly size: number,
    private readonly log: Logger,
  ) {}

  start(): void {
    this.fork();
  }

  /** Each worker drains by itself. This process ends with the last of them. */
  stop(signal: NodeJS.Signals): void {
    this.phase = 'stopping';
    for (const worker of this.workers) worker.process.kill(signal);
    if (this.workers.size === 0) process.exit();
  }

  private fork(env?: NodeJS.ProcessEnv): void {
    if (this.phase === 'stopping') return;
    const worker = cluster.fork(env);
    this.workers.add(worker);
    relayScrapes(worker, this.warm);
    worker.on('message', (message: unknown) => {
      if (message === 'prepared') for (let count = 1; count < this.size; count++) this.fork(FOLLOWER_ENV);
      if (message === 'warm') this.admit(worker);
    });
    worker.on('error', (error) => this.log.warn({ worker: worker.process.pid }, error.message));
    worker.once('exit', (code, signal) => this.bury(worker, signal || `code ${code}`));
  }

  private admit(worker: Worker): void {
    this.warm.add(worker);
    if (this.phase === 'starting' && this.warm.size === this.size) {
      this.phase = 'serving';
      for (const each of this.warm) each.send('serve' satisfies GroupMessage);
    } else if (this.phase === 'serving') {
      worker.send('serve' satisfies GroupMessage);
    }
  }

  private bury(worker: Worker, cause: string): void {
    this.workers.delete(worker);
    this.warm.delete(worker);
    const fields = { worker: worker.process.pid, cause };

    if (this.phase === 'stopping') {
      if (this.workers.size === 0) process.exit();
    } else if (this.phase === 'starting' || this.warm.size === 0) {
      this.log.error(fields, 'A worker ended and none is serving, so the service stops');
      process.exitCode = 1;
      this.stop('SIGINT');
    } else {
      this.log.error(fields, 'A worker ended and is being replaced');
      setTimeout(() => this.fork(FOLLOWER_ENV), REPLACE_AFTER_MS);
    }
  }
}
