import type { PreheatOptions } from 'nestjs-preheat';

// A busy machine can hold up a load or a reply for seconds, which the default deadlines take for an outage.
// These are for tests that run on the real clock, and are not about deadlines.

/** For the service. */
export const PATIENT_ENV = { DATABASE_TIMEOUT: '20s', REDIS_TIMEOUT: '5s' };

/** For `PreheatModule`. A deadline that the options state is kept. */
export function patiently({ database, redis, ...others }: PreheatOptions): PreheatOptions {
  const server = typeof redis === 'string' ? { url: redis } : redis;
  return {
    ...others,
    database: { timeout: PATIENT_ENV.DATABASE_TIMEOUT, ...database },
    redis: server && { timeout: PATIENT_ENV.REDIS_TIMEOUT, ...server },
  };
}
