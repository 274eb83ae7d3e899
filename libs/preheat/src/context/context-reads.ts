import { AsyncLocalStorage, type AsyncResource } from 'node:async_hooks';
import type { Obstacle } from '../dependencies/obstacles.js';
import { currentScope, outsideLoads, plainGetStore } from '../postgres/load-context.js';

/** An AsyncLocalStorage, or one key of another kind of request context. */
export type Storage = Pick<AsyncLocalStorage<unknown>, 'getStore'>;
type Reader = (...args: never[]) => unknown;

export const READS_CONTEXT: Obstacle = {
  kind: 'session',
  reason:
    "it reads its caller's context, from an AsyncLocalStorage (as nestjs-cls does), cls-hooked or OpenTelemetry. " +
    'Read what it needs from there, such as the tenant, before the call, and make it an argument or a key. If the ' +
    'result is the same whatever is there, say so with `ignoreContext: true`.',
};

const inPackages = (names: string) =>
  new RegExp(`node_modules/(${names.trim().replace(/\s+/g, '|')})/`.replaceAll('/', String.raw`[\\/]`));
/** Their own storages hold spans or loggers. They also call the application's code, so only the very frame that reads counts. */
const TRACERS = inPackages('@opentelemetry @sentry @instana dd-trace newrelic elastic-apm-node nestjs-pino');
/** Whatever is read while one of these runs, as by the application's formatter, goes to the log. */
const LOGGERS = inPackages('@nestjs/common/services pino winston bunyan log4js');
/** They read for whoever calls them. */
const CONTEXT_APIS = inPackages('@opentelemetry/api cls-hooked continuation-local-storage');
const FRAMES = 16;

const ofTracers = new WeakSet<Storage>();

// At import, since the application may bind the method to its storage.
AsyncLocalStorage.prototype.getStore = getStore;

function getStore(this: AsyncLocalStorage<unknown>): unknown {
  const value: unknown = plainGetStore.call(this);
  const onRead = currentScope()?.load.onContextRead;
  if (onRead && !ofTracers.has(this) && isUnset(this, value) && mayShapeResult(this)) onRead(this, value);
  return value;
}

/** Anything else was put there within the load. From Node 24, a storage can have a default. */
const isUnset = (storage: Storage, value: unknown) =>
  value === outsideLoads((): unknown => plainGetStore.call(storage));

function mayShapeResult(storage: Storage): boolean {
  const files = callersOf(getStore);
  const [reader = ''] = files;
  if (TRACERS.test(reader)) ofTracers.add(storage);
  // `run` reads the value that it replaces.
  const isNodesOwn = /^node:.*async_(hooks|local_storage)/.test(reader);
  return !isNodesOwn && !ofTracers.has(storage) && !isForLog(files);
}

/** Whether the running call of `read`, which reads another kind of context, is the application's own. */
export function isReadByApplication(read: Reader): boolean {
  const files = callersOf(read).filter((file) => !CONTEXT_APIS.test(file));
  return !TRACERS.test(files[0] ?? '') && !isForLog(files);
}

const isForLog = (files: readonly string[]) => files.some((file) => LOGGERS.test(file));

function callersOf(read: Reader): string[] {
  // oxlint-disable-next-line typescript/unbound-method
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace: { stack?: unknown } = {};
  Error.stackTraceLimit = FRAMES;
  Error.prepareStackTrace = (_, sites) => sites.map((site) => site.getFileName() ?? '');
  Error.captureStackTrace(trace, read);
  const { stack } = trace;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return Array.isArray(stack) ? (stack as string[]) : [];
}

/**
 * The storages that one method has been seen to read. A load finds them unset, so its result is
 * right only for a caller for whom they are unset too.
 */
export class ContextReads {
  private readonly unsetValues = new Map<Storage, unknown>();

  get isEmpty(): boolean {
    return this.unsetValues.size === 0;
  }

  add(storage: Storage, unsetValue: unknown): void {
    this.unsetValues.set(storage, unsetValue);
  }

  /** Within the load of an outer method, this is itself a read, so that method learns of the storages too. */
  areSetHere(): boolean {
    if (this.isEmpty) return false;
    for (const [storage, unset] of this.unsetValues) if (storage.getStore() !== unset) return true;
    return false;
  }

  areSetFor(callers: Iterable<AsyncResource>): boolean {
    for (const caller of callers) if (caller.runInAsyncScope(() => this.areSetHere())) return true;
    return false;
  }
}
