import { z } from 'zod';
import { canonicalId, ID_RULE } from './ids.js';

const MAX_NESTING = 8;
const STORABLE_RULE = 'must not hold a NUL character or half of a surrogate pair';

/** Postgres refuses the first, and would quietly replace the second. */
const isStorable = (value: string) => !value.includes('\0') && !/\p{Surrogate}/u.test(value);

const required = (rule: string) => ({
  error: ({ input }: { input: unknown }) => (input === undefined ? 'is required' : rule),
});

export const text = (maxLength: number) =>
  z.string(required('must be text')).max(maxLength).refine(isStorable, STORABLE_RULE);

export const name = text(1_000).regex(/\S/, 'must not be blank');

/** A string or a JSON number, as its digits. A number too long for a double has lost some on the way here. */
const digits = (rule: string) =>
  z
    .union([z.string(), z.number()], required(rule))
    .refine((value) => typeof value === 'string' || Math.abs(value) <= Number.MAX_SAFE_INTEGER, {
      error: 'is too large to be exact as a number; send it as a string',
      abort: true,
    })
    .transform(String);

const matching = (pattern: RegExp, rule: string) => digits(rule).refine((value) => pattern.test(value), rule);

export const id = digits(ID_RULE)
  .transform(canonicalId)
  .pipe(z.string(ID_RULE))
  .meta({ examples: ['1'] });

export const price = matching(
  /^\d{1,15}(\.\d{1,8})?$/,
  'must be an amount such as "19.99": not negative, with at most 15 digits and 8 decimals',
).meta({ examples: ['19.99'] });

const TIME_RULE = 'must be a time with a UTC offset, such as "2030-11-29T00:00:00+01:00"';

/** With or without seconds. */
export const time = z
  .union(
    [undefined, z.TimePrecision.Minute].map((precision) =>
      z.iso.datetime({ offset: true, precision, error: TIME_RULE }),
    ),
    TIME_RULE,
  )
  .transform((iso) => new Date(iso))
  .refine((date) => date.getUTCFullYear() >= 1, 'must be in the year 1 or later');

export const count = matching(/^\d{1,18}$/, 'must be a whole number of at most 18 digits, not negative');

export const rate = matching(/^(0(\.\d{1,20})?|1(\.0{1,20})?)$/, 'must be a number from 0 to 1');

function isStorableJson(value: unknown, levelsLeft: number): boolean {
  if (typeof value === 'string') return isStorable(value);
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return true;
  return (
    levelsLeft > 0 &&
    Object.entries(value).every(([key, part]) => isStorable(key) && isStorableJson(part, levelsLeft - 1))
  );
}

export const jsonObject = z
  .record(z.string(), z.unknown())
  .refine(
    (value) => isStorableJson(value, MAX_NESTING),
    `must nest at most ${MAX_NESTING} deep, hold only finite numbers, and its text ${STORABLE_RULE}`,
  );
