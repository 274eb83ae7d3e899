import { types } from 'node:util';

/**
 * Gives a function that hands out `value` so that no caller can alter what the next one gets.
 * What can be frozen is frozen and shared. Dates, Buffers, Maps and Sets cannot be, so they, and
 * the objects that lead to them, are copied for each caller.
 */
export function readOnly(value: unknown): () => unknown {
  return freeze(value, new Set()) ? () => value : () => deepCopy(value);
}

export const deepCopy = (value: unknown): unknown => copy(value, new Map());

export const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

function freeze(value: unknown, visited: Set<object>): boolean {
  if (!isObject(value)) return true;
  if (visited.has(value)) return Object.isFrozen(value);
  visited.add(value);
  if (!hasOnlyProperties(value)) return false;
  const allFrozen = Object.values(value).reduce<boolean>((so, part) => freeze(part, visited) && so, true);
  if (allFrozen) Object.freeze(value);
  return allFrozen;
}

/** The kinds of object that the codec can give and that freezing does not protect. */
const HAVE_INNER_STATE = [
  types.isDate,
  types.isArrayBufferView,
  types.isMap,
  types.isSet,
  types.isRegExp,
  types.isAnyArrayBuffer,
];

function hasOnlyProperties(value: object): boolean {
  if (Array.isArray(value) || Object.prototype.toString.call(value) === '[object Object]') return true;
  return !(
    HAVE_INNER_STATE.some((isKind) => isKind(value)) ||
    value instanceof URL ||
    value instanceof URLSearchParams
  );
}

function copy(value: unknown, copies: Map<object, unknown>): unknown {
  if (!isObject(value) || Object.isFrozen(value)) return value;
  if (types.isDate(value)) return new Date(value.getTime());
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (copies.has(value)) return copies.get(value);

  if (types.isMap(value)) {
    const map = remember(copies, value, new Map());
    for (const [key, part] of value) map.set(copy(key, copies), copy(part, copies));
    return map;
  }
  if (types.isSet(value)) {
    const set = remember(copies, value, new Set());
    for (const part of value) set.add(copy(part, copies));
    return set;
  }
  if (value instanceof URL) return new URL(value);
  if (value instanceof URLSearchParams) return new URLSearchParams(value);
  if (!hasOnlyProperties(value)) return structuredClone(value);

  const twin = remember(
    copies,
    value,
    (Array.isArray(value) ? [...(value as unknown[])] : { ...value }) as Record<string, unknown>,
  );
  for (const key in twin) if (isObject(twin[key])) twin[key] = copy(twin[key], copies);
  const prototype = Object.getPrototypeOf(value) as object | null;
  return Object.getPrototypeOf(twin) === prototype ? twin : Object.setPrototypeOf(twin, prototype);
}

function remember<T>(copies: Map<object, unknown>, original: object, twin: T): T {
  copies.set(original, twin);
  return twin;
}
