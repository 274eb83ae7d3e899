interface HasSignal {
  readonly signal: AbortSignal;
}

const OWNER = Symbol('owner');

const SIGNAL = {
  enumerable: true,
  get(this: { [OWNER]: HasSignal }): AbortSignal {
    return this[OWNER].signal;
  },
};

/**
 * Gives `context` the owner's signal, which is made only if it is read. A getter in an object literal would be
 * a new function each time, and V8 would then build each context the slow way.
 */
export function withSignalOf<T extends object>(owner: HasSignal, context: T): T & HasSignal {
  (context as Record<symbol, unknown>)[OWNER] = owner;
  return Object.defineProperty(context, 'signal', SIGNAL) as T & HasSignal;
}
