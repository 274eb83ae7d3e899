import { Injectable } from '@nestjs/common';
import type { Redis } from 'ioredis';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { BulkConnection } from './bulk-connection.js';
import { outsideLoads } from '../postgres/load-context.js';
import { BACKGROUND_TIMEOUT, RedisStore, tooLate } from './redis.js';
import type { Reply } from './reply-parser.js';

const PAUSE_AFTER_FAILURE = 30_000;

/**
 * Reads the records of warm-ups. It is only a short cut, so its failures leave the breaker alone: Redis may
 * just have refused another connection, and the caller goes on to ask on the usual one.
 */
@Injectable()
export class BulkReads {
  private connection: BulkConnection | undefined;
  private pausedUntil = -Infinity;

  constructor(
    private readonly redis: RedisStore,
    private readonly clock: Clock,
  ) {}

  get areAvailable(): boolean {
    return this.redis.singleServer !== undefined && this.clock.elapsed() >= this.pausedUntil;
  }

  /** While they `areAvailable`. A failure gives no values. */
  async read(keys: readonly string[]): Promise<Reply> {
    const { redis, clock } = this;
    try {
      const onClose = () => (this.connection = undefined);
      this.connection ??= outsideLoads(() => new BulkConnection(redis.singleServer as Redis, onClose));
      return await withDeadline(clock, BACKGROUND_TIMEOUT, this.connection.mget(keys), tooLate);
    } catch {
      this.pausedUntil = clock.elapsed() + PAUSE_AFTER_FAILURE;
      return [];
    }
  }
}
