import { type Context, context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { isReadByApplication, type Storage } from './context-reads.js';

type OnRead = (storage: Storage) => void;

/** One of cls-hooked's, which lists them all in `process.namespaces`. */
interface Namespace {
  get(key: PropertyKey): unknown;
  bind<T>(work: () => T, values: object): () => T;
}

/** It holds only X-Ray's spans. */
const TRACER_NAMESPACE = 'AWSXRay';

const storages = new WeakMap<object, Map<PropertyKey, Storage>>();

/**
 * Runs `work` with nothing in OpenTelemetry's context but the load's span, and nothing in cls-hooked's namespaces,
 * and tells of each key that it looks for there. cls-hooked would otherwise show it the values of whichever
 * request set the load off.
 */
export function inEmptyContexts<T>(onRead: OnRead, work: () => T): T {
  const { namespaces = {} } = process as { namespaces?: Record<string, Namespace | null> };
  for (const [name, namespace] of Object.entries(namespaces))
    if (namespace && name !== TRACER_NAMESPACE) work = namespace.bind(work, watchedValues(namespace, onRead));
  const span = trace.getActiveSpan();
  return context.with(watchedContext(span ? trace.setSpan(ROOT_CONTEXT, span) : ROOT_CONTEXT, onRead), work);
}

/** A nested `run` inherits from these, so its reads of keys that it has not set arrive here too. */
function watchedValues(namespace: Namespace, onRead: OnRead): object {
  function get(values: object, key: PropertyKey): unknown {
    if (!(key in values) && isReadByApplication(get))
      onRead(storageOf(namespace, key, () => namespace.get(key)));
    return Reflect.get(values, key);
  }
  return new Proxy({}, { get });
}

function watchedContext(values: Context, onRead: OnRead): Context {
  function getValue(key: symbol): unknown {
    const value = values.getValue(key);
    if (value === undefined && isReadByApplication(getValue))
      onRead(storageOf(context, key, () => context.active().getValue(key)));
    return value;
  }
  return {
    getValue,
    setValue: (key, value) => watchedContext(values.setValue(key, value), onRead),
    deleteValue: (key) => watchedContext(values.deleteValue(key), onRead),
  };
}

/** The same object for the same key, so that a method's list of storages does not grow with each load. */
function storageOf(owner: object, key: PropertyKey, getStore: () => unknown): Storage {
  const byKey = storages.get(owner) ?? new Map<PropertyKey, Storage>();
  const storage = byKey.get(key) ?? { getStore };
  storages.set(owner, byKey.set(key, storage));
  return storage;
}
