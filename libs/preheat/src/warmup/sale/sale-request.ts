import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../errors.js';
import type { Keys } from '../../guards/key-check.js';
import { z } from '../../zod.js';
import type { SalePlan } from './sale.js';

export const SALE_LIMITS = {
  keys: 1_000_000,
  ratePerSecond: 1_000_000,
  /** Sales that are scheduled, running or kept. */
  open: 500,
} as const;

const DEFAULT_RATE = 5_000;
const DEFAULT_KEEP = 12 * 3_600_000;
const LONGEST_LABEL = 200;
const KEYS_PER_TURN = 10_000;

/** Give either `keys` or `top`. A time is a Date, or ISO 8601 text with a UTC offset. */
export interface SaleRequest {
  /** The cache's name. */
  cache: string;
  /** What the sale warms, for people to read. It is cut to 200 characters. */
  label?: string;
  /** Most important first: where memory cannot hold them all, it holds the first. */
  keys?: readonly unknown[];
  /** This many of the keys that rank highest now. */
  top?: number;
  /** Default 5,000. */
  ratePerSecond?: number;
  /** Default: now. */
  startAt?: Date | string;
  /** Default: 12 hours after the start. */
  keepUntil?: Date | string;
}

/** The sale cannot be started as asked, and nothing was stored; over HTTP it is a 400. */
export class InvalidSaleError extends Error {
  override readonly name = 'InvalidSaleError';

  constructor(
    /** A path such as `keys.3`. */
    readonly field: string,
    readonly fault: string,
  ) {
    super(`${field}: ${fault}`);
  }
}

const withCommas = (limit: number) => limit.toLocaleString('en');

function upTo(limit: number) {
  const rule = `must be a whole number from 1 to ${withCommas(limit)}`;
  return z.int(rule).min(1, rule).max(limit, rule);
}

const TIME_RULE =
  'must be a time with a UTC offset, such as 2030-11-29T09:00:00+01:00 or 2030-11-29T08:00:00Z';
const time = z
  .union(
    [
      z.date(),
      z.iso.datetime({ offset: true, error: TIME_RULE }),
      z.iso.datetime({ offset: true, precision: z.TimePrecision.Minute, error: TIME_RULE }),
    ],
    TIME_RULE,
  )
  .transform((given) => new Date(given).getTime());

const schema = z
  .strictObject({
    cache: z.string('must be the name of a cache'),
    label: z
      .string('must be text')
      .transform((text) => text.replaceAll('\0', '').slice(0, LONGEST_LABEL))
      .optional(),
    keys: z
      .custom<readonly unknown[]>(Array.isArray, 'must be a list')
      .refine(
        (keys) => keys.length <= SALE_LIMITS.keys,
        `must list at most ${withCommas(SALE_LIMITS.keys)}. Split them over several warm-ups`,
      )
      .optional(),
    top: upTo(SALE_LIMITS.keys).optional(),
    ratePerSecond: upTo(SALE_LIMITS.ratePerSecond).default(DEFAULT_RATE),
    startAt: time.optional(),
    keepUntil: time.optional(),
  })
  .refine(({ keys, top }) => (keys === undefined) !== (top === undefined), 'must have either keys or top');

export function planSale(request: SaleRequest, now: number): SalePlan {
  const { data, error } = schema.safeParse(request);
  if (error) {
    const [issue] = error.issues;
    throw new InvalidSaleError(issue?.path.join('.') || 'request', issue?.message ?? error.message);
  }
  const startAt = Math.max(data.startAt ?? 0, Math.floor(now));
  const { cache, label = null, ratePerSecond, keepUntil = startAt + DEFAULT_KEEP } = data;
  if (keepUntil <= startAt)
    throw new InvalidSaleError('keepUntil', `must be after the start, ${new Date(startAt).toISOString()}`);
  return { cache, label, ratePerSecond, startAt, keepUntil };
}

/** Each key once, in the order given. It takes turns with live hits, which a million keys would stall. */
export async function distinctIds(keys: readonly unknown[], rules: Keys): Promise<string[]> {
  const ids = new Set<string>();
  for (let index = 0; index < keys.length; index++) {
    try {
      ids.add(rules.toId(keys[index]));
    } catch (error) {
      throw new InvalidSaleError(`keys.${index}`, messageOf(error));
    }
    if ((index + 1) % KEYS_PER_TURN === 0) await nextTurn();
  }
  return [...ids];
}
