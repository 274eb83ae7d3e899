import { Injectable } from '@nestjs/common';
import type { HealthIndicatorResult } from '@nestjs/terminus';
import { Feed } from '../freshness/feed.js';
import { Postgres } from '../stores/postgres.js';
import { RedisStore } from '../stores/redis.js';
import { Readiness } from './readiness.js';

/**
 * For a Terminus readiness check: down until the hot set is in memory, and never again after that.
 * Losing a store only degrades it, since taking every instance out of service would help nobody.
 */
@Injectable()
export class PreheatHealthIndicator {
  constructor(
    private readonly readiness: Readiness,
    private readonly feed: Feed,
    private readonly postgres: Postgres,
    private readonly redis: RedisStore,
  ) {}

  check<Key extends string = 'preheat'>(key = 'preheat' as Key): HealthIndicatorResult<Key> {
    const { isReady, state, failure } = this.readiness;
    const reasons = this.reasons();
    const status = !isReady ? 'down' : reasons.length > 0 ? 'degraded' : 'up';
    const detail = {
      status,
      warmup: { state, failure, caches: this.readiness.report() },
      redis: this.redis.state,
      reasons,
    };
    return { [key as string]: detail } as HealthIndicatorResult as HealthIndicatorResult<Key>;
  }

  /** Why the instance is degraded, if it is. */
  reasons(): string[] {
    const reasons = this.feed.unreported.map(
      ({ trigger, table }) => `Trigger ${trigger} on ${table} is missing or disabled.`,
    );
    if (this.feed.failure !== undefined || this.postgres.breaker.isOpen)
      reasons.push('Postgres is out of reach.');
    if (this.redis.state === 'down') reasons.push('Redis is out of reach.');
    if (this.readiness.state === 'timed out') reasons.push('The warm-up passed its time limit.');
    return reasons;
  }
}
