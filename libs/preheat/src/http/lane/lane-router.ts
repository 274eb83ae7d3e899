import type { Server } from 'node:http';

export type Values = Record<string, unknown>;

export interface Match<Route> {
  readonly route: Route;
  readonly params: Values;
  readonly query: Values;
}

export const MIDDLEWARE = 'middleware or a hook runs for it';

/**
 * Finds a request's route by asking the framework's own router, and proves that nothing else would run for it.
 * Neither framework lists its middleware in public, so this reads their private fields. Whatever is there
 * counts as the application's, unless Nest is known to have put it there.
 */
export interface LaneRouter<Route> {
  /** The listener that the framework gives its server. */
  readonly listener: unknown;
  /** What the framework adds to each answer. */
  readonly headers: Readonly<Record<string, string>>;
  /** Learns what Nest adds by itself, from a new adapter that no application has touched. */
  compareWith(untouched: object): Promise<void> | void;
  /** Stands for the method and the path by which the framework routed a request. */
  patternOf(request: object): string;
  /** Adds the route that the framework chose for `request`, or says what would be skipped. */
  add(request: object, route: Route, isDeclaredForGet: boolean): string | undefined;
  find(method: string, path: string, query: string | undefined): Match<Route> | undefined;
  /** Calls back with each server that the framework opens besides Nest's own. */
  onOtherServer?(callback: (server: Server) => void): void;
}

type Method = (...parameters: unknown[]) => unknown;

/** Lets `observe` make each call of one of the adapter's methods, if its version has that method. */
export function observeCalls(
  adapter: object,
  name: string,
  observe: (call: () => unknown, parameters: unknown[]) => unknown,
): void {
  const method = Reflect.get(adapter, name) as Method | undefined;
  if (!method || Object.hasOwn(adapter, name)) return;
  const value: Method = (...parameters) => observe(() => method.apply(adapter, parameters), parameters);
  Object.defineProperty(adapter, name, { value, writable: true, configurable: true });
}
