import { Format } from '../cache/codec.js';
import { InvalidKeyError, messageOf } from '../errors.js';
import type { Keys } from '../guards/key-check.js';
import { input, type Obstacle } from '../dependencies/obstacles.js';
import { type MethodCodec, SubclassError } from './method-codec.js';

const MAX_LENGTH = 4_000;
/** Marks arguments that JSON would alter, such as a Date or an instance of a class. */
const RICH = '[~';
/** Text that can stand for itself: it starts no list, and reaches Redis and Postgres unaltered. */
const PLAIN_TEXT = /^[^[\0\p{Surrogate}][^\0\p{Surrogate}]*$/u;

const TOO_LONG = input(`its arguments take over ${MAX_LENGTH} characters. Call it with fewer at a time.`);
const PRIVATE = input(
  'an argument has a field marked @Exclude(), which a key would show in Redis. Pass only the fields that it needs.',
);

/**
 * A method's arguments as an id, and back again, so that a warm-up or a refresh can repeat the call.
 * One string is its own id, and other arguments are a JSON array. The order of an object's fields
 * counts, as it does in `order: { a: 'ASC', b: 'ASC' }`.
 */
export class ArgumentKeys implements Keys {
  constructor(
    private readonly method: string,
    private readonly codec: MethodCodec,
  ) {}

  idOf(args: readonly unknown[]): string | Obstacle {
    if (args.length === 1) {
      const [only] = args;
      if (typeof only === 'string' && only.length <= MAX_LENGTH && PLAIN_TEXT.test(only)) return only;
      if (typeof only === 'number' && only > 0 && only < Infinity) return `[${only}]`;
    }
    const encoded = this.encode(args);
    if ('reason' in encoded) return encoded;
    const { format, text, isPrivate } = encoded;
    if (text.length > MAX_LENGTH) return TOO_LONG;
    return isPrivate ? PRIVATE : format === Format.json ? text : RICH + text;
  }

  argumentsOf(id: string): unknown[] {
    if (id.startsWith(RICH)) return this.codec.parse(Format.rich, id.slice(RICH.length)) as unknown[];
    return id.startsWith('[') ? (JSON.parse(id) as unknown[]) : [id];
  }

  /** An operator gives an id, or the arguments as a list. */
  toId(key: unknown): string {
    if (typeof key === 'string' && key.startsWith(RICH)) return key;
    let id: string | Obstacle;
    try {
      id = this.idOf(typeof key === 'string' ? this.argumentsOf(key) : [key].flat());
    } catch {
      throw new InvalidKeyError(
        `Give the arguments of ${this.method}() as a JSON array, such as [7, "new"].`,
      );
    }
    if (typeof id === 'string') return id;
    throw new InvalidKeyError(`${this.method}() has no such key, because ${id.reason}`);
  }

  readonly toKey = (id: string): string => id;

  private encode(args: readonly unknown[]) {
    try {
      return this.codec.encode(args);
    } catch (error) {
      if (error instanceof SubclassError) return input(`an argument cannot be copied. ${error.message}`);
      const at = args.findIndex((argument) => !this.canEncode(argument));
      const kind = (args[at] as object | undefined)?.constructor?.name ?? 'object';
      throw new InvalidKeyError(
        `Argument ${at + 1} of ${this.method}() cannot be part of a cache key: this ${kind} is not plain data. ` +
          'One load serves many callers, so pass ids and values, not a manager, a request or a function.',
        { cause: messageOf(error) },
      );
    }
  }

  private canEncode(argument: unknown): boolean {
    try {
      return this.codec.encode(argument) !== undefined;
    } catch {
      return false;
    }
  }
}
