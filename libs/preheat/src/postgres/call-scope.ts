import { unwatchedStorage } from './load-context.js';
import type { ContextListener } from './load.js';

/** A part of the application's own work, such as one call of a cached method. It changes nothing but what we do. */
export interface Scope {
  readonly outer: Scope | undefined;
  readonly isFinished: boolean;
  readonly isUncached: boolean;
  /** How many statements and connections it waits for. */
  unanswered: number;
  /** Told of a promise of ours that the work is about to wait for. */
  readonly onOwnPromise: ((promise: Promise<unknown>) => void) | undefined;
  readonly onContextRead: ContextListener | undefined;
  noteLoad(cache: string): void;
  finish(): void;
}

/** Work of ours that a scope has set off. What it reads counts for the scope, but the nets do not watch it. */
interface Aside {
  readonly asideOf: Scope;
}

const storage = unwatchedStorage<Scope | Aside | undefined>();
let running = 0;

/** What a finished scope left behind, such as a query that it did not wait for, is a part of the one around it. */
function unfinished(scope: Scope | undefined): Scope | undefined {
  while (scope?.isFinished) scope = scope.outer;
  return scope;
}

export function currentScope(): Scope | undefined {
  const found = running === 0 ? undefined : storage.getStore();
  return found && unfinished('asideOf' in found ? found.asideOf : found);
}

/** As `currentScope`, but only in the application's own code. */
export function watchedScope(): Scope | undefined {
  const found = running === 0 ? undefined : storage.getStore();
  return found && !('asideOf' in found) ? unfinished(found) : undefined;
}

/** Calls `work` at once, in its caller's context. The scope lasts until the result has settled. */
export function runInScope<T>(scope: Scope, work: () => T | PromiseLike<T>): Promise<T> {
  const finish = () => {
    scope.finish();
    // Before Node 24, an enabled AsyncLocalStorage slows every promise in the process.
    if (--running === 0) storage.disable();
  };
  running++;
  try {
    // Within the scope, since Prisma and Drizzle send a query only when they are asked for its result.
    return storage.run(scope, () => Promise.resolve(work())).finally(finish);
  } catch (error) {
    finish();
    throw error;
  }
}

export function countWaits(scope: Scope | undefined, change: 1 | -1): void {
  for (let one = scope; one; one = one.outer) one.unanswered += change;
}

/** Takes a connection from a pool. pg would call back in the scope of whoever happened to release one. */
export function connectInScope<A extends unknown[], T>(
  connect: (callback?: (...args: A) => void) => Promise<T>,
  callback: ((...args: A) => void) | undefined,
): Promise<T> {
  const scope = currentScope();
  const counted = scope?.onOwnPromise && scope;
  const bound = (...args: A) => {
    countWaits(counted, -1);
    if (running === 0 || storage.getStore() === scope) callback?.(...args);
    else storage.run(scope, () => callback?.(...args));
  };
  countWaits(counted, 1);
  if (callback) return connect(bound);
  return counted ? connect().finally(() => countWaits(counted, -1)) : connect();
}

/** For our own work within a scope, such as a poll or a read of Redis, whose inputs the scope hears of by other means. */
export function aside<T>(work: () => T): T {
  const scope = watchedScope();
  if (!scope?.onOwnPromise) return work();
  const result = storage.run({ asideOf: scope }, work);
  if (result instanceof Promise) scope.onOwnPromise(result);
  return result;
}

/** As `aside`, for work of which the scope should hear nothing at all. */
export const outsideScopes = <T>(work: () => T): T =>
  aside(() => (currentScope()?.onOwnPromise ? storage.run(undefined, work) : work()));
