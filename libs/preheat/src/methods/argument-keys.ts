import { types } from 'node:util';
import { isObject } from '../cache/read-only.js';
import { NotDataError, partsOf } from './copy.js';

const MAX_LENGTH = 4_000;
/** Text that can stand for itself, since nothing else that `keyOf` gives looks like it. */
const PLAIN_TEXT = /^[^[\p{Surrogate}]\P{Surrogate}*$/u;

/**
 * A list of arguments as text, which is the same for two lists only if they hold the same data. The order of an
 * object's fields counts, as it does in `order: { a: 'ASC', b: 'ASC' }`. Throws `NotDataError`.
 */
export function keyOf(args: readonly unknown[]): string {
  if (args.length === 1) {
    const [only] = args;
    if (typeof only === 'string' && only.length <= MAX_LENGTH && PLAIN_TEXT.test(only)) return only;
    if (typeof only === 'number' && only > 0) return `[${only}]`;
  }
  // The limit also ends a cycle.
  let room = MAX_LENGTH;
  const spend = (text: string) => {
    if ((room -= text.length + 1) < 0) throw new NotDataError(`over ${MAX_LENGTH} characters`);
    return text;
  };
  const textOf = (value: unknown): string => {
    if (!isObject(value)) return spend(textOfPrimitive(value));
    const parts = partsOf(value);
    if (types.isDate(value)) return spend(`Date(${value.getTime()})`);
    if (Buffer.isBuffer(value)) return spend(`Buffer(${value.toString('hex', 0, MAX_LENGTH)})`);
    const name = spend(String((value as { constructor?: { name?: unknown } }).constructor?.name));
    if (Array.isArray(value)) return `[${Array.from(value, textOf).join()}]`;
    return `${JSON.stringify(name)}{${parts.map(([field, part]) => `${textOf(field)}:${textOf(part)}`).join()}}`;
  };
  return `[${args.map(textOf).join()}]`;
}

function textOfPrimitive(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, MAX_LENGTH));
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') throw new NotDataError('a function');
  if (typeof value !== 'symbol') return Object.is(value, -0) ? '-0' : String(value);
  // TypeORM's find operators are marked with one.
  const name = Symbol.keyFor(value);
  if (name === undefined) throw new NotDataError('a symbol');
  return `Symbol(${JSON.stringify(name)})`;
}
