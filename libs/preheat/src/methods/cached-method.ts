import type { Type } from '@nestjs/common';
import type { Functions } from '../cache/definition.js';
import { noteApplicationCode } from '../cache/release.js';
import { SetupError } from '../errors.js';
import type { CacheTuning } from '../tuning.js';

export interface CachedMethodOptions extends Omit<CacheTuning, 'batchSize' | 'guards'> {
  /** It appears in Redis keys, metrics and logs. Default: as in `ArticlesService.findBySlug`. */
  name?: string;
  /**
   * - `event` (the default): at most `maxStaleness` behind a change to anything that its SQL read.
   * - `ttl`: expiry alone, for a method that reads what no trigger sees.
   */
  policy?: 'event' | 'ttl';
  guards?: Omit<NonNullable<CacheTuning['guards']>, 'existenceFilter'>;
  functions?: Functions;
  /** Vouches that its result is the same whatever it finds in its caller's context, such as a request's id. */
  ignoreContext?: boolean;
  /** Lets releases share entries in Redis. Give anything that changes whenever the results do. */
  shape?: string | number;
  /** Classes in its arguments or results, so that a new instance can use Redis before it has met them. */
  classes?: readonly Type[];
}

export type AsyncMethod = (...args: never[]) => PromiseLike<unknown>;

export interface Declaration {
  readonly prototype: object;
  readonly property: string;
  readonly original: AsyncMethod;
  readonly options: CachedMethodOptions;
  /** By the instance that each serves. */
  readonly caches: WeakMap<object, { call(args: unknown[]): Promise<unknown> }>;
}

const declarations = new WeakMap<object, Declaration[]>();

/**
 * Caches an async method of a singleton provider by its arguments, and keeps it fresh by watching
 * the SQL that it runs. On an instance that `PreheatModule` does not run, it is the plain method.
 */
export function CachedMethod(options: CachedMethodOptions = {}) {
  noteApplicationCode(CachedMethod);
  return <M extends AsyncMethod>(
    prototype: object,
    key: string | symbol,
    descriptor: TypedPropertyDescriptor<M>,
  ) => {
    const original = (descriptor as typeof descriptor | undefined)?.value;
    const property = String(key);
    if (typeof original !== 'function' || typeof prototype === 'function')
      throw new SetupError(`@CachedMethod() is on ${property}, which is not an instance method.`);

    const caches: Declaration['caches'] = new WeakMap();
    declarations.set(prototype, [
      ...(declarations.get(prototype) ?? []),
      { prototype, property, original, options, caches },
    ]);

    function cached(this: object, ...args: never[]) {
      return caches.get(this)?.call(args) ?? original?.apply(this, args);
    }
    // Nest keeps what the decorators below this one say, such as a route, on the function itself.
    for (const name of Reflect.getOwnMetadataKeys(original))
      Reflect.defineMetadata(name, Reflect.getOwnMetadata(name, original), cached);
    Object.defineProperties(cached, { name: { value: original.name }, length: { value: original.length } });
    descriptor.value = cached as M;
  };
}

/** Those of the object's class, then those that it inherits. */
export function declarationsOf(object: unknown): Declaration[] {
  if (typeof object !== 'object' || object === null) return [];
  return [...(declarations.get(object) ?? []), ...declarationsOf(Object.getPrototypeOf(object))];
}
