type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Whether it is a tree of objects, arrays and dates, which is what queries give. A Map or a cycle is not. */
export function isTree(value: unknown, visited = new Set<object>()): boolean {
  if (!isObject(value) || value instanceof Date) return true;
  const hasOnlyFields = Array.isArray(value) || Object.prototype.toString.call(value) === '[object Object]';
  if (!hasOnlyFields || visited.has(value) || Object.hasOwn(value, '__proto__')) return false;
  visited.add(value);
  return Object.values(value).every((part) => isTree(part, visited));
}

/** Several times as quick as decoding the value again. */
export function copyTree(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (Array.isArray(value)) return value.map(copyTree);
  if (value instanceof Date) return new Date(value.getTime());
  const prototype = Object.getPrototypeOf(value) as object | null;
  const twin = (prototype === Object.prototype ? {} : Object.create(prototype)) as Fields;
  for (const name in value) {
    // V8 makes this form free within for-in. A lazy relation is an enumerable getter on the prototype.
    if (!Object.prototype.hasOwnProperty.call(value, name)) continue;
    const part = (value as Fields)[name];
    twin[name] = isObject(part) ? copyTree(part) : part;
  }
  return twin;
}
