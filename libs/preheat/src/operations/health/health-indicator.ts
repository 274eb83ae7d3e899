import { Injectable } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import type { HealthIndicatorResult } from '@nestjs/terminus';
import { Feed } from '../../freshness/feed.js';
import { Bulkhead } from '../../guards/bulkhead.js';
import { Postgres } from '../../postgres/postgres.js';
import { RedisStore } from '../../stores/redis.js';
import { Readiness } from '../../warmup/readiness.js';
import { hasOldTerminus } from './terminus.js';

const WARMUP_FAILED = 'The hot set cannot be loaded just now. The log has the cause.';

/**
 * For a Terminus readiness check: down until the hot set is in memory, and never again after that.
 * Losing a store only degrades it, since taking every instance out of service would help nobody.
 * A probe is public, so it gives causes in general words. The log and the admin status have the rest.
 */
@Injectable()
export class PreheatHealthIndicator {
  private isTerminusOld: boolean | undefined;

  constructor(
    private readonly readiness: Readiness,
    private readonly feed: Feed,
    private readonly postgres: Postgres,
    private readonly bulkhead: Bulkhead,
    private readonly redis: RedisStore,
    private readonly discovery: DiscoveryService,
  ) {}

  check<Key extends string = 'preheat'>(key = 'preheat' as Key): HealthIndicatorResult<Key> {
    const { isReady, state, failure } = this.readiness;
    const reasons = this.reasonsBesidesTriggers();
    if (this.feed.unreported.length > 0) reasons.unshift('A trigger is missing or disabled.');
    this.isTerminusOld ??= hasOldTerminus(this.discovery);
    const status = !isReady ? 'down' : reasons.length > 0 && !this.isTerminusOld ? 'degraded' : 'up';
    const detail = {
      status,
      warmup: {
        state,
        failure: failure === undefined ? undefined : WARMUP_FAILED,
        caches: this.readiness.report(),
      },
      redis: this.redis.state,
      reasons,
    };
    const causes = { [key as string]: detail };
    if (!isReady && this.isTerminusOld) {
      throw Object.assign(new Error('The caches are not warm yet.'), { isHealthCheckError: true, causes });
    }
    return causes as HealthIndicatorResult as HealthIndicatorResult<Key>;
  }

  /** Why the instance is degraded, if it is. For operators, since it names tables. */
  reasons(): string[] {
    const triggers = new Set(this.feed.unreported.map(({ fault }) => fault));
    return [...triggers, ...this.reasonsBesidesTriggers()];
  }

  private reasonsBesidesTriggers(): string[] {
    const reasons: string[] = [];
    if (this.feed.failure !== undefined || this.postgres.breaker.isOpen)
      reasons.push('Postgres is out of reach.');
    else if (this.feed.isDegraded) reasons.push('Postgres is slow, so answers are marked stale.');
    if (this.feed.isReadOnly) reasons.push('Postgres is read-only, so reads are not cached.');
    if (this.postgres.connector.isAtConnectionLimit) reasons.push('Postgres refuses new connections.');
    if (this.bulkhead.failingSources.length > 0) reasons.push("A cache's loads keep failing or timing out.");
    if (this.redis.state === 'down')
      reasons.push(
        this.redis.refusesWrites === undefined ? 'Redis is out of reach.' : 'Redis takes no writes.',
      );
    if (this.readiness.state === 'timed out') reasons.push('The warm-up passed its time limit.');
    return reasons;
  }
}
