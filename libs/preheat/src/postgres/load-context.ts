import { context, ROOT_CONTEXT } from '@opentelemetry/api';
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Load } from './load.js';

export interface LoadScope {
  readonly load: Load;
  /** The work is done for the load, but is no part of it. */
  readonly isAside?: boolean;
}

/**
 * Made at import, so that what runs in it inherits no request's AsyncLocalStorage. On leaving a resource that has no
 * context, OpenTelemetry's AsyncHooksContextManager would drop the caller's.
 */
const emptyContext = context.with(ROOT_CONTEXT, () => new AsyncResource('preheat'));
let running = 0;

/**
 * Node's own `getStore`, which `context-reads.ts` wraps. Jest loads the library anew for each test file while Node's
 * classes stay, so the first copy leaves it where the later ones find it. Otherwise the wrappers would pile up.
 */
const prototype = AsyncLocalStorage.prototype as AsyncLocalStorage<unknown> & Record<symbol, () => unknown>;
// oxlint-disable-next-line typescript/unbound-method
export const plainGetStore = (prototype[Symbol.for('nestjs-preheat.getStore')] ??= prototype.getStore);

/** One of the library's own. `run` reads the value that it replaces, and a watched read costs a stack trace. */
export const unwatchedStorage = <T>(): AsyncLocalStorage<T> =>
  Object.assign(new AsyncLocalStorage<T>(), { getStore: plainGetStore });

const storage = unwatchedStorage<LoadScope>();

export const currentLoadScope = () => (running === 0 ? undefined : storage.getStore());

/** The load that the calling code is part of. Work that a finished load left behind is part of none. */
export function currentLoad(): Load | undefined {
  const scope = currentLoadScope();
  return !scope || scope.isAside || scope.load.isFinished ? undefined : scope.load;
}

/** Only while the scope's load is running. */
export function runInLoadScope<T>(scope: LoadScope, work: () => T): T {
  return storage.run(scope, work);
}

/** For work that a load may set off but that is not its own, such as a poll or a new socket. */
export function outsideLoads<T>(work: () => T): T {
  return emptyContext.runInAsyncScope(work);
}

/** As `outsideLoads`, but the load hears of the storages that are read, as by a pool that sets each request's role. */
export function asideFrom<T>(load: Load, work: () => T): T {
  return load.onContextRead ? runInLoadScope({ load, isAside: true }, work) : outsideLoads(work);
}

const newContext = () => new AsyncResource('preheat.load');

/** A load serves many callers, so `work` sees the context of none of them. */
export function runInLoad<T>(load: Load, work: () => Promise<T>): Promise<T> {
  // A context of its own, since `run` and a loader's `enterWith` mark the one that they are called in.
  return outsideLoads(newContext).runInAsyncScope(async () => {
    running++;
    try {
      return await runInLoadScope({ load }, work);
    } finally {
      load.isFinished = true;
      // Before Node 24, an enabled AsyncLocalStorage slows every promise in the process.
      if (--running === 0) storage.disable();
    }
  });
}
