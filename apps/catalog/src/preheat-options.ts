import { type CacheTuning, cronFault, type PreheatOptions } from 'nestjs-preheat';
import type { Config } from './config.js';

/** The environment, in the library's terms. */
export function preheatOptions(config: Config): PreheatOptions {
  const { REDIS_URL: url, REDIS_PREFIX: prefix, REDIS_TIMEOUT: timeout } = config;
  return {
    redis: url && { url, prefix, timeout },
    memory: config.CACHE_MEMORY,
    maxStaleness: config.MAX_STALENESS,
    maxStaleIfError: config.MAX_STALE_IF_ERROR,
    feed: {
      url: config.FEED_DATABASE_URL,
      retention: config.FEED_RETENTION,
      shareConnection: config.DATABASE_URL === undefined,
    },
    database: { concurrency: config.DATABASE_CONCURRENCY, timeout: config.DATABASE_TIMEOUT },
    warmup: { timeLimit: config.WARMUP_TIME_LIMIT },
    http: {
      lane: config.FAST_LANE,
      edgeTtl: config.EDGE_TTL,
      vary: config.CORS_ORIGINS.length > 0 ? ['Origin'] : [],
    },
    caches: { product: productTuning(config) },
  };
}

function productTuning(config: Config): CacheTuning {
  const { REFRESH_CRON: expression, REFRESH_TIME_ZONE: timeZone, REFRESH_TOP: top } = config;
  // Checked here and not with the other variables, which are read before the library has loaded.
  const fault = expression !== false && cronFault(expression, timeZone);
  if (fault) {
    throw new Error(
      'REFRESH_CRON must be off, or a cron expression such as "0 */5 * * * *", and REFRESH_TIME_ZONE ' +
        `an IANA name such as Asia/Shanghai (${fault}).`,
    );
  }
  return {
    ttl: config.PRODUCT_TTL,
    warmup: {
      blocking: config.WARMUP_BLOCKING,
      workingSet: config.WARMUP_WORKING_SET,
      background: config.WARMUP_BACKGROUND,
      ratePerSecond: config.WARMUP_RATE,
      detectHot: config.HOT_DETECTION && {
        window: config.HOT_WINDOW,
        threshold: config.HOT_THRESHOLD,
        top: config.HOT_TOP,
      },
    },
    refresh: {
      cron: expression !== false && { expression, timeZone, top },
      onHit: config.REFRESH_ON_HIT,
      tiers: config.REFRESH_TIERS,
    },
  };
}
