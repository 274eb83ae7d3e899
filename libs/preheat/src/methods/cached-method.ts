import type { Type } from '@nestjs/common';
import type { Functions } from '../cache/definition.js';
import { noteApplicationCode } from '../cache/release.js';
import { watchContextReads } from '../context/context-reads.js';
import { SetupError } from '../errors.js';
import type { CacheTuning } from '../tuning.js';

export interface CachedMethodOptions<A extends unknown[] = never[]> extends Omit<
  CacheTuning,
  'batchSize' | 'guards'
> {
  /** It appears in metrics and logs. Default: as in `ArticlesService.findBySlug`. */
  name?: string;
  /** Keeps the result too, until a row that it read changes, and for at most this long. Callers then share it. */
  ttl?: CacheTuning['ttl'];
  /** Says which callers share a result: those for whose arguments it gives the same data. Default: the arguments. */
  key?: (...args: A) => unknown;
  /**
   * - `event` (the default): at most `maxStaleness` behind a change to anything that its SQL read.
   * - `ttl`: expiry alone, for a method that reads what no trigger sees.
   */
  policy?: 'event' | 'ttl';
  guards?: Omit<NonNullable<CacheTuning['guards']>, 'existenceFilter'>;
  functions?: Functions;
  /** Vouches that a kept result is the same whatever it finds in its caller's context, such as a request's id. */
  ignoreContext?: boolean;
  /** For `policy: 'ttl'`: lets releases share results in Redis. Give anything that changes whenever the results do. */
  shape?: string | number;
  /** For `policy: 'ttl'`: the classes in its results, other than entities, so that instances can share them. */
  classes?: readonly Type[];
}

export type AsyncMethod = (...args: never[]) => PromiseLike<unknown>;

export interface MethodDeclaration {
  readonly prototype: object;
  readonly property: string;
  readonly original: AsyncMethod;
  readonly options: CachedMethodOptions;
  /** By the instance that each serves, or by the prototype of a provider that has many. */
  readonly handlers: WeakMap<object, Handler>;
}

export type Handler = (instance: object, args: unknown[]) => PromiseLike<unknown>;

const declarations = new WeakMap<object, MethodDeclaration[]>();

/**
 * Caches the queries of a provider's async method, and with `ttl` its result too. The method runs as its caller's
 * own call. On an instance that `PreheatModule` does not run, it is the plain method.
 */
export function CachedMethod<M extends AsyncMethod>(given: CachedMethodOptions<Parameters<M>> = {}) {
  const options = given as CachedMethodOptions;
  noteApplicationCode(CachedMethod);
  if (options.ttl !== undefined || options.policy === 'ttl') watchContextReads();
  return (prototype: object, key: string | symbol, descriptor: TypedPropertyDescriptor<M>) => {
    const original = (descriptor as typeof descriptor | undefined)?.value;
    const property = String(key);
    if (typeof original !== 'function' || typeof prototype === 'function')
      throw new SetupError(`@CachedMethod() is on ${property}, which is not an instance method.`);

    const handlers: MethodDeclaration['handlers'] = new WeakMap();
    declarations.set(prototype, [
      ...(declarations.get(prototype) ?? []),
      { prototype, property, original, options, handlers },
    ]);

    function cached(this: object, ...args: never[]) {
      const handler = handlers.get(this) ?? (this && handlers.get(Object.getPrototypeOf(this) as object));
      return handler ? handler(this, args) : original?.apply(this, args);
    }
    // Nest keeps what the decorators below this one say, such as a route, on the function itself.
    for (const name of Reflect.getOwnMetadataKeys(original))
      Reflect.defineMetadata(name, Reflect.getOwnMetadata(name, original), cached);
    Object.defineProperties(cached, { name: { value: original.name }, length: { value: original.length } });
    descriptor.value = cached as M;
  };
}

/** Those of the object's class, then those that it inherits. */
export function declarationsOf(object: unknown): MethodDeclaration[] {
  if (typeof object !== 'object' || object === null) return [];
  return [...(declarations.get(object) ?? []), ...declarationsOf(Object.getPrototypeOf(object))];
}
