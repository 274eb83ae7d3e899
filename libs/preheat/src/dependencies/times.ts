import { types } from 'node:util';
import { InList, RELATIVE_TIME } from './generalize.js';
import { clock, type Obstacle } from './obstacles.js';
import type { Execution } from './statements.js';

const TIME_TYPE = /^_?(date|time(stamp)?(tz)?|(ts|tstz|date)(multi)?range)$/;
const ISO_TIME = /^\d{4}-\d\d-\d\d([T ]\d\d:[\d:.Z+-]+)?$/;
/** In milliseconds. An id or an amount is hardly ever this close to the time. */
const NEAR = 60_000;

/** The times among a statement's parameters. Some are compared as text or as numbers, as with a field of JSON. */
export function timesSentBy({ analysis, values }: Execution): unknown[] {
  return values.flatMap((value, at) =>
    TIME_TYPE.test(analysis.parameterTypes[at] ?? '')
      ? [value instanceof InList ? value.values : (value ?? [])].flat()
      : [value].filter(looksLikeTime),
  );
}

/** Whether Postgres may read one of the values as a time that moves, such as `'today'`. */
export function sendsRelativeTime({ analysis, values }: Execution): boolean {
  const castsToTime = analysis.casts.some((type) => TIME_TYPE.test(type));
  return values.some(
    (value, at) =>
      (castsToTime || TIME_TYPE.test(analysis.parameterTypes[at] ?? '')) &&
      leavesOf(value).some((leaf) => typeof leaf === 'string' && RELATIVE_TIME.test(leaf)),
  );
}

/**
 * Finds a clock that is read outside the SQL, as in `LessThan(new Date())`. A time is safe
 * only if it is one of the `inputs`, which the entry is kept under.
 */
export function obstaclesInTimes(times: readonly unknown[], inputs: () => unknown): Obstacle[] {
  if (times.length === 0) return [];
  const given = new Set(leavesOf(inputs()).flatMap(readingsOf));
  const isGiven = (time: unknown) =>
    !(typeof time === 'string' && RELATIVE_TIME.test(time)) && readingsOf(time).some((one) => given.has(one));
  return times.every(isGiven) ? [] : [clock('passes on a time that is not among its arguments')];
}

function looksLikeTime(value: unknown): boolean {
  if (typeof value === 'string' && ISO_TIME.test(value)) return true;
  return ['string', 'number', 'bigint'].includes(typeof value)
    ? isPresentTime(Number(value))
    : types.isDate(value);
}

/** As `Date.now()` gives it, or in seconds. */
const isPresentTime = (value: number) =>
  [value, value * 1_000].some((time) => Math.abs(time - Date.now()) < NEAR);

/** ORMs send a Date as text, some of them in UTC with no zone, and a bigint too. */
function readingsOf(value: unknown): unknown[] {
  if (types.isDate(value)) return [value.getTime()];
  if (typeof value !== 'string') return [typeof value === 'bigint' ? Number(value) : value];
  const number = isPresentTime(Number(value)) ? [Number(value)] : [];
  return [value, ...number, ...[Date.parse(value), Date.parse(`${value}Z`)].filter(Number.isFinite)];
}

function leavesOf(value: unknown, visited = new Set<unknown>()): unknown[] {
  if (typeof value !== 'object' || value === null || types.isDate(value)) return [value];
  if (visited.has(value)) return [];
  return Object.values(value).flatMap((part) => leavesOf(part, visited.add(value)));
}
