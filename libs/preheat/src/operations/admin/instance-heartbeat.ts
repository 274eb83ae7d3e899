import { type BeforeApplicationShutdown, Injectable } from '@nestjs/common';
import { FleetSavings, SHARE_PERIOD } from '../savings/fleet-savings.js';
import { Instruments, type Readings } from '../metrics/instruments.js';
import { Feed } from '../../freshness/feed.js';
import { QUERIES } from '../../queries/replay.js';
import { Schedule } from '../../nest/schedule.js';
import { InstanceIdentity } from '../../stores/instance.js';
import { RedisStore } from '../../stores/redis.js';
import { Clock } from '../../time/clock.js';
import {
  FleetBoard,
  HISTORY_LENGTH,
  type Instance,
  type LostInstance,
  READ_RESULTS,
  type Reads,
  type Sample,
} from './fleet-board.js';

const SECOND = 1_000;
/** So that a loss is known here even if nobody looks before Redis restarts. */
const LISTEN_PERIOD = 2_000;
/** The latest samples are left out, since other instances may not have added their share yet. */
const UNSETTLED_SECONDS = 2;

export interface Fleet {
  /** `instance` when there is no Redis to learn of the others from. */
  scope: 'fleet' | 'instance';
  instances: Instance[];
  /** Of the last five minutes. */
  lostInstances: LostInstance[];
  /** The last three minutes, oldest first. */
  history: Sample[];
}

/** Samples this instance every second and posts that to Redis, so that any instance can report on the whole fleet. */
@Injectable()
export class InstanceHeartbeat implements BeforeApplicationShutdown {
  private readonly board: FleetBoard;
  private readonly history: Sample[] = [];
  private last: { readonly time: number; readonly readings: Readings } | undefined;
  private startedAt = 0;
  private readsByCache: Record<string, Reads> = {};

  constructor(
    private readonly instruments: Instruments,
    private readonly savings: FleetSavings,
    readonly identity: InstanceIdentity,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
    private readonly feed: Feed,
    redis: RedisStore,
  ) {
    this.board = new FleetBoard(redis);
  }

  start(): void {
    this.startedAt = this.clock.elapsed();
    void this.schedule.run('heartbeat', () => this.report());
    this.schedule.every('heartbeat', SECOND, () => this.report(), { usesPostgres: false });
    this.schedule.every('savings', SHARE_PERIOD, () => this.savings.share(), { usesPostgres: false });
    this.schedule.every('other instances', LISTEN_PERIOD, () => this.listen(), { usesPostgres: false });
  }

  /** Reports the shutdown, so that the others do not take this instance for lost. */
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

  /** As `fleet`, without this process, which need not be an instance. */
  async others(): Promise<Pick<Fleet, 'scope' | 'instances' | 'lostInstances'>> {
    const { board, clock } = this;
    const scope = (await board.listen(clock.now(), this.identity.id)) ? 'fleet' : 'instance';
    return { scope, instances: board.peers.running, lostInstances: board.peers.lostAt(clock.now()) };
  }

  async fleet(): Promise<Fleet> {
    const now = this.clock.now();
    const [others, shared] = await Promise.all([this.others(), this.board.history()]);
    const instances = [this.describe(this.instruments.read()), ...others.instances];
    const until = now / SECOND - (instances.length > 1 ? UNSETTLED_SECONDS : 0);
    return {
      ...others,
      instances: instances.sort((a, b) => a.name.localeCompare(b.name)),
      history: ((others.scope === 'fleet' && shared) || this.history)
        .filter(({ at }) => at <= until && at > until - HISTORY_LENGTH)
        .sort((a, b) => a.at - b.at),
    };
  }

  /** While any instance has readers the database cannot suspend, so this one may as well stay warm. */
  private async listen(): Promise<void> {
    const { instances } = await this.others();
    if (instances.some(({ feed }) => !feed.isIdle)) this.feed.keepAwake();
  }

  /** One sample for each second begun since the last, however the timer drifts, so that the fleet's sums are even. */
  private sample(readings: Readings): Sample[] {
    const current = { time: this.clock.now(), readings };
    const last = (this.last ??= current);
    const second = Math.floor(current.time / SECOND);
    const count = Math.min(second - Math.floor(last.time / SECOND), HISTORY_LENGTH);
    if (count <= 0) return [];
    this.last = current;

    const rateOf = (counter: (readings: Readings) => number) =>
      (Math.max(counter(readings) - counter(last.readings), 0) * SECOND) / (current.time - last.time);
    const byCache = readings.caches
      .map(
        ({ name }, at) =>
          [name, readsOf((result) => rateOf(({ caches }) => caches[at]?.reads[result] ?? 0))] as const,
      )
      .filter(([, reads]) => totalOf(reads) > 0);
    this.readsByCache = Object.fromEntries(byCache);
    const { database = 0, bypassed = 0 } = this.readsByCache[QUERIES] ?? {};
    const rates = {
      ...readsOf((result) => sum(byCache.map(([, reads]) => reads[result]))),
      queries: rateOf(({ bulkhead }) => bulkhead.queries) + database + bypassed,
      otherQueries: rateOf(({ feed, statements, bulkhead }) => feed.polls + statements - bulkhead.queries),
    };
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
      readsPerSecond: Math.round(sum(Object.values(this.readsByCache).map(totalOf))),
      readsByCache: this.readsByCache,
      entries: sum(caches.map(({ entries }) => entries)),
      memoryBytes: memory.bytes,
      pinnableBytes: memory.pinnableBytes,
    };
  }
}

const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);
const totalOf = (reads: Reads) => sum(Object.values(reads));
const readsOf = (count: (result: keyof Reads) => number) =>
  Object.fromEntries(READ_RESULTS.map((result) => [result, count(result)])) as Reads;
