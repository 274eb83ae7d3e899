import type { AbstractHttpAdapter } from '@nestjs/core';
import type { Server } from 'node:http';

type Values = Record<string, unknown>;
type Hook = (...parameters: never[]) => unknown;

export interface Match<Route> {
  readonly route: Route;
  readonly params: Values;
  readonly query: Values;
}

/**
 * Finds a request's route as the framework would, by asking the framework's own router. Neither
 * framework lists its middleware in public, so this reads their private fields, and whatever it does
 * not recognise there keeps a route off the lane.
 */
export interface LaneRouter<Route> {
  /** The listener that the framework gives its server. */
  readonly listener: unknown;
  /** What the framework adds to each answer, as header lines. */
  readonly headerLines: string;
  /** Stands for the method and the path by which the framework routed a request. */
  patternOf(request: object): string;
  /** Adds the route that the framework chose for `request`, or says what would be skipped. */
  add(request: object, route: Route): string | undefined;
  find(method: string, path: string, query: string | undefined): Match<Route> | undefined;
  /** Calls back with each server that the framework opens besides Nest's own. */
  onOtherServer?(callback: (server: Server) => void): void;
}

export function laneRouterFor<Route>(adapter: AbstractHttpAdapter): LaneRouter<Route> | undefined {
  if (adapter.getType() === 'express') return new ExpressRouter(adapter);
  return adapter.getType() === 'fastify' ? new FastifyRouter(adapter) : undefined;
}

/** What Nest's adapters install for themselves. It does nothing unless one of `ADAPTER_HOOKS` is set. */
const NESTS_OWN =
  /this\.onRe(quest|sponse)Hook|this\.(isShuttingDown|corsHook|isRoutableRequestTarget|versionExtractorErrors)|track\(socket\)/;
const ADAPTER_HOOKS = ['onRequestHook', 'onResponseHook', 'onRouteTriggered', 'securityHook', 'corsHook'];
const MIDDLEWARE = 'middleware or a hook runs for it';

function isNestsOwn(adapter: object, hook: Hook): boolean {
  const source = String(hook);
  return NESTS_OWN.test(source) && String(adapter.constructor).includes(source);
}

const hasHooks = (adapter: object) => ADAPTER_HOOKS.some((name) => (adapter as Values)[name] !== undefined);

interface ExpressRoute {
  readonly path: string;
  readonly methods: Record<string, boolean | undefined>;
  readonly stack: readonly unknown[];
}

interface ExpressLayer {
  readonly handle: Hook;
  readonly route?: ExpressRoute;
  readonly params: Values;
  /** Older routers say `true`, and leave the parameters on the layer. */
  match(path: string): boolean | { params: Values };
}

interface ExpressApp {
  /** In Express 4. */
  readonly _router?: ExpressApp['router'];
  readonly router: { readonly stack: readonly ExpressLayer[]; readonly params: Values };
  get(setting: string): unknown;
}

type ExpressRequest = { method: string; path: string; route: ExpressRoute };

/** They do nothing that a GET without a body would show. */
const IDLE_LAYERS = new Set(['query', 'expressInit', 'jsonParser', 'urlencodedParser']);

class ExpressRouter<Route> implements LaneRouter<Route> {
  readonly listener: ExpressApp;
  readonly headerLines: string;
  private readonly routes = new Map<ExpressRoute | undefined, Route>();
  private layers: readonly ExpressLayer[] = [];

  constructor(private readonly adapter: AbstractHttpAdapter) {
    this.listener = adapter.getInstance<ExpressApp>();
    this.headerLines = this.listener.get('x-powered-by') ? 'X-Powered-By: Express\r\n' : '';
  }

  patternOf({ method, route }: ExpressRequest): string {
    return `${method} ${route.path}`;
  }

  add({ method, path, route: chosen }: ExpressRequest, route: Route): string | undefined {
    const { stack, params } = this.listener._router ?? this.listener.router;
    if (hasHooks(this.adapter) || Object.keys(params).length > 0 || chosen.stack.length > 1)
      return MIDDLEWARE;
    this.layers = stack.filter(({ handle, route: own }) =>
      own
        ? own.methods.get || own.methods.head || own.methods._all
        : !IDLE_LAYERS.has(handle.name) && !isNestsOwn(this.adapter, handle),
    );
    this.routes.set(chosen, route);
    return this.find(method, path, undefined) ? undefined : MIDDLEWARE;
  }

  /** The first layer that matches gets the request, so anything ahead of the route takes it off the lane. */
  find(_method: string, path: string, query: string | undefined): Match<Route> | undefined {
    for (const layer of this.layers) {
      const found = layer.match(path);
      if (!found) continue;
      const route = this.routes.get(layer.route);
      const parse = this.listener.get('query parser fn') as ((text: string) => Values) | undefined;
      return (
        route && { route, params: (found === true ? layer : found).params, query: parse?.(query ?? '') ?? {} }
      );
    }
    return undefined;
  }
}

interface FastifyApp {
  readonly routing: unknown;
  findRoute?(route: { method: string; url: string }): { params: Values; searchParams: Values } | null;
  printRoutes(): string;
  addHook(name: 'onListen', hook: (done: () => void) => void): unknown;
}

type FastifyRequest = { method: string; routeOptions: { url: string }; log: { level?: string } };

interface Pattern<Route> {
  readonly method: string;
  readonly shape: RegExp;
  readonly names: readonly string[];
  readonly words: readonly string[];
  readonly route: Route;
}

const FASTIFY_HOOKS =
  'onRequest preParsing preValidation preHandler preSerialization onSend onResponse onTimeout onRequestAbort'.split(
    ' ',
  );

type Hooks = Record<string, Hook[] | null | undefined>;
const hooksIn = (owner: Hooks) => FASTIFY_HOOKS.flatMap((name) => owner[name] ?? []);

function privateField<T>(owner: object, description: string): T | undefined {
  const symbol = Object.getOwnPropertySymbols(owner).find((each) => each.description === description);
  return symbol && (owner as Record<symbol, T>)[symbol];
}

class FastifyRouter<Route> implements LaneRouter<Route> {
  readonly listener: unknown;
  readonly headerLines = '';
  private readonly app: FastifyApp;
  private readonly patterns: Pattern<Route>[] = [];

  constructor(private readonly adapter: AbstractHttpAdapter) {
    this.app = adapter.getInstance<FastifyApp>();
    this.listener = this.app.routing;
  }

  patternOf({ method, routeOptions }: FastifyRequest): string {
    return `${method} ${routeOptions.url}`;
  }

  add(request: FastifyRequest, route: Route): string | undefined {
    const { method, routeOptions, log } = request;
    const segments = routeOptions.url.split('/');
    if (log.level !== undefined) return "Fastify's logger is on";
    if (!this.app.findRoute) return 'Fastify is older than 4.26';
    if (this.skipsSomething(request)) return MIDDLEWARE;
    if (!segments.every((segment) => /^(:\w+|[\w.~-]*)$/.test(segment))) return 'its path has a pattern';
    if (/:\w+\(|\{/.test(this.app.printRoutes()))
      return 'some routes have constraints or regular expressions';

    const source = routeOptions.url.replaceAll('.', '\\.').replaceAll(/:\w+/g, '([^/]+)');
    const names = segments.filter((segment) => segment.startsWith(':')).map((segment) => segment.slice(1));
    this.patterns.push({ method, shape: new RegExp(`^${source}$`), names, words: segments, route });
    return undefined;
  }

  /**
   * Fastify tells which parameters it found, but not for which route. If it found ours in our places, the
   * route is ours: `/products/search` has no `id`. A segment that occurs twice would leave the place in doubt.
   */
  find(method: string, path: string, query: string | undefined): Match<Route> | undefined {
    for (const { method: own, shape, names, words, route } of this.patterns) {
      const values = own === method ? shape.exec(path) : null;
      if (!values) continue;
      const found = this.app.findRoute?.({ method, url: query === undefined ? path : `${path}?${query}` });
      if (!found || Object.keys(found.params).length !== names.length) continue;
      const isOurs = names.every((name, at) => {
        const text = values[at + 1] as string;
        const value = text.includes('%') ? decodeURIComponent(text) : text;
        return found.params[name] === value && !words.includes(value) && values.indexOf(text, 1) === at + 1;
      });
      if (isOurs) return { route, params: found.params, query: found.searchParams };
    }
    return undefined;
  }

  /** For `localhost`, its default host, Fastify opens a server on each further address. */
  onOtherServer(callback: (server: Server) => void): void {
    const { app } = this;
    const isStarted = privateField<{ started: boolean }>(app, 'fastify.state')?.started;
    if (isStarted || !privateField<Hooks>(app, 'fastify.hooks')?.onListen) return;
    app.addHook('onListen', (done) => {
      privateField<Server[]>(app, 'fastify.serverBindings')?.forEach((server) => callback(server));
      done();
    });
  }

  private skipsSomething(request: FastifyRequest): boolean {
    const { app, adapter } = this;
    const ofRoute = privateField<Hooks>(request, 'fastify.context');
    const ofApp = privateField<Hooks>(app, 'fastify.hooks');
    const options = privateField<Values>(app, 'fastify.options');
    if (!ofRoute || !ofApp || !options) return true;
    if (options.rewriteUrl || ofRoute.schema || hasHooks(adapter)) return true;

    // A route has the application's hooks and then its own. Fastify gives a HEAD route one, to drop the body.
    const hooks = hooksIn(ofApp);
    if (hooksIn(ofRoute).length > hooks.length + Number(request.method === 'HEAD')) return true;
    const hasMiddleware = privateField<unknown[]>(app, 'fastify-middie-middlewares')?.length !== 0;
    return hooks.some((hook) => (hook.name === 'runMiddie' ? hasMiddleware : !isNestsOwn(adapter, hook)));
  }
}
