import { AsyncLocalStorage } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';

type AnyPromise = Promise<unknown>;

const storage = new AsyncLocalStorage<AwaitTrace | undefined>();
let running = 0;
let stopHooks: (() => void) | undefined;

/** Records the promises that a piece of async code makes, settles and waits for. */
export class AwaitTrace {
  readonly created = new Set<AnyPromise>();
  readonly awaited = new Set<AnyPromise>();
  newest: AnyPromise | undefined;

  constructor(readonly onSettled: (promise: AnyPromise) => void) {}

  static get current(): AwaitTrace | undefined {
    return storage.getStore();
  }

  /** The hooks slow every promise in the process, so they are on only while a trace runs. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    if (running++ === 0) stopHooks = promiseHooks.createHook({ init, settled }) as () => void;
    try {
      return await storage.run(this, work);
    } finally {
      if (--running === 0) {
        stopHooks?.();
        storage.disable();
      }
    }
  }
}

/** For the library's own work within a trace, such as a query or a cache read, whose inputs are known by other means. */
export function untraced<T extends AnyPromise | undefined>(work: () => T): T {
  const trace = storage.getStore();
  if (!trace) return work();
  const promise = storage.run(undefined, work);
  if (promise) trace.onSettled(promise);
  return promise;
}

function init(promise: AnyPromise, parent: AnyPromise | undefined): void {
  const trace = storage.getStore();
  if (!trace) return;
  trace.created.add((trace.newest = promise));
  if (parent) trace.awaited.add(parent);
}

function settled(promise: AnyPromise): void {
  storage.getStore()?.onSettled(promise);
}
