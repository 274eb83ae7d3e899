import type { AbstractHttpAdapter } from '@nestjs/core';
import type { Server } from 'node:http';
import { type LaneRouter, type Match, MIDDLEWARE, observeCalls, type Values } from './lane-router.js';

interface FastifyApp {
  readonly routing: unknown;
  findRoute?(route: { method: string; url: string }): { params: Values; searchParams: Values } | null;
  printRoutes(): string;
  addHook(name: 'onListen', hook: (done: () => void) => void): unknown;
  ready(): PromiseLike<unknown>;
}

interface RouteOptions {
  readonly url: string;
  readonly handler: unknown;
}

type FastifyRequest = { method: string; routeOptions: { url: string }; log: { level?: string } };
type Hooks = Record<string, unknown[] | null | undefined>;

interface Pattern<Route> {
  readonly method: string;
  readonly shape: RegExp;
  readonly names: readonly string[];
  readonly words: readonly string[];
  readonly route: Route;
}

const REQUEST_HOOKS =
  'onRequest preParsing preValidation preHandler preSerialization onSend onResponse onTimeout onRequestAbort'.split(
    ' ',
  );

function privateField<T>(owner: object, description: string): T | undefined {
  const symbol = Object.getOwnPropertySymbols(owner).find((each) => each.description === description);
  return symbol && (owner as Record<symbol, T>)[symbol];
}

const hooksOf = (app: FastifyApp) => privateField<Hooks>(app, 'fastify.hooks');
const countHooks = (hooks: Hooks) => REQUEST_HOOKS.reduce((sum, name) => sum + (hooks[name]?.length ?? 0), 0);
/** `undefined` without middie, the plugin that runs Nest's middleware. */
const middlewareOf = (app: FastifyApp) => privateField<unknown[]>(app, 'fastify-middie-middlewares');

export class FastifyRouter<Route> implements LaneRouter<Route> {
  readonly listener: unknown;
  readonly headers = {};
  private readonly app: FastifyApp;
  private readonly patterns: Pattern<Route>[] = [];
  /** Each route's options, which `onRoute` hooks may change, and the handler that it was declared with. */
  private readonly declaredHandlers = new Map<RouteOptions, unknown>();
  private serverOptions: unknown[] = [{}];
  private nestsHooks: number | undefined;

  constructor(adapter: AbstractHttpAdapter) {
    this.app = adapter.getInstance<FastifyApp>();
    this.listener = this.app.routing;
    hooksOf(this.app)?.onRoute?.unshift((route: RouteOptions) =>
      this.declaredHandlers.set(route, route.handler),
    );
    observeCalls(adapter, 'initHttpServer', (call, parameters) => {
      this.serverOptions = parameters;
      return call();
    });
  }

  /** No hook can be removed. So a route with as many as Nest adds by itself has no others. */
  async compareWith(untouched: AbstractHttpAdapter): Promise<void> {
    const app = untouched.getInstance<FastifyApp>();
    if (middlewareOf(this.app)) await untouched.init();
    untouched.initHttpServer(...(this.serverOptions as [object]));
    await app.ready();
    const hooks = hooksOf(app);
    this.nestsHooks = hooks && countHooks(hooks);
  }

  patternOf({ method, routeOptions }: FastifyRequest): string {
    return `${method} ${routeOptions.url}`;
  }

  add(request: FastifyRequest, route: Route, isDeclaredForGet: boolean): string | undefined {
    const { method, routeOptions, log } = request;
    const segments = routeOptions.url.split('/');
    if (log.level !== undefined) return "Fastify's logger is on";
    if (!this.app.findRoute) return 'Fastify is older than 4.26';
    if (this.skipsSomething(request, isDeclaredForGet)) return MIDDLEWARE;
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
    if (isStarted || !hooksOf(app)?.onListen) return;
    app.addHook('onListen', (done) => {
      privateField<Server[]>(app, 'fastify.serverBindings')?.forEach((server) => callback(server));
      done();
    });
  }

  private skipsSomething(request: FastifyRequest, isDeclaredForGet: boolean): boolean {
    const { app, nestsHooks } = this;
    const ofRoute = privateField<Hooks>(request, 'fastify.context');
    const options = privateField<Values>(app, 'fastify.options');
    if (!ofRoute || !options || nestsHooks === undefined) return true;
    if (options.rewriteUrl || ofRoute.schema || (middlewareOf(app)?.length ?? 0) > 0) return true;

    const declared = [...this.declaredHandlers].filter(([{ url }]) => url === request.routeOptions.url);
    if (declared.length === 0 || declared.some(([route, handler]) => route.handler !== handler)) return true;
    // The HEAD route that Fastify makes from a GET route has one more hook, to drop the body.
    return countHooks(ofRoute) !== nestsHooks + Number(request.method === 'HEAD' && isDeclaredForGet);
  }
}
