import { CronTime } from './cron.js';
import { messageOf } from './errors.js';
import { type Duration, duration } from './time/duration.js';
import { z } from './zod.js';

/** The options of a cache that change how hard it works. */
export interface CacheTuning {
  /** The longest that an entry goes without a reload. Default `'10m'`. */
  ttl?: Duration;
  /** `0` makes each read see every commit that came before it, at the cost of a shared poll. */
  maxStaleness?: 0;
  /** Entries never expire, and only a change reloads them. */
  pinned?: boolean;
  /** The most keys in one call of the loader. Default 500. */
  batchSize?: number;
  /** The most calls of the loader at once. Default: the module's `database.concurrency`. */
  concurrency?: number;
  /** How long a read waits for its turn, and then for the loader. Default: the module's `database.timeout`. */
  timeout?: Duration;
  /** `false` keeps the entries out of Redis, so that each instance loads its own. */
  shared?: boolean;
  guards?: {
    /** The most keys that this cache's reads may have waiting. Default: only the module's `database.queue`. */
    queue?: number;
    /** Refuse keys that the first watched table lacks. Default: on, when the default loader goes by primary key. */
    existenceFilter?: boolean;
    /** How long an absence is remembered. Default `'30s'`. */
    absenceTtl?: Duration;
    /** Each life is cut short by a random share, up to this one. Default 0.2. */
    jitter?: number;
  };
  warmup?: {
    /** How many of the hottest keys are in memory before the instance is ready. */
    blocking?: number;
    /**
     * After those, load the keys that the fleet has lately read, for at most this long (`true` is `'3s'`) and as far
     * as memory allows. It needs `blocking` and `detectHot`.
     */
    workingSet?: boolean | Duration;
    /** How many more keys are loaded once the instance is ready. */
    background?: number;
    /** The pace of the background warm-up and the refresh jobs. Default 5,000. */
    ratePerSecond?: number;
    /** Rank keys by traffic. Defaults: the `top` 100 keys with over 100 reads in a `window` of `'5m'` are hot. */
    detectHot?: boolean | { window?: Duration; threshold?: number; top?: number };
  };
  refresh?: {
    /** When to reload the `top` keys (default 1,000). */
    cron?: false | string | { expression: string; timeZone?: string; top?: number };
    /** A hit in the last fifth of an entry's life reloads it in the background. */
    onHit?: boolean;
    /** `true` is the top 100 every 30 s, the next 1,000 every minute and the next 10,000 every 5 minutes. */
    tiers?: boolean | readonly { name: string; size: number; every: Duration }[];
  };
}

const DEFAULT_TIERS = [
  { name: 'S', size: 100, every: '30s' },
  { name: 'A', size: 1_000, every: '1m' },
  { name: 'B', size: 10_000, every: '5m' },
];

const count = z.int().nonnegative();

/** An option that is off when `false` or left out, and takes the given defaults when `true`. */
const switchable = <T extends z.ZodType>(option: T, defaults: unknown) =>
  z
    .preprocess(
      (given) => (given === true ? defaults : given === false ? undefined : given),
      option.optional(),
    )
    .optional();

const detectHot = z.strictObject({
  window: duration.prefault('5m'),
  threshold: count.default(100),
  top: count.default(100),
});

/** Why a cron expression cannot be scheduled, if it cannot. For those who check their own configuration. */
export function cronFault(expression: string, timeZone?: string): string | undefined {
  let time: CronTime | undefined;
  try {
    time = new CronTime(expression, timeZone);
    time.sendAt();
    return undefined;
  } catch (error) {
    return time ? 'it never comes due' : messageOf(error);
  }
}

const cron = z.preprocess(
  (given) => (typeof given === 'string' ? { expression: given } : given),
  z
    .strictObject({ expression: z.string(), timeZone: z.string().optional(), top: count.default(1_000) })
    .superRefine(({ expression, timeZone }, context) => {
      const fault = cronFault(expression, timeZone);
      if (fault === undefined) return;
      context.addIssue(`must be a cron expression such as '0 */5 * * * *', in an IANA time zone (${fault})`);
    }),
);

const tiers = z.array(z.strictObject({ name: z.string(), size: count, every: duration }));

export const tuningSchema = z.strictObject({
  ttl: duration.prefault('10m'),
  maxStaleness: z.literal(0, 'must be 0. Any other bound is an option of PreheatModule').optional(),
  pinned: z.boolean().default(false),
  batchSize: z.int().positive().default(500),
  concurrency: z.int().positive().or(z.literal(Infinity)).optional(),
  timeout: duration.optional(),
  shared: z.boolean().default(true),
  guards: z
    .strictObject({
      queue: z.int().positive().optional(),
      existenceFilter: z.boolean().optional(),
      absenceTtl: duration.prefault('30s'),
      jitter: z.number().min(0).max(0.9).default(0.2),
    })
    .prefault({}),
  warmup: z
    .strictObject({
      blocking: count.default(0),
      workingSet: switchable(duration, '3s'),
      background: count.default(0),
      ratePerSecond: z.number().positive().default(5_000),
      detectHot: switchable(detectHot, {}),
    })
    .prefault({}),
  refresh: z
    .strictObject({
      cron: switchable(cron, '0 */5 * * * *'),
      onHit: z.boolean().default(false),
      tiers: switchable(tiers, DEFAULT_TIERS),
    })
    .prefault({}),
});

/** `CacheTuning`, checked and complete, with durations in milliseconds. */
export type Tuning = z.output<typeof tuningSchema>;

/** Lays `overrides` over `base`, option by option. */
export function overlay<T extends CacheTuning>(base: T, overrides: CacheTuning = {}): T {
  const merge = (under: object = {}, over: object = {}) => ({
    ...under,
    ...Object.fromEntries(Object.entries(over).filter(([, value]) => value !== undefined)),
  });
  return {
    ...base,
    ...merge({}, overrides),
    guards: merge(base.guards, overrides.guards),
    warmup: merge(base.warmup, overrides.warmup),
    refresh: merge(base.refresh, overrides.refresh),
  };
}
