import { promiseHooks } from 'node:v8';
import { currentScope, runInScope, type Scope } from './load-context.js';

type AnyPromise = Promise<unknown>;

let running = 0;
let stopHooks: (() => void) | undefined;

/** Records the promises that a piece of async code makes, settles and waits for. */
export class AwaitTrace {
  readonly created = new Set<AnyPromise>();
  readonly awaited = new Set<AnyPromise>();
  newest: AnyPromise | undefined;

  constructor(readonly onSettled: (promise: AnyPromise) => void) {}

  static get current(): AwaitTrace | undefined {
    return currentScope()?.trace;
  }

  /** Call it in a load. The hooks slow every promise in the process, so they are on only while a trace runs. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    if (running++ === 0) stopHooks = promiseHooks.createHook({ init, settled }) as () => void;
    try {
      return await runInScope({ load: (currentScope() as Scope).load, trace: this }, work);
    } finally {
      if (--running === 0) stopHooks?.();
    }
  }
}

/** For the library's own work within a trace, such as a query or a cache read, whose inputs are known by other means. */
export function untraced<T extends AnyPromise | undefined>(work: () => T): T {
  const scope = currentScope();
  if (!scope?.trace || scope.load.isFinished) return work();
  const promise = runInScope({ load: scope.load, trace: undefined }, work);
  if (promise) scope.trace.onSettled(promise);
  return promise;
}

function init(promise: AnyPromise, parent: AnyPromise | undefined): void {
  const trace = AwaitTrace.current;
  if (!trace) return;
  trace.created.add((trace.newest = promise));
  if (parent) trace.awaited.add(parent);
}

function settled(promise: AnyPromise): void {
  AwaitTrace.current?.onSettled(promise);
}
