import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import { watchedScope } from '../postgres/call-scope.js';
import { currentLoadScope, outsideLoads, plainGetStore } from '../postgres/load-context.js';
import type { ContextListener, Storage } from '../postgres/load.js';
import { mayShapeResult } from './readers.js';

export const READS_CONTEXT =
  "it reads its caller's context, from an AsyncLocalStorage (as nestjs-cls does), cls-hooked or OpenTelemetry. " +
  'Make what it needs from there, such as the tenant, an argument or a part of its key. If the ' +
  'result is the same whatever is there, say so with `ignoreContext: true`.';

/** Set while our own code reads a storage, or while it calls something only to hear what that reads. */
let onlyListener: ContextListener | 'none' | undefined;

let isWanted = false;

/** Only an application with a cache class or a kept result needs it. */
export function watchContextReads(): void {
  isWanted = true;
  AsyncLocalStorage.prototype.getStore = getStore;
}

/**
 * A file that binds `storage.getStore` loads before the cache that imports it, and so before any decorator has
 * said that we are wanted. So the wrapper is in place from the library's import until the other modules have loaded.
 */
function watchWhileModulesLoad(): void {
  const { prototype } = AsyncLocalStorage;
  // oxlint-disable-next-line typescript/unbound-method
  const earlier = prototype.getStore;
  prototype.getStore = getStore;
  setImmediate(() => {
    if (!isWanted && prototype.getStore === getStore) prototype.getStore = earlier;
  });
}

watchWhileModulesLoad();

function getStore(this: AsyncLocalStorage<unknown>): unknown {
  const value: unknown = plainGetStore.call(this);
  if (onlyListener ?? currentLoadScope() ?? watchedScope()) reportRead(this, value, getStore);
  return value;
}

/** Tells the running load, or the running methods. `read` is the function that the reader called. */
export function reportRead(storage: Storage, value: unknown, read: (...args: never[]) => unknown): void {
  if (onlyListener === 'none') return;
  const isApplications = () => mayShapeResult(storage, read);
  if (onlyListener) return onlyListener(storage, value, isApplications);
  currentLoadScope()?.load.onContextRead?.(storage, value, isApplications);
  for (let scope = watchedScope(); scope; scope = scope.outer)
    scope.onContextRead?.(storage, value, isApplications);
}

export function listeningOnly<T>(listener: typeof onlyListener, work: () => T): T {
  const earlier = onlyListener;
  onlyListener = listener;
  try {
    return work();
  } finally {
    onlyListener = earlier;
  }
}

/** From Node 24, a storage can have a default. */
const unsetValueOf = (storage: Storage): unknown =>
  storage instanceof AsyncLocalStorage ? outsideLoads((): unknown => plainGetStore.call(storage)) : undefined;

/**
 * A net under loaders and kept results: the storages that one of them has been seen to read. Its result is kept only
 * if it found them unset, and is then right only for a caller for whom they are unset too.
 */
export class ContextReads {
  private readonly unsetValues = new Map<Storage, unknown>();

  get isEmpty(): boolean {
    return this.unsetValues.size === 0;
  }

  /** A listener for work that begins here. `onValue` is called if that reads a value of its caller's. */
  listen(
    onValue: () => void = () => {},
    excused: (storage: Storage) => boolean = () => false,
  ): ContextListener {
    const start = new AsyncResource('preheat.call');
    const heard = new Set<Storage>();
    return (storage, value, isApplications) => {
      if (heard.has(storage)) return;
      const atStart = listeningOnly('none', () => start.runInAsyncScope(() => storage.getStore()));
      // Anything else was put there by the work itself.
      if (value !== atStart || !isApplications()) return;
      heard.add(storage);
      if (excused(storage)) return;
      this.unsetValues.set(storage, unsetValueOf(storage));
      if (value !== this.unsetValues.get(storage)) onValue();
    };
  }

  /** Within an outer load or method, this is itself a read, so that one learns of the storages too. */
  areSetHere(): boolean {
    if (this.isEmpty) return false;
    for (const [storage, unset] of this.unsetValues) if (storage.getStore() !== unset) return true;
    return false;
  }
}
