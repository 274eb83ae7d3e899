import bytes from 'bytes';
import type { ConnectionOptions } from 'node:tls';
import type pg from 'pg';
import type { DataSource } from 'typeorm';
import { SetupError } from './errors.js';
import type { Clock } from './time/clock.js';
import { type Duration, duration } from './time/duration.js';
import { type CacheTuning, tuningSchema } from './tuning.js';
import { z } from './zod.js';

export interface PreheatOptions {
  /** `false` leaves every query and cached method as it would be without the library. Cache classes call their loaders. */
  enabled?: boolean;
  /** One server, Sentinel or Cluster. Without it, each instance caches in its own memory only. */
  redis?:
    | string
    | { url: string; tls?: ConnectionOptions; prefix?: string; timeout?: Duration; lease?: Duration }
    | undefined;
  /**
   * Answers the application's SELECTs from memory. With `true`, each answer is one that Postgres could have given
   * at that moment. `'observe'` sends them all to Postgres, and reports what caching would do.
   */
  queries?:
    | boolean
    | 'observe'
    | {
        /** Lets an answer be this far behind a commit, which saves each hit a round trip. Default 0. */
        maxStaleness?: Duration | 0;
        /** Statements that read one of these tables or views are never cached. */
        except?: readonly string[];
      };
  /** The cap on all caches of this instance together. Default `'256mb'`. */
  memory?: string;
  /** How far behind a commit an unmarked answer may be. Default `'100ms'`. */
  maxStaleness?: Duration;
  /** How far behind an answer marked stale may be. Default `'1h'`. */
  maxStaleIfError?: Duration;
  feed?: {
    /** A connection for the change feed, past a busy pooler. Default: as the DataSource. */
    url?: string;
    /** Poll through the DataSource's pool, for a database that allows just one connection. */
    shareConnection?: boolean;
    /** How long the change log is kept. Default `'10m'`. */
    retention?: Duration;
  };
  database?: {
    /** The most queries that the caches have in flight. Default 4. */
    concurrency?: number;
    /** How long a live read waits for its turn, and then for its query. Default `'2s'`. */
    timeout?: Duration;
    /** The most keys that live reads may have waiting. Default 20,000. */
    queue?: number;
  };
  /** How long the blocking warm-up may hold readiness back. Default `'60s'`. */
  warmup?: { timeLimit?: Duration };
  http?: {
    /** `false` sends every request through `node:http`, for tools that trace it. Default `true`. */
    lane?: boolean;
    /** How long a client may leave an answer unread before its connection is ended. Default `'30s'`. */
    stallTimeout?: Duration;
    /** The `edgeTtl` of each `@SendAnswer` route that states none. */
    edgeTtl?: Duration;
    /** Request headers that the answers of all `@SendAnswer` routes depend on. */
    vary?: readonly string[];
  };
  /** Installs and updates the triggers at boot, for development and tests. Without it the library runs no DDL. */
  install?: boolean;
  /** Overrides of what `@Cached` says, by cache name. */
  caches?: Record<string, CacheTuning>;
  /** Default: the DataSource that `TypeOrmModule.forRoot` provides. */
  dataSource?: DataSource;
  /** In place of a DataSource: the `pg` pool that Drizzle, Kysely, Prisma or your own code queries through. */
  pool?: pg.Pool;
  clock?: Clock;
}

const NEEDS_A_UNIT = "must be a size with a unit, such as '256mb'";
const size = z
  .string(NEEDS_A_UNIT)
  .regex(/^\d+(\.\d+)? ?[kmg]b$/i, NEEDS_A_UNIT)
  .transform((text) => bytes(text) ?? 0)
  .pipe(z.number().positive('must be more than zero'));

/** An item of `caches`. It is checked but not parsed, since the schema's defaults would override what `@Cached` says. */
const override = z.custom<CacheTuning>().superRefine((given, context) => {
  for (const issue of tuningSchema.safeParse(given).error?.issues ?? []) context.addIssue({ ...issue });
});

const redis = z.strictObject({
  url: z.string("must be a URL such as 'redis://localhost:6379'"),
  tls: z.custom<ConnectionOptions>().optional(),
  prefix: z
    .string()
    .regex(/^[^{}]+$/, 'must not be empty or contain braces')
    .default('preheat'),
  timeout: duration.prefault('100ms'),
  lease: duration.prefault('1s'),
});

const queries = z.preprocess(
  (given) =>
    given === true ? {} : given === false ? undefined : given === 'observe' ? { isObserving: true } : given,
  z
    .strictObject(
      {
        maxStaleness: z.literal(0).or(duration).default(0),
        except: z.array(z.string()).default([]),
        isObserving: z.boolean().default(false),
      },
      {
        error: (issue) =>
          issue.code === 'invalid_type' ? "must be true, 'observe' or { maxStaleness, except }" : undefined,
      },
    )
    .optional(),
);

/** Not `instanceof`, since the application may have its own copy of pg. */
const isPool = (given: unknown) => typeof given === 'object' && given !== null && 'idleCount' in given;

const schema = z.strictObject({
  redis: z.preprocess((given) => (typeof given === 'string' ? { url: given } : given), redis.optional()),
  enabled: z.boolean().default(true),
  queries,
  memory: size.prefault('256mb'),
  maxStaleness: duration.prefault('100ms'),
  maxStaleIfError: duration.prefault('1h'),
  feed: z
    .strictObject({
      url: z.string().optional(),
      shareConnection: z.boolean().default(false),
      retention: duration.prefault('10m'),
    })
    .prefault({}),
  database: z
    .strictObject({
      concurrency: z.int().positive().default(4),
      timeout: duration.prefault('2s'),
      queue: z.int().positive().default(20_000),
    })
    .prefault({}),
  warmup: z.strictObject({ timeLimit: duration.prefault('60s') }).prefault({}),
  http: z
    .strictObject({
      lane: z.boolean().default(true),
      stallTimeout: duration.prefault('30s'),
      edgeTtl: duration.transform((milliseconds): Duration => `${milliseconds}ms`).optional(),
      vary: z.array(z.string()).default([]),
    })
    .prefault({}),
  install: z.boolean().default(false),
  caches: z.record(z.string(), override).default({}),
  dataSource: z.custom<DataSource>().optional(),
  pool: z.custom<pg.Pool>(isPool, 'must be a Pool of the package pg').optional(),
  clock: z.custom<Clock>().optional(),
});
type Parsed = z.output<typeof schema>;

/** `PreheatOptions`, checked and complete, with durations in milliseconds and sizes in bytes. */
export abstract class Settings {
  abstract readonly redis?: Parsed['redis'];
  abstract readonly enabled: boolean;
  abstract readonly queries?: Parsed['queries'];
  abstract readonly memory: number;
  abstract readonly maxStaleness: number;
  abstract readonly maxStaleIfError: number;
  abstract readonly feed: Parsed['feed'];
  abstract readonly database: Parsed['database'];
  abstract readonly warmup: Parsed['warmup'];
  abstract readonly http: Parsed['http'];
  abstract readonly install: boolean;
  abstract readonly caches: Parsed['caches'];
  abstract readonly dataSource?: DataSource;
  abstract readonly pool?: pg.Pool;
  abstract readonly clock?: Clock;

  static from(options: PreheatOptions): Settings {
    const settings = parseOptions(schema, options, 'PreheatModule');
    return settings.enabled ? settings : { ...settings, redis: undefined };
  }
}

export function parseOptions<T>(options: z.ZodType<T>, given: unknown, owner: string): T {
  const { data, error } = options.safeParse(given);
  if (!error) return data;
  const faults = error.issues.map(({ path, message }) =>
    [path.join('.'), message].filter(Boolean).join(': '),
  );
  throw new SetupError(`${owner} has bad options. ${faults.join('; ')}.`);
}
