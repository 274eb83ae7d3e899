import { Injectable } from '@nestjs/common';
import { messageOf, UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import type { Gate, Load, LoadObserver } from '../postgres/load.js';
import { isCausedByOutage, isConnectionLoss } from '../postgres/outage.js';
import { Postgres, type Work } from '../postgres/postgres.js';
import type { Priority } from '../stores/priority.js';
import { Clock } from '../time/clock.js';
import { LoadSource } from './load-source.js';

/** Nobody waits for background work, and its batches are large. */
const BACKGROUND_PATIENCE = 5;

export interface RunOptions {
  /** From `source()`. By default, one that all work outside caches shares. */
  readonly source?: LoadSource;
  readonly observer?: LoadObserver;
  /** Another load waits for this one. */
  readonly isNested?: boolean;
}

interface Waiter {
  readonly source: LoadSource;
  readonly priority: Priority;
  readonly admit: () => void;
}

/**
 * Caps the queries that all caches together have in flight. A load has a place only while it runs SQL,
 * so one that waits for another cache, or for an outside API, holds nobody up.
 *
 * Live reads go first, and background work takes at most half of the places. The last free place is
 * kept for a cache that has none, so one cache's slow queries cannot take them all.
 */
@Injectable()
export class Bulkhead {
  readonly counts = { queries: 0, refusals: 0, peakInFlight: 0 };
  /** Keys of live reads that wait for a query. */
  queuedKeys = 0;
  private readonly sources: LoadSource[] = [];
  private readonly sharedSource: LoadSource;
  private readonly running = { live: 0, background: 0 };
  private readonly waitingForPool = new Set<object>();
  /** In the order served. A load that is resuming holds a connection already. */
  private readonly queues = {
    resuming: new Set<Waiter>(),
    live: new Set<Waiter>(),
    background: new Set<Waiter>(),
  };

  constructor(
    private readonly postgres: Postgres,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.sharedSource = this.source('(none)');
  }

  get inFlight(): number {
    return this.running.live + this.running.background;
  }

  get liveReadsAreWaiting(): boolean {
    return this.queues.live.size > 0;
  }

  /** The names of the caches whose loads keep failing or timing out. */
  get failingSources(): string[] {
    return this.sources
      .filter((source) => source !== this.sharedSource && source.isFailing)
      .map(({ name }) => name);
  }

  /** Gives a cache a deadline, a breaker and a share of the places of its own. */
  source(name: string, timeout = this.settings.database.timeout): LoadSource {
    const gate = (priority: Priority): Gate => ({
      enter: (load, isResuming) => this.enter(source, priority, load, isResuming),
      leave: () => this.leave(source, priority),
      setWaitingForPool: (holder, isWaiting) => {
        if (!isWaiting) return void this.waitingForPool.delete(holder);
        this.waitingForPool.add(holder);
        this.admitWaiters();
      },
    });
    const gates = { live: gate('live'), background: gate('background') };
    const source: LoadSource = new LoadSource(name, timeout, gates, this.clock);
    this.sources.push(source);
    return source;
  }

  /** Refuses a live read at once when it could only wait in vain. */
  checkRoom(source = this.sharedSource): void {
    if (source.breaker.refuses) throw this.refusal(keepsFailing(source));
    if (this.queuedKeys >= this.settings.database.queue)
      throw this.refusal('Too many reads are waiting for Postgres.');
  }

  /** Runs `work` under its source's deadline and breaker. Each query that it makes on the pool waits for a place. */
  async run<T>(
    priority: Priority,
    work: Work<T>,
    { source = this.sharedSource, observer, isNested = false }: RunOptions = {},
  ): Promise<T> {
    if (!source.admit(isNested)) throw this.refusal(keepsFailing(source));
    const timeout = source.timeout * (priority === 'live' ? 1 : BACKGROUND_PATIENCE);
    const load = this.postgres.newLoad(source.gates[priority], observer);
    try {
      const result = await this.postgres.run(work, timeout, load);
      source.breaker.succeeded();
      return result;
    } catch (error) {
      const isUnavailable = isCausedByOutage(error);
      if (!isUnavailable) source.breaker.succeeded();
      else if (isNoFaultOfItsSource(load)) source.breaker.abstained();
      else source.failed();
      if (!isUnavailable || error instanceof UnavailableError) throw error;
      throw new UnavailableError(
        `The source of cache "${source.name}" is out of reach: ${messageOf(error)}`,
        {
          cause: error,
        },
      );
    }
  }

  private enter(
    source: LoadSource,
    priority: Priority,
    load: Load,
    isResuming: boolean,
  ): Promise<void> | undefined {
    if (this.hasPlace(source, priority, isResuming)) {
      this.take(source, priority);
      return undefined;
    }
    const queue = this.queues[isResuming ? 'resuming' : priority];
    const since = this.clock.elapsed();
    return new Promise((resolve, reject) => {
      const giveUp = (reason: Error) => {
        queue.delete(waiter);
        this.counts.refusals++;
        reject(reason);
      };
      const admit = () => {
        load.onAbandon.delete(giveUp);
        load.queueing.statements--;
        load.queueing.milliseconds += this.clock.elapsed() - since;
        resolve();
      };
      const waiter = { source, priority, admit };
      queue.add(waiter);
      load.queueing.statements++;
      load.onAbandon.add(giveUp);
    });
  }

  /**
   * Idle transactions hold every connection → other loads take the places, and wait for one → nobody can commit.
   * So while no holder of a place has a connection, a load that has one goes ahead.
   */
  private hasPlace(source: LoadSource, priority: Priority, isResuming: boolean): boolean {
    if (isResuming && this.inFlight === this.waitingForPool.size) return true;
    const { concurrency } = this.settings.database;
    const needed = source.places === 0 ? 1 : 2;
    return (
      concurrency - this.inFlight >= needed &&
      (priority === 'live' || this.running.background < concurrency / 2)
    );
  }

  private take(source: LoadSource, priority: Priority): void {
    source.places++;
    this.running[priority]++;
    this.counts.queries++;
    this.counts.peakInFlight = Math.max(this.counts.peakInFlight, this.inFlight - this.waitingForPool.size);
  }

  private leave(source: LoadSource, priority: Priority): void {
    source.places--;
    this.running[priority]--;
    this.admitWaiters();
  }

  private admitWaiters(): void {
    const { resuming, live, background } = this.queues;
    for (const queue of [resuming, live, background]) {
      for (const waiter of queue) {
        if (queue !== resuming && this.inFlight >= this.settings.database.concurrency) return;
        if (!this.hasPlace(waiter.source, waiter.priority, queue === resuming)) continue;
        queue.delete(waiter);
        this.take(waiter.source, waiter.priority);
        waiter.admit();
      }
    }
  }

  refusal(reason: string): UnavailableError {
    this.counts.refusals++;
    return new UnavailableError(reason);
  }
}

const keepsFailing = ({ name }: LoadSource) => `The loads of cache "${name}" keep failing or timing out.`;

/** It found no room, or Postgres as a whole is out of reach, which has a breaker of its own. */
function isNoFaultOfItsSource({ queueing, outage }: Load): boolean {
  return queueing.statements > 0 || outage instanceof UnavailableError || isConnectionLoss(outage);
}
