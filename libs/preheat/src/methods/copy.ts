import { types } from 'node:util';
import { deepCopy, isObject } from '../cache/read-only.js';

type Fields = Record<string, unknown>;

/** Private fields, as written or as a compiler lowers them, or native code. */
const HIDDEN_STATE = /\.#\w|_class_?private_?field|\[native code\]\s*}$/i;
const BUILT_IN = ['Array', 'Date', 'Map', 'Set', 'Buffer'];
/** In bytes, roughly: what an object takes, and each of its fields. */
const [OBJECT_SIZE, FIELD_SIZE] = [64, 24];

const copyableClasses = new WeakMap<object, boolean>();

/** A value that a copy, or a key, would not do justice to. The message completes "It holds…". */
export class NotDataError extends TypeError {}

/** A copy that nobody else holds, from which each caller gets one of its own. */
export class Original {
  readonly bytes: number;
  private readonly value: unknown;
  private readonly copyOf: (value: unknown) => unknown;

  /** Throws `NotDataError`. */
  constructor(value: unknown) {
    const survey = { bytes: 0, isTree: true, visited: new Set<object>() };
    surveyOf(value, survey);
    this.bytes = survey.bytes;
    this.copyOf = survey.isTree ? copyTree : deepCopy;
    this.value = this.copyOf(value);
  }

  copy(): unknown {
    return this.copyOf(this.value);
  }
}

/**
 * The named parts of an object: its fields, or its items. Throws `NotDataError` unless those are all the state that it
 * has. Only a class's source shows its private fields, so that part is a net, and not a proof.
 */
export function partsOf(value: object): (readonly [name: unknown, part: unknown])[] {
  const { name = 'Object' } =
    (Object.getPrototypeOf(value) as { constructor?: { name?: string } } | null)?.constructor ?? {};
  if (types.isProxy(value)) throw new NotDataError('a Proxy');
  const kind = builtInKindOf(value);
  if (kind ? kind !== name : !isCopyable(Object.getPrototypeOf(value) as object | null))
    throw new NotDataError(`a ${name}, which ${kind ? `extends ${kind}` : 'has private or built-in state'}`);
  if (kind === 'Buffer') return [];

  const fields = Reflect.ownKeys(value).flatMap((key) => {
    const { value: part, enumerable, writable } = Object.getOwnPropertyDescriptor(value, key) as Fields;
    // A Decimal names its class in a field.
    if ((kind === 'Array' && key === 'length') || (key === 'constructor' && typeof part === 'function'))
      return [];
    const isPlain = typeof key === 'string' && enumerable && writable !== undefined;
    if (isPlain && (!kind || (kind === 'Array' && /^\d+$/.test(key)))) return [[key, part] as const];
    throw new NotDataError(`a ${name} with a getter or a hidden field, ${String(key)}`);
  });
  return types.isMap(value) || types.isSet(value) ? [...value.entries()] : fields;
}

function builtInKindOf(value: object): string | undefined {
  const checks = [
    Array.isArray,
    types.isDate,
    types.isMap,
    types.isSet,
    (one: object) => Buffer.isBuffer(one),
  ];
  return BUILT_IN[checks.findIndex((check) => check(value))];
}

function isCopyable(prototype: object | null): boolean {
  const parent = prototype && (Object.getPrototypeOf(prototype) as object | null);
  if (!prototype || !parent) return true;
  let answer = copyableClasses.get(prototype);
  if (answer === undefined) {
    const source = Object.hasOwn(prototype, 'constructor') ? String(prototype.constructor) : '';
    copyableClasses.set(prototype, (answer = !HIDDEN_STATE.test(source) && isCopyable(parent)));
  }
  return answer;
}

function surveyOf(value: unknown, survey: { bytes: number; isTree: boolean; visited: Set<object> }): void {
  if (typeof value === 'function') throw new NotDataError('a function');
  survey.bytes +=
    FIELD_SIZE + (typeof value === 'string' ? value.length * 2 : Buffer.isBuffer(value) ? value.length : 0);
  if (!isObject(value)) return;
  if (survey.visited.has(value)) return void (survey.isTree = false);
  survey.visited.add(value);
  survey.bytes += OBJECT_SIZE;
  const parts = partsOf(value);
  const isFrozen = Object.isFrozen(value);
  // What is frozen is shared, so a class's constants stay the very same objects.
  if (isFrozen && !parts.every(([, part]) => Object.isFrozen(part)))
    throw new NotDataError('a frozen object with parts that are not');
  const isFlat = Array.isArray(value) || types.isDate(value) || !builtInKindOf(value);
  survey.isTree &&= isFlat && !isFrozen && !Object.hasOwn(value, '__proto__');
  for (const [name, part] of parts) {
    if (isObject(name) && name !== part) surveyOf(name, survey);
    surveyOf(part, survey);
  }
}

/** For a tree of objects, arrays and dates, which is what queries give. Several times as quick as `deepCopy`. */
function copyTree(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (Array.isArray(value)) return value.map(copyTree);
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype !== Object.prototype && (prototype === Date.prototype || types.isDate(value)))
    return new Date((value as Date).getTime());
  const twin = (prototype === Object.prototype ? {} : Object.create(prototype)) as Fields;
  for (const name in value) {
    // V8 makes this form free within for-in. A lazy relation is an enumerable getter on the prototype.
    if (!Object.prototype.hasOwnProperty.call(value, name)) continue;
    const part = (value as Fields)[name];
    twin[name] = isObject(part) ? copyTree(part) : part;
  }
  return twin;
}
