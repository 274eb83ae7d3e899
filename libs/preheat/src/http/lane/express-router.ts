import type { AbstractHttpAdapter } from '@nestjs/core';
import { type LaneRouter, type Match, MIDDLEWARE, observeCalls, type Values } from './lane-router.js';

interface ExpressRoute {
  readonly path: string;
  readonly methods: Record<string, boolean | undefined>;
  readonly stack: readonly unknown[];
}

interface Layer {
  readonly handle: (request: object, response: object, next: () => void) => void;
  readonly route?: ExpressRoute;
  readonly params: Values;
  /** Older routers say `true`, and leave the parameters on the layer. */
  match(path: string): boolean | { params: Values };
}

interface Router {
  readonly stack: readonly Layer[];
  readonly params: Values;
}

interface ExpressApp {
  /** Express 5's. */
  readonly router: Router;
  readonly request: object;
  /** Express 4's, which `lazyrouter` makes at the first use. */
  readonly _router?: Router;
  readonly lazyrouter?: () => void;
  get(setting: string): unknown;
}

type ExpressRequest = { method: string; path: string; route: ExpressRoute };

/** By these, Nest adds its 503 for a shutdown, and body parsers, which do nothing for a request with no body. */
const NESTS_SET_UP = ['initHttpServer', 'registerParserMiddleware', 'useBodyParser'];

const routerOf = (app: ExpressApp) => (app.lazyrouter ? app._router : app.router);
const layersOf = (app: ExpressApp) => routerOf(app)?.stack ?? [];

export class ExpressRouter<Route> implements LaneRouter<Route> {
  readonly listener: ExpressApp;
  private readonly layersAtFirst: number;
  /** What Express and Nest added for themselves. */
  private readonly idleHandlers = new Map<Layer, unknown>();
  private readonly routes = new Map<ExpressRoute | undefined, Route>();
  private layers: readonly Layer[] = [];

  constructor(adapter: AbstractHttpAdapter) {
    const app = (this.listener = adapter.getInstance<ExpressApp>());
    this.layersAtFirst = layersOf(app).length;
    for (const name of NESTS_SET_UP) {
      observeCalls(adapter, name, (call) => {
        const before = layersOf(app).length;
        const result = call();
        this.markIdle(layersOf(app).slice(before));
        return result;
      });
    }
  }

  get headers(): Record<string, string> {
    return this.listener.get('x-powered-by') ? { 'X-Powered-By': 'Express' } : {};
  }

  /** Every adapter starts with the same layers. If ours had no more than those, they are the first ones still. */
  compareWith(untouched: AbstractHttpAdapter): void {
    const app = untouched.getInstance<ExpressApp>();
    // The application may have brought another version of Express, which starts with other layers.
    if (!app.lazyrouter !== !this.listener.lazyrouter) return;
    app.lazyrouter?.();
    const { length } = layersOf(app);
    if (this.layersAtFirst <= length) this.markIdle(layersOf(this.listener).slice(0, length));
  }

  patternOf({ method, route }: ExpressRequest): string {
    return `${method} ${route.path}`;
  }

  add({ method, path, route: chosen }: ExpressRequest, route: Route): string | undefined {
    const { stack, params } = routerOf(this.listener) as Router;
    if (Object.keys(params).length > 0 || chosen.stack.length > 1) return MIDDLEWARE;
    this.layers = stack.filter((layer) => this.idleHandlers.get(layer) !== layer.handle);
    this.routes.set(chosen, route);
    return this.find(method, path, undefined)?.route === route ? undefined : MIDDLEWARE;
  }

  /** The first layer that takes the request gets it, so anything ahead of the route takes it off the lane. */
  find(method: string, path: string, query: string | undefined): Match<Route> | undefined {
    for (const layer of this.layers) {
      const found = layer.match(path);
      if (!found || (layer.route && !handles(layer.route, method))) continue;
      const route = this.routes.get(layer.route);
      return route && { route, params: (found === true ? layer : found).params, query: this.parse(query) };
    }
    return undefined;
  }

  /** Express 4 parses a query in its first layer, and Express 5 in a getter. */
  private parse(query: string | undefined): Values {
    const app = this.listener;
    const request = Object.create(app.request) as { url: string; query?: Values };
    request.url = query === undefined ? '/' : `/?${query}`;
    if (app.lazyrouter) layersOf(app)[0]?.handle(request, {}, () => {});
    return request.query ?? {};
  }

  private markIdle(layers: readonly Layer[]): void {
    for (const layer of layers) this.idleHandlers.set(layer, layer.handle);
  }
}

const handles = ({ methods }: ExpressRoute, method: string) =>
  methods._all === true || methods.get === true || (method === 'HEAD' && methods.head === true);
