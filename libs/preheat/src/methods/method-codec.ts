import { Codec, type Encoded, type Format } from '../cache/codec.js';
import { copyTree, isTree } from './copy-tree.js';

/** Private fields, as written or as a compiler lowers them, or native code. */
const HIDDEN_STATE = /\.#\w|_class_?private_?field|\[native code\]\s*}$/i;

const BUILT_IN = new Set(['Array', 'Date', 'Map', 'Set']);

/** Another instance wrote it, with a class that this one has not met. */
export class UnknownClassError extends Error {}

/** A copy would be a plain array, Date, Map or Set. */
export class SubclassError extends TypeError {}

/** A result that is encoded already. */
export class EncodedResult {
  constructor(readonly encoded: Encoded) {}
}

/** For a cached method, which declares no classes: it learns them from the arguments and results that it sees. */
export class MethodCodec extends Codec {
  override encode(value: unknown): Encoded {
    if (value instanceof EncodedResult) return value.encoded;
    if (hasStrayField(value))
      throw new TypeError('A copy would lack a field that is named by a symbol, or set on an array.');
    return super.encode(value);
  }

  /** Gives a function that makes a copy, since callers expect to own what a method returns. */
  override decode(format: Format, text: string): () => unknown {
    return copierOf(this.parse(format, text)) ?? (() => this.parse(format, text));
  }

  parse(format: Format, text: string): unknown {
    return super.decode(format, text);
  }

  learnClass(type: unknown, isOwnConstructor = false): void {
    if (typeof type === 'function' && !this.knows(type) && isCopyable(type.prototype as object))
      this.register(type, type.name, isOwnConstructor);
  }

  /** Learns as many of the value's classes as can be stored. */
  learnFrom(value: unknown): void {
    try {
      this.encode(value);
    } catch {
      // The load that meets this value will say why.
    }
  }

  protected override meet(value: object): void {
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (BUILT_IN.has(kind)) return refuseSubclass(value, kind);
    const { constructor: type } = value as { constructor?: { prototype: unknown } };
    const hasHiddenFields = () => Reflect.ownKeys(value).length > Object.keys(value).length;
    if (type?.prototype === Object.getPrototypeOf(value) && !hasHiddenFields())
      this.learnClass(type, Object.hasOwn(value, 'constructor'));
  }

  protected override unknownClass(name: string): never {
    throw new UnknownClassError(`The class ${name} has not been seen yet.`);
  }
}

/** Apart from `decode`, so that the function does not keep the text alive. */
const copierOf = (value: unknown) => (isTree(value) ? () => copyTree(value) : undefined);

function refuseSubclass({ constructor: { name } }: object, kind: string): void {
  if (name !== kind)
    throw new SubclassError(`${name} extends ${kind}, and a copy would not. Use a plain ${kind}.`);
}

/** Such as `[Op.gt]` in a condition, or `rows.total`. A function under a symbol is a hook, as for inspecting. */
function hasStrayField(value: unknown, visited = new Set<object>()): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || visited.has(value))
    return false;
  visited.add(value);
  // JSON would take it, so `meet` may never see it.
  if (Array.isArray(value) && value.constructor !== Array) refuseSubclass(value, 'Array');
  const parts = Object.values(value);
  const isData = (name: symbol) =>
    Object.prototype.propertyIsEnumerable.call(value, name) && typeof Reflect.get(value, name) !== 'function';
  const hasOne = Array.isArray(value)
    ? parts.length > value.length
    : Object.getOwnPropertySymbols(value).some(isData);
  return hasOne || parts.some((part) => hasStrayField(part, visited));
}

/** Whether an instance's fields are all the state that it has. A built-in class, or a child of one, has more. */
function isCopyable(prototype: object | null | undefined, isBase = false): boolean {
  const parent = prototype && (Object.getPrototypeOf(prototype) as object | null);
  if (!prototype || !parent) return isBase;
  const source = Object.hasOwn(prototype, 'constructor') ? String(prototype.constructor) : '';
  return !HIDDEN_STATE.test(source) && isCopyable(parent, true);
}
