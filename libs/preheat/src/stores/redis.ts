import { Injectable, Logger } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { messageOf } from '../errors.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { Breaker } from './breaker.js';
import type { Priority } from './priority.js';
import { createRedisClient, type RedisClient } from './redis-client.js';

const BACKGROUND_TIMEOUT = 2_000;
const CONNECT_TIMEOUT = 1_000;

export class Script {
  readonly name: string;

  constructor(readonly lua: string) {
    this.name = `preheat${createHash('sha1').update(lua).digest('hex')}`;
  }

  /** Strings in the reply come back as Buffers. */
  run<Reply>(client: RedisClient, keys: string[], args: (string | number | Buffer)[]): Promise<Reply> {
    if (!(this.name in client)) client.defineCommand(this.name, { lua: this.lua });
    const command = Reflect.get(client, `${this.name}Buffer`) as (...args: unknown[]) => Promise<Reply>;
    return command.call(client, keys.length, ...keys, ...args);
  }
}

/** The one failure policy for Redis: whatever goes wrong, the caller soon gets `undefined` and carries on. */
@Injectable()
export class RedisStore {
  readonly breaker: Breaker;
  failures = 0;
  /** The database's name, so that applications on different ones can share a Redis. */
  scope = '';
  /** Why it is out of reach, until it is back. */
  failure: string | undefined;
  private readonly logger = new Logger('Preheat');
  private readonly client?: RedisClient;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.breaker = new Breaker(clock, 3, 500);
    this.client = settings.redis && createRedisClient(settings.redis.url, settings.redis.tls);
    this.client?.on('error', (error: Error) => this.reportDown(error));
  }

  get state(): 'off' | 'up' | 'down' {
    if (!this.client) return 'off';
    return this.client.status === 'ready' && !this.breaker.isOpen ? 'up' : 'down';
  }

  /** Whether a call made now would reach for Redis at all. */
  get isWorthTrying(): boolean {
    return this.client?.status === 'ready' && !this.breaker.refuses;
  }

  /** On Cluster, keys that begin with the same `key(name)` share a shard. */
  key(name: string): string {
    return `${this.settings.redis?.prefix}:${this.scope}:{${name}}`;
  }

  /** Redis may be absent at boot; the client keeps trying. */
  async connect(): Promise<void> {
    if (!this.client) return;
    await withDeadline(
      this.clock,
      CONNECT_TIMEOUT,
      this.client.connect(),
      () => new Error('no answer'),
    ).catch((error: unknown) => this.reportDown(error));
  }

  async attempt<T>(priority: Priority, work: (client: RedisClient) => Promise<T>): Promise<T | undefined> {
    if (this.client?.status !== 'ready' || !this.breaker.admit()) return undefined;
    const timeout = (priority === 'live' && this.settings.redis?.timeout) || BACKGROUND_TIMEOUT;
    try {
      const result = await withDeadline(
        this.clock,
        timeout,
        work(this.client),
        () => new Error('no answer in time'),
      );
      this.breaker.succeeded();
      if (this.failure !== undefined) this.logger.log('Redis is back.');
      this.failure = undefined;
      return result;
    } catch (error) {
      this.failures++;
      this.breaker.failed();
      if (this.breaker.isOpen) this.reportDown(error);
      return undefined;
    }
  }

  /** True for just one instance in each period. An economy: nothing may depend on it to be right. */
  async takeTurn(name: string, period: number): Promise<boolean> {
    const key = this.key(`turn:${name}`);
    const reply = await this.attempt('background', (client) =>
      client.set(key, 1, 'PX', Math.ceil(period), 'NX'),
    );
    return reply === 'OK';
  }

  /** Notices a loss or a recovery when there is no traffic to notice it. */
  async probe(): Promise<void> {
    await this.attempt('live', (client) => client.exists(this.key('probe')));
  }

  close(): void {
    this.client?.disconnect();
  }

  private reportDown(error: unknown): void {
    if (this.failure === undefined)
      this.logger.warn(`Redis is out of reach (${messageOf(error)}). Serving without it.`);
    this.failure ??= messageOf(error);
  }
}
