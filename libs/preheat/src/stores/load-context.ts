import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Load } from './load.js';

const storage = new AsyncLocalStorage<Load>();
/** Made at import, so that what runs in it inherits no request's AsyncLocalStorage. */
const emptyContext = new AsyncResource('preheat');
/** Another such, since `storage.run` marks the context that it is called in until its callback returns. */
const loadContext = new AsyncResource('preheat.load');
let running = 0;

/** The load that the calling code is part of. Work that a finished load left behind is part of none. */
export function currentLoad(): Load | undefined {
  const load = storage.getStore();
  return load?.isFinished ? undefined : load;
}

/** For work that a load may set off but that is not its own, such as a poll or a new socket. */
export function outsideLoads<T>(work: () => T): T {
  return emptyContext.runInAsyncScope(work);
}

/** A load serves many callers, so `work` sees the context of none of them. */
export function runInLoad<T>(load: Load, work: () => Promise<T>): Promise<T> {
  return loadContext.runInAsyncScope(async () => {
    running++;
    try {
      return await storage.run(load, work);
    } finally {
      load.isFinished = true;
      // Before Node 24, an enabled AsyncLocalStorage slows every promise in the process.
      if (--running === 0) storage.disable();
    }
  });
}
