import { type BeforeApplicationShutdown, Injectable } from '@nestjs/common';
import { Instruments, type Readings } from '../metrics/instruments.js';
import { Schedule } from '../nest/schedule.js';
import { InstanceIdentity } from '../stores/instance.js';
import { RedisStore } from '../stores/redis.js';
import { Clock } from '../time/clock.js';
import { FleetBoard, HISTORY_LENGTH, type Instance, type LostInstance, type Sample } from './fleet-board.js';

const SECOND = 1_000;
/** The other instances may not have added theirs to the latest samples yet. */
const UNSETTLED_SECONDS = 2;

type Totals = Omit<Sample, 'at' | 'lag'>;

export interface Fleet {
  /** `instance` when there is no Redis to learn of the others from. */
  scope: 'fleet' | 'instance';
  instances: Instance[];
  /** Of the last five minutes. */
  lostInstances: LostInstance[];
  /** The last three minutes, oldest first. */
  history: Sample[];
}

/** Samples this instance every second and tells the fleet, so that any instance can speak for all. */
@Injectable()
export class Presence implements BeforeApplicationShutdown {
  private readonly board: FleetBoard;
  private readonly history: Sample[] = [];
  private last: { readonly time: number; readonly totals: Totals } | undefined;
  private startedAt = 0;
  private readsPerSecond = 0;

  constructor(
    private readonly instruments: Instruments,
    readonly identity: InstanceIdentity,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
    redis: RedisStore,
  ) {
    this.board = new FleetBoard(redis);
  }

  start(): void {
    this.startedAt = this.clock.elapsed();
    void this.schedule.run('presence', () => this.report());
    this.schedule.every('presence', SECOND, () => this.report());
  }

  /** Says goodbye, so that the others do not take this instance for lost. */
  async beforeApplicationShutdown(): Promise<void> {
    if (this.last) await this.report(true);
  }

  async report(hasShutDown = false): Promise<void> {
    const readings = this.instruments.read();
    const samples = this.sample(readings);
    this.history.push(...samples);
    this.history.splice(0, this.history.length - HISTORY_LENGTH);
    await this.board.post(this.describe(readings), samples, this.clock.now(), hasShutDown);
  }

  /** Without this instance. */
  async others(): Promise<Instance[]> {
    return (await this.board.read(this.clock.now(), this.identity.id))?.instances ?? [];
  }

  async fleet(): Promise<Fleet> {
    const now = this.clock.now();
    const shared = await this.board.read(now, this.identity.id);
    const instances = [this.describe(this.instruments.read()), ...(shared?.instances ?? [])];
    const until = now / SECOND - (instances.length > 1 ? UNSETTLED_SECONDS : 0);
    return {
      scope: shared ? 'fleet' : 'instance',
      instances: instances.sort((a, b) => a.name.localeCompare(b.name)),
      lostInstances: shared?.lostInstances ?? [],
      history: (shared?.history ?? this.history)
        .filter(({ at }) => at <= until && at > until - HISTORY_LENGTH)
        .sort((a, b) => a.at - b.at),
    };
  }

  /** One sample for each second begun since the last, however the timer drifts, so that the fleet's sums are even. */
  private sample(readings: Readings): Sample[] {
    const current = { time: this.clock.now(), totals: totalsOf(readings) };
    const last = (this.last ??= current);
    const second = Math.floor(current.time / SECOND);
    const count = Math.min(second - Math.floor(last.time / SECOND), HISTORY_LENGTH);
    if (count <= 0) return [];
    this.last = current;

    const rates = { ...current.totals };
    for (const name of Object.keys(rates) as (keyof Totals)[])
      rates[name] = (Math.max(rates[name] - last.totals[name], 0) * SECOND) / (current.time - last.time);
    this.readsPerSecond =
      Object.values(rates).reduce((sum, rate) => sum + rate) - rates.queries - rates.otherQueries;
    const { isUp, isIdle, lag } = readings.feed;
    return Array.from({ length: count }, (_, index) => ({
      at: second - count + 1 + index,
      ...rates,
      lag: isUp && isIdle ? undefined : lag,
    }));
  }

  private describe({ isReady, troubles, feed, caches, memory }: Readings): Instance {
    return {
      id: this.identity.id,
      name: this.identity.name,
      uptime: Math.round(this.clock.elapsed() - this.startedAt),
      isReady,
      troubles,
      feed: { isUp: feed.isUp, isIdle: feed.isIdle, lag: Math.round(feed.lag) },
      readsPerSecond: Math.round(this.readsPerSecond),
      entries: caches.reduce((sum, { entries }) => sum + entries, 0),
      memoryBytes: memory.bytes,
    };
  }
}

function totalsOf({ caches, bulkhead, feed, statements }: Readings): Totals {
  const reads = { memory: 0, redis: 0, database: 0, stale: 0, filtered: 0, unavailable: 0 };
  for (const level of Object.keys(reads) as (keyof typeof reads)[])
    for (const cache of caches) reads[level] += cache.reads[level];
  return { ...reads, queries: bulkhead.queries, otherQueries: feed.polls + statements - bulkhead.queries };
}
