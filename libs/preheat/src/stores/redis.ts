import { Injectable, Logger } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { messageOf, SetupError } from '../errors.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { Breaker } from './breaker.js';
import type { Priority } from './priority.js';
import { createRedisClient, type RedisClient } from './redis-client.js';

const BACKGROUND_TIMEOUT = 2_000;
const CONNECT_TIMEOUT = 1_000;

/** Redis answers, but will not take this: it is full, a replica, or unable to save; or the key is on another shard. */
const REFUSAL = /\b(OOM|READONLY|MISCONF|NOREPLICAS|NOPERM|MOVED)\b/;
/** A full Redis takes a write whenever a key has just expired, so one write proves nothing. */
const REFUSAL_REMEMBERED = 30_000;

const tooLate = () => new Error('no answer in time');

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

const DO_NOTHING = new Script('return 1');
const WRITE = new Script(`return redis.call('SET', KEYS[1], 1, 'PX', 1000)`);

/** The one failure policy for Redis: whatever goes wrong, the caller soon gets `undefined` and carries on. */
@Injectable()
export class RedisStore {
  readonly breaker: Breaker;
  failures = 0;
  /** The deployment's, so that several can share a Redis. */
  scope = '';
  /** Why it is out of reach, until it is back. */
  failure: string | undefined;
  /** Whether the keys of one call must share a hash slot, as on Cluster and behind some hosted endpoints. */
  enforcesSlots = false;
  private refusal = { reason: '', until: -Infinity };
  /** Set while Redis refuses the database that the URL names. ioredis would carry on in database 0. */
  private badDatabase: string | undefined;
  private readonly logger = new Logger('Preheat');
  private readonly client?: RedisClient;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.breaker = new Breaker(clock, 3, 500);
    this.client = settings.redis && createRedisClient(settings.redis.url, settings.redis.tls);
    this.enforcesSlots = this.client?.isCluster ?? false;
    this.client?.on('connect', () => (this.badDatabase = undefined));
    this.client?.on('ready', () => void this.checkSlots());
    this.client?.on('error', (error: Error & { command?: { name: string; args: unknown[] } }) => {
      if (error.command?.name === 'select')
        this.badDatabase = `Redis refuses database ${String(error.command.args[0])} (${error.message})`;
      this.reportDown(this.badDatabase ?? error);
    });
  }

  /** It is also down while it takes no writes, though what it holds is still read. */
  get state(): 'off' | 'up' | 'down' {
    if (!this.client) return 'off';
    return this.isConnected && !this.breaker.isOpen && this.refusesWrites === undefined ? 'up' : 'down';
  }

  /** What Redis said, if it has lately refused a write. */
  get refusesWrites(): string | undefined {
    return this.clock.elapsed() < this.refusal.until ? this.refusal.reason : undefined;
  }

  /** Whether a call made now would reach for Redis at all. */
  get isWorthTrying(): boolean {
    return this.isConnected && !this.breaker.refuses;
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
    if (this.badDatabase) throw new SetupError(`${this.badDatabase}. Name another in the Redis URL.`);
    await this.checkSlots();
  }

  async attempt<T>(priority: Priority, work: (client: RedisClient) => Promise<T>): Promise<T | undefined> {
    if (!this.client || !this.isConnected || !this.breaker.admit()) return undefined;
    const timeout = (priority === 'live' && this.settings.redis?.timeout) || BACKGROUND_TIMEOUT;
    try {
      const result = await withDeadline(this.clock, timeout, work(this.client), tooLate);
      this.breaker.succeeded();
      if (this.failure !== undefined) this.logger.log('Redis is back.');
      this.failure = undefined;
      return result;
    } catch (error) {
      this.failures++;
      if (REFUSAL.test(messageOf(error))) {
        this.noteRefusal(messageOf(error));
        return undefined;
      }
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
    const isTaken = await this.attempt('live', (client) => WRITE.run(client, [this.key('probe')], []));
    // After a failover, the new primary is sound at once.
    if (isTaken && this.refusesWrites?.includes('READONLY')) this.refusal.until = -Infinity;
  }

  close(): void {
    this.client?.disconnect();
  }

  private get isConnected(): boolean {
    return this.client?.status === 'ready' && this.badDatabase === undefined;
  }

  private async checkSlots(): Promise<void> {
    if (this.client?.isCluster) return;
    await this.attempt('background', (client) =>
      DO_NOTHING.run(client, [this.key('a'), this.key('b')], []).catch((error: unknown) => {
        if (!messageOf(error).includes('CROSSSLOT')) throw error;
        this.enforcesSlots = true;
      }),
    );
  }

  /** Reads still work, so the breaker stays out of it. */
  private noteRefusal(reason: string): void {
    this.breaker.abstained();
    if (this.refusesWrites === undefined) this.logger.warn(`Redis refuses our calls (${reason}).`);
    this.refusal = { reason, until: this.clock.elapsed() + REFUSAL_REMEMBERED };
  }

  private reportDown(error: unknown): void {
    if (this.failure === undefined)
      this.logger.warn(`Redis is out of reach (${messageOf(error)}). Serving without it.`);
    this.failure ??= messageOf(error);
  }
}
