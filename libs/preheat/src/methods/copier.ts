import { types } from 'node:util';

type Copier = () => unknown;
type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/**
 * A quick way to make deep copies of a tree of objects, arrays and dates, which is what queries give.
 * `undefined` for anything else, such as a Map or a cycle.
 */
export function copierOf(value: unknown, visited = new Set<object>()): Copier | undefined {
  if (!isObject(value)) return () => value;
  if (visited.has(value)) return undefined;
  if (types.isDate(value)) {
    const time = value.getTime();
    return () => new Date(time);
  }
  const shallow = shallowCopierOf(value);
  if (!shallow) return undefined;
  visited.add(value);

  const parts: [name: string | number, copy: Copier][] = [];
  for (const [name, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (!isObject(part)) continue;
    const copy = copierOf(part, visited);
    if (!copy) return undefined;
    parts.push([name, copy]);
  }
  if (parts.length === 0) return shallow;
  return () => {
    const twin = shallow();
    for (const [name, copy] of parts) twin[name] = copy();
    return twin;
  };
}

function shallowCopierOf(value: object): (() => Fields) | undefined {
  if (Array.isArray(value)) return () => value.slice() as unknown as Fields;
  if (Object.prototype.toString.call(value) !== '[object Object]' || Object.hasOwn(value, '__proto__'))
    return undefined;
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === Object.prototype) return () => ({ ...value });
  return () => Object.assign(Object.create(prototype) as Fields, value);
}
