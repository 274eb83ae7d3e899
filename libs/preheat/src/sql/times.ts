import { types } from 'node:util';
import { RELATIVE_TIME } from './functions.js';
import { InList } from './generalize.js';
import { clock, type Obstacle } from './obstacles.js';
import type { Execution } from './statements.js';

const TIME_TYPE = /^_?(date|time(stamp)?(tz)?|(ts|tstz|date)(multi)?range)$/;

/**
 * Finds a clock that is read outside the SQL, as in `LessThan(new Date())`. A time among the
 * parameters is safe only if it is one of the `inputs`, which the entry is kept under.
 */
export function obstaclesInTimes({ analysis, values }: Execution, inputs: () => unknown): Obstacle[] {
  const times = values.flatMap((value, at) =>
    TIME_TYPE.test(analysis.parameterTypes[at] ?? '')
      ? [value instanceof InList ? value.values : (value ?? [])].flat()
      : [],
  );
  if (times.length === 0) return [];
  const given = new Set(leavesOf(inputs()).flatMap(readingsOf));
  const isGiven = (time: unknown) =>
    !(typeof time === 'string' && RELATIVE_TIME.test(time)) && readingsOf(time).some((one) => given.has(one));
  return times.every(isGiven) ? [] : [clock('gives Postgres a time that is not among its arguments')];
}

/** ORMs send a Date as text, some of them in UTC with no zone. */
function readingsOf(value: unknown): unknown[] {
  if (types.isDate(value)) return [value.getTime()];
  if (typeof value !== 'string') return [value];
  return [value, ...[Date.parse(value), Date.parse(`${value}Z`)].filter(Number.isFinite)];
}

function leavesOf(value: unknown, visited = new Set<unknown>()): unknown[] {
  if (typeof value !== 'object' || value === null || types.isDate(value)) return [value];
  if (visited.has(value)) return [];
  return Object.values(value).flatMap((part) => leavesOf(part, visited.add(value)));
}
