import type { Storage } from '../postgres/load.js';

type Reader = (...args: never[]) => unknown;

const inPackages = (names: string) =>
  new RegExp(`node_modules/(${names.trim().replace(/\s+/g, '|')})/`.replaceAll('/', String.raw`[\\/]`));
/** Their own storages hold spans or loggers. They also call the application's code, so only the very frame that reads counts. */
const TRACERS = inPackages('@opentelemetry @sentry @instana dd-trace newrelic elastic-apm-node nestjs-pino');
/** Whatever is read while one of these runs, as by the application's formatter, goes to the log. */
const LOGGERS = inPackages('@nestjs/common/services pino winston bunyan log4js');
/** They read for whoever calls them. */
const CONTEXT_APIS = inPackages('@opentelemetry/api cls-hooked continuation-local-storage');
/** `run` reads the value that it replaces. */
const NODE = /^node:.*async_(hooks|local_storage)/;
const FRAMES = 16;

const ofTracers = new WeakSet<Storage>();

/** Whether the running call of `read` is the application's own, and not a tracer's, a logger's or Node's. */
export function mayShapeResult(storage: Storage, read: Reader): boolean {
  if (ofTracers.has(storage)) return false;
  const files = callersOf(read).filter((file) => !CONTEXT_APIS.test(file));
  const [reader = ''] = files;
  if (TRACERS.test(reader) && 'run' in storage) ofTracers.add(storage);
  return !NODE.test(reader) && !TRACERS.test(reader) && !files.some((file) => LOGGERS.test(file));
}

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
