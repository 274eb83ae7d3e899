import { type Context, context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import type { Storage } from '../postgres/load.js';
import { reportRead } from './context-reads.js';

/** One of cls-hooked's, which lists them all in `process.namespaces`. */
interface Namespace {
  /** Its values, unless none of its contexts is open. */
  readonly active?: object | null;
  get: (key: PropertyKey) => unknown;
  bind<T>(work: () => T, values: object): () => T;
}

/** It holds only X-Ray's spans. */
const TRACER_NAMESPACE = 'AWSXRay';

const ACTIVE = Symbol('active');

const storages = new WeakMap<object, Map<PropertyKey, Storage>>();
const watched = new WeakSet<Namespace>();

/** Runs `work` with its caller's values, and reports each key that it reads of OpenTelemetry's context or cls-hooked's. */
export function watchingOtherContexts<T>(work: () => T): T {
  for (const namespace of namespaces()) watch(namespace);
  return context.with(watchedContext(context.active()), work);
}

/**
 * typeorm-transactional looks whether a namespace is open before it asks for a value, and nothing shows that look.
 * So work that begins outside a namespace is taken to have read it.
 */
export function reportClosedNamespaces(): void {
  for (const namespace of namespaces().filter(({ active }) => !active)) {
    const storage = storageOf(namespace, ACTIVE, () => namespace.active ?? undefined);
    reportRead(storage, undefined, reportClosedNamespaces);
  }
}

/** The same with no value but the load's span. cls-hooked would otherwise show it those of whichever request set the load off. */
export function inEmptyContexts<T>(work: () => T): T {
  for (const namespace of namespaces()) work = namespace.bind(work, {});
  const span = trace.getActiveSpan();
  return context.with(span ? trace.setSpan(ROOT_CONTEXT, span) : ROOT_CONTEXT, () =>
    watchingOtherContexts(work),
  );
}

function namespaces(): Namespace[] {
  const { namespaces: all = {} } = process as { namespaces?: Record<string, Namespace | null> };
  return Object.entries(all).flatMap(([name, namespace]) =>
    namespace && name !== TRACER_NAMESPACE ? namespace : [],
  );
}

function watch(namespace: Namespace): void {
  if (watched.has(namespace)) return;
  watched.add(namespace);
  const plain = namespace.get.bind(namespace);
  namespace.get = function get(key) {
    const value = plain(key);
    reportRead(
      storageOf(namespace, key, () => namespace.get(key)),
      value,
      get,
    );
    return value;
  };
}

function watchedContext(values: Context): Context {
  function getValue(key: symbol): unknown {
    const value = values.getValue(key);
    reportRead(
      storageOf(context, key, () => context.active().getValue(key)),
      value,
      getValue,
    );
    return value;
  }
  return {
    getValue,
    setValue: (key, value) => watchedContext(values.setValue(key, value)),
    deleteValue: (key) => watchedContext(values.deleteValue(key)),
  };
}

/** The same object for the same key, so that a list of storages does not grow with each load. */
function storageOf(owner: object, key: PropertyKey, getStore: () => unknown): Storage {
  const byKey = storages.get(owner) ?? new Map<PropertyKey, Storage>();
  const storage = byKey.get(key) ?? { getStore };
  storages.set(owner, byKey.set(key, storage));
  return storage;
}
