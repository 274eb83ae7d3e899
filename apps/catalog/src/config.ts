import { z } from 'zod';

const DURATION = /^\d+(\.\d+)?(ms|s|m|h|d)$/;
const EVERY_FIVE_MINUTES = '0 */5 * * * *';
const TIER = /^(?<name>\w+):(?<size>[1-9]\d*):(?<every>.+)$/;

type Duration = `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;

const durationOrZero = z.custom<Duration>(
  (value) => typeof value === 'string' && DURATION.test(value),
  'must be a number with a unit (ms, s, m, h or d), such as 30s',
);

const duration = durationOrZero.refine((text) => parseFloat(text) > 0, 'must be longer than zero');

const toggle = z.stringbool('must be on or off');

function wholeNumber(min: number, max: number) {
  const rule = `must be a whole number from ${min} to ${max}`;
  return z
    .string()
    .transform((text) => Number(text.replaceAll('_', '')))
    .pipe(z.int(rule).min(min, { error: rule, abort: true }).max(max, rule));
}

function commaSeparated<Item>(item: z.ZodType<Item, string>) {
  return z
    .string()
    .transform((text) => text.split(/\s*,\s*/).filter(Boolean))
    .pipe(z.array(item));
}

// Not z.url(): `pg` also reads addresses with no host, which name a socket in their query.
const postgresUrl = z
  .string()
  .refine(
    (url) => /^postgres(ql)?:\/\//.test(url) && URL.canParse(url.replace('@/', '@socket/')),
    'must look like postgres://user:password@host:5432/database, with any / ? or # in the password percent-encoded',
  );

const redisUrl = z
  .string()
  .regex(
    /^rediss?(\+sentinel|\+cluster)?:\/\/./,
    'must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)',
  );

/** Browsers send an origin in lower case and with no path, so that is the spelling that can match. */
const origin = z
  .string()
  .refine(
    (text) => text === '*' || (/^https?:\/\/[^/*]+\/?$/i.test(text) && URL.canParse(text)),
    'must list origins such as https://shop.example, separated by commas, or be *',
  )
  .transform((text) => (text === '*' ? text : new URL(text).origin));

const tier = z
  .string()
  .transform((text) => TIER.exec(text)?.groups)
  .pipe(z.object({ name: z.string(), size: z.coerce.number<string>(), every: duration }));

const token = z
  .string()
  .regex(
    /^[!-~]{16,}$/,
    'must be 16 or more ASCII characters, with no space. Make one with `openssl rand -hex 24`',
  )
  .refine((text) => new Set(text).size >= 5, 'is too easy to guess. Make one with `openssl rand -hex 24`');

const databaseVariables = z.object({
  DATABASE_URL: postgresUrl.optional(),
  DATABASE_POOL_SIZE: wholeNumber(2, 1_000).default(10),
  MAX_STALENESS: duration.optional(),
});

/** A variable with no default here takes the library's, or that of the product cache. */
const variables = databaseVariables
  .extend({
    HOST: z.string().default('127.0.0.1'),
    PORT: wholeNumber(0, 65_535).default(3_000),
    WORKERS: wholeNumber(1, 256).default(1),
    DRAIN_TIME: durationOrZero.default('3s'),
    LOG_LEVEL: z
      .string()
      .toLowerCase()
      .pipe(
        z.enum(['debug', 'info', 'warn', 'error', 'silent'], 'must be debug, info, warn, error or silent'),
      )
      .default('info'),
    ADMIN_TOKEN: token.optional(),
    METRICS_TOKEN: token.optional(),
    CORS_ORIGINS: commaSeparated(origin).default([]),
    EDGE_TTL: duration.optional(),
    FAST_LANE: toggle.default(true),

    FEED_DATABASE_URL: postgresUrl.optional(),
    FEED_RETENTION: duration.optional(),
    DATABASE_CONCURRENCY: wholeNumber(1, 999).optional(),
    DATABASE_TIMEOUT: duration.optional(),
    REDIS_URL: redisUrl.optional(),
    REDIS_PREFIX: z
      .string()
      .regex(/^[^{}]+$/, 'must have no braces')
      .optional(),
    REDIS_TIMEOUT: duration.optional(),
    CACHE_MEMORY: z
      .string()
      .toLowerCase()
      .regex(/^\d+(\.\d+)? ?[kmg]b$/, 'must be a size with a unit (kb, mb or gb), such as 256mb')
      .refine((size) => parseFloat(size) !== 0, 'must be more than zero')
      .optional(),
    MAX_STALE_IF_ERROR: duration.optional(),

    PRODUCT_TTL: duration.optional(),
    WARMUP_BLOCKING: wholeNumber(0, 10_000_000).optional(),
    WARMUP_WORKING_SET: z
      .union([toggle, duration], 'must be on, off, or a time limit such as 3s')
      .default(true),
    WARMUP_BACKGROUND: wholeNumber(0, 10_000_000).optional(),
    WARMUP_RATE: wholeNumber(1, 1_000_000).optional(),
    WARMUP_TIME_LIMIT: duration.optional(),
    HOT_DETECTION: toggle.default(true),
    HOT_WINDOW: duration.optional(),
    HOT_THRESHOLD: wholeNumber(0, 1_000_000_000).optional(),
    HOT_TOP: wholeNumber(1, 100_000).optional(),
    REFRESH_CRON: z
      .union([toggle, z.string()])
      .default(true)
      .transform((cron) => (cron === true ? EVERY_FIVE_MINUTES : cron)),
    REFRESH_TIME_ZONE: z.string().optional(),
    REFRESH_TOP: wholeNumber(1, 10_000_000).optional(),
    REFRESH_ON_HIT: toggle.optional(),
    REFRESH_TIERS: z
      .union([toggle, commaSeparated(tier)], 'must be on, off, or tiers such as S:100:30s,A:1000:1m')
      .optional(),
  })
  .refine((env) => env.DATABASE_URL !== undefined || env.WORKERS === 1, {
    path: ['WORKERS'],
    error: 'above 1 needs DATABASE_URL: the embedded database serves one process',
  })
  .refine((env) => env.DATABASE_URL !== undefined || env.FEED_DATABASE_URL === undefined, {
    path: ['FEED_DATABASE_URL'],
    error: 'needs DATABASE_URL, set to the same database',
  });

export type Config = z.output<typeof variables>;
export type DatabaseConfig = z.output<typeof databaseVariables>;

export const loadConfig = (env = process.env): Config => parse(variables, env);

/** For commands that use the database alone, which a fault in another variable should not stop. */
export const loadDatabaseConfig = (env = process.env): DatabaseConfig => parse(databaseVariables, env);

/** A blank variable counts as unset. Faults never quote a value, which may be a secret. */
function parse<Output>(schema: z.ZodType<Output>, env: NodeJS.ProcessEnv): Output {
  const trimmed = Object.entries(env).map(([name, value]) => [name, value?.trim() || undefined]);
  const result = schema.safeParse(Object.fromEntries(trimmed));
  if (result.success) return result.data;

  const faults = new Set(result.error.issues.map(({ path, message }) => `  ${String(path[0])} ${message}.`));
  throw new Error(['The configuration is invalid:', ...faults].join('\n'));
}
