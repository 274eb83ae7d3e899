import { createHook } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { promiseHooks } from 'node:v8';
import { input, type Obstacle } from '../dependencies/obstacles.js';
import { watchedScope, type Scope } from '../postgres/call-scope.js';
import { HOOKED_CONNECTIONS } from '../postgres/watched-pool.js';

type AnyPromise = Promise<unknown>;

const SHARED_RESULT = input(
  'it waited for data that was fetched outside the call, as by a shared DataLoader, a query cache or another driver. ' +
    'Query the pool directly, or make the DataLoader inside the method.',
);
const NETWORK = input(
  "it calls another service or database, whose changes no trigger sees. Give it policy: 'ttl'.",
);
const CONNECTING: Obstacle = { kind: 'passing', reason: 'its ORM opened a connection during the call.' };
const CHANNELS = ['undici:request:create', 'http.client.request.start'];
const PENDING = Promise.resolve(() => {});
const MOST_OBJECTS = 200;

/** What a method settled once it had run SQL. Even `undefined` may then be an answer: no such row. */
const mayHoldRows = new WeakSet<AnyPromise>();
const watching = new Map<Scope, HiddenReads>();
let stopHooks: (() => void) | undefined;

/**
 * A net under kept results. It notices data that reaches a method with no SQL of its own. A DataLoader, Prisma's
 * merging of `findUnique` calls and a memoized query all have one mark: the method waits for a promise that
 * somebody else settles.
 */
export class HiddenReads {
  hasRunSql = false;
  private hasCalledOut = false;
  /** Knex or Sequelize has opened a connection, whose socket cannot be told from another service's. */
  private hasConnected = false;
  private readonly created = new Set<AnyPromise>();
  private readonly awaited = new Set<AnyPromise>();
  private readonly own = new Set<AnyPromise>();
  private newest: AnyPromise | undefined;

  /** The hooks slow every promise in the process, so they are on only until the returned function is called. */
  watch(scope: Scope): () => void {
    stopHooks ??= HiddenReads.startHooks();
    watching.set(scope, this);
    return () => {
      watching.delete(scope);
      if (watching.size > 0) return;
      stopHooks?.();
      stopHooks = undefined;
    };
  }

  /** For a promise of ours that the running code is about to wait for. */
  static readonly noteOwn = (promise: AnyPromise): void => each((one) => one.noteOwn(promise));

  /** Why the result may hold what its statements do not account for, if it may. */
  async obstacle(): Promise<Obstacle | undefined> {
    if (this.hasCalledOut) return this.hasConnected ? CONNECTING : NETWORK;
    for (const promise of this.awaited) {
      if (this.own.has(promise)) continue;
      const value = await Promise.race([promise, PENDING]).catch(() => null);
      // A bare signal from before the call, such as `await this.ready`, carries no data.
      const isSignal = value === undefined && !this.created.has(promise) && !mayHoldRows.has(promise);
      if (!isSignal && !holdsFunction(value)) return SHARED_RESULT;
    }
    return undefined;
  }

  private static startHooks(): () => void {
    const onCallOut = () => each((one) => (one.hasCalledOut = true));
    const onConnected = () => each((one) => (one.hasConnected = true));
    HOOKED_CONNECTIONS.subscribe(onConnected);
    for (const channel of CHANNELS) subscribe(channel, onCallOut);
    // What comes by a socket that the method has opened looks like the method's own work.
    const sockets = createHook({
      init: (_, type) => (type === 'TCPWRAP' || type === 'PIPEWRAP') && onCallOut(),
    }).enable();
    const stopPromises = promiseHooks.createHook({
      init: (promise, parent) => each((one) => one.noteCreated(promise, parent)),
      settled: HiddenReads.noteOwn,
    }) as () => void;
    return () => {
      stopPromises();
      sockets.disable();
      HOOKED_CONNECTIONS.unsubscribe(onConnected);
      for (const channel of CHANNELS) unsubscribe(channel, onCallOut);
    };
  }

  noteCreated(promise: AnyPromise, parent: AnyPromise | undefined): void {
    this.created.add((this.newest = promise));
    if (parent) this.awaited.add(parent);
  }

  noteOwn(promise: AnyPromise): void {
    this.own.add(promise);
    // One that is settled as it is made, by `Promise.resolve()`, has waited for no query.
    if (this.hasRunSql && promise !== this.newest) mayHoldRows.add(promise);
  }
}

/** Those of the method that is running, and of the methods that called it. */
function each(visit: (reads: HiddenReads) => void): void {
  for (let scope = watchedScope(); scope; scope = scope.outer) {
    const reads = watching.get(scope);
    if (reads) visit(reads);
  }
}

/** Rows hold no functions, while a client or a module that was loaded lazily does. */
function holdsFunction(value: unknown): boolean {
  const queue = new Set([value]);
  for (const part of queue) {
    if (typeof part === 'function') return true;
    // pg's result holds its parsers beside its rows, and a Decimal its constructor.
    if (typeof part !== 'object' || part === null || Array.isArray(part) || 'rows' in part) continue;
    if (queue.size > MOST_OBJECTS || ArrayBuffer.isView(part)) continue;
    for (const [name, field] of Object.entries(part)) if (name !== 'constructor') queue.add(field);
  }
  return false;
}
