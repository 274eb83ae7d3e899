import { Injectable, Logger, RequestMethod, VersioningType } from '@nestjs/common';
import {
  GUARDS_METADATA,
  HEADERS_METADATA,
  HOST_METADATA,
  INTERCEPTORS_METADATA,
  METHOD_METADATA,
  PIPES_METADATA,
  REDIRECT_METADATA,
  RENDER_METADATA,
  ROUTE_ARGS_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { AbstractHttpAdapter, ApplicationConfig, DiscoveryService, HttpAdapterHost } from '@nestjs/core';
import type { Responder } from '../responder.js';
import { ExpressRouter } from './express-router.js';
import { FastifyRouter } from './fastify-router.js';
import { type LaneRouter, type Match, MIDDLEWARE } from './lane-router.js';

/** Marks the prototype of a controller with a `@SendAnswer` route. */
export const SENDS_ANSWERS = Symbol('sends answers');

/** A method with `@SendAnswer`. */
export interface AnswerRoute {
  readonly name: string | symbol;
  /** As the decorator left it. */
  readonly method: (...parameters: unknown[]) => unknown;
  /** The place of the `@Res()` parameter that the decorator added. */
  readonly responseAt: number;
}

export interface LaneRoute {
  readonly declared: AnswerRoute;
  readonly responder: Responder;
  call(match: Match<LaneRoute>): unknown;
}

interface Parameter {
  readonly index: number;
  readonly data?: string;
  readonly pipes?: readonly unknown[];
}

const ROUTERS: Record<string, (new (adapter: AbstractHttpAdapter) => LaneRouter<LaneRoute>) | undefined> = {
  express: ExpressRouter,
  fastify: FastifyRouter,
};
const ENHANCERS = {
  'a guard': GUARDS_METADATA,
  'a pipe': PIPES_METADATA,
  'an interceptor': INTERCEPTORS_METADATA,
  '@Header()': HEADERS_METADATA,
  '@Redirect()': REDIRECT_METADATA,
  '@Render()': RENDER_METADATA,
  'a host filter': HOST_METADATA,
};
const SOURCES: Record<string, 'params' | 'query' | undefined> = {
  [RouteParamtypes.PARAM]: 'params',
  [RouteParamtypes.QUERY]: 'query',
};

/**
 * Decides which routes are on the fast lane: those that ask for it, and for which nothing but the
 * method would run. A route is judged when the framework first calls it, since by then the
 * application has added all its guards and middleware, and the route's full path is known.
 */
@Injectable()
export class LaneRoutes {
  /** Only in an application with a `@SendAnswer` route, on Express or Fastify. */
  router: LaneRouter<LaneRoute> | undefined;
  private readonly logger = new Logger('FastLane');
  private readonly judged = new Map<string, boolean>();
  private untouched: AbstractHttpAdapter | undefined;

  /** Watches from now on, since the application's `main` adds its middleware before any lifecycle hook. */
  constructor(
    private readonly host: HttpAdapterHost,
    private readonly config: ApplicationConfig,
    private readonly discovery: DiscoveryService,
  ) {
    if (!this.sendsAnswers) return;
    onAdapter(host, (adapter) => {
      const Router = ROUTERS[adapter.getType()];
      this.router = Router && new Router(adapter);
    });
  }

  get sendsAnswers(): boolean {
    const controllers = this.discovery.getControllers();
    return controllers.some(({ metatype }) => SENDS_ANSWERS in ((metatype?.prototype as object) ?? {}));
  }

  /** Until this is done, no route is admitted. */
  async learnNestsOwn(): Promise<void> {
    const Adapter = this.host.httpAdapter.constructor as new () => AbstractHttpAdapter;
    // What a subclass adds would pass for Nest's.
    if (!this.router || Object.getPrototypeOf(Adapter) !== AbstractHttpAdapter) return;
    const untouched = new Adapter();
    await this.router.compareWith(untouched);
    this.untouched = untouched;
  }

  /** Whether the route that the framework chose for `request` is on the lane. */
  admit(request: object, controller: object, declared: AnswerRoute, responder: Responder): boolean {
    const { router } = this;
    if (!router) return false;
    const pattern = router.patternOf(request);
    let isOnLane = this.judged.get(pattern);
    if (isOnLane === undefined) {
      const isForGet = Reflect.getMetadata(METHOD_METADATA, declared.method) === RequestMethod.GET;
      const objection =
        this.objectionToApplication() ??
        this.objectionTo(controller, declared) ??
        (responder.setsConnection ? 'it sets the Connection header' : undefined) ??
        router.add(request, { declared, responder, call: callerOf(controller, declared) }, isForGet);
      if (objection) this.logger.warn(`${pattern} stays off the fast lane, because ${objection}.`);
      this.judged.set(pattern, (isOnLane = objection === undefined));
    }
    return isOnLane;
  }

  private objectionToApplication(): string | undefined {
    const { config, untouched } = this;
    if (!untouched) return "its HTTP adapter is not one of Nest's own";
    // Nest's own middleware does nothing but call the hooks that are set on the adapter, as for CORS.
    const isSet = (adapter: object, name: string) =>
      typeof Object.getOwnPropertyDescriptor(adapter, name)?.value === 'function';
    const adapter = this.host.httpAdapter;
    if (Object.keys(adapter).some((name) => isSet(adapter, name) && !isSet(untouched, name)))
      return MIDDLEWARE;
    const globals = {
      guard: [...config.getGlobalGuards(), ...config.getGlobalRequestGuards()],
      pipe: [...config.getGlobalPipes(), ...config.getGlobalRequestPipes()],
      interceptor: [...config.getGlobalInterceptors(), ...config.getGlobalRequestInterceptors()],
    };
    for (const [kind, { length }] of Object.entries(globals))
      if (length > 0) return `there is a global ${kind}`;
    const versioning = config.getVersioning()?.type ?? VersioningType.URI;
    return versioning === VersioningType.URI ? undefined : 'its version depends on a header';
  }

  private objectionTo(controller: object, declared: AnswerRoute): string | undefined {
    for (const [kind, key] of Object.entries(ENHANCERS)) {
      const owners = [controller.constructor, declared.method];
      if (owners.flatMap((owner) => (Reflect.getMetadata(key, owner) as unknown) ?? []).length > 0)
        return `it has ${kind}`;
    }
    const parameters = parametersOf(controller, declared);
    if (parameters.some(({ pipes = [] }) => pipes.length > 0)) return 'it has a pipe';
    if (parameters.some(({ source }) => !source)) return 'it takes more than @Param() and @Query()';
    if (Reflect.get(controller, declared.name) !== declared.method)
      return 'another decorator wraps its method';
    const wrapper = this.discovery.getControllers().find(({ instance }) => instance === controller);
    return wrapper?.isDependencyTreeStatic() ? undefined : 'its controller is request-scoped';
  }
}

/** A testing module gets its adapter only after its providers are made, and Nest 10 does not announce it. */
function onAdapter(host: HttpAdapterHost, callback: (adapter: AbstractHttpAdapter) => void): void {
  if (host.httpAdapter) return callback(host.httpAdapter);
  Object.defineProperty(host, 'httpAdapter', {
    configurable: true,
    set(adapter: AbstractHttpAdapter) {
      Reflect.deleteProperty(host, 'httpAdapter');
      host.httpAdapter = adapter;
      if (adapter) callback(adapter);
    },
  });
}

function parametersOf(controller: object, { name, responseAt }: AnswerRoute) {
  const declared = Reflect.getMetadata(ROUTE_ARGS_METADATA, controller.constructor, name) as Record<
    string,
    Parameter
  >;
  return Object.entries(declared)
    .filter(([, { index }]) => index !== responseAt)
    .map(([key, parameter]) => ({ ...parameter, source: SOURCES[key.split(':')[0] ?? ''] }));
}

function callerOf(controller: object, declared: AnswerRoute): LaneRoute['call'] {
  const parameters = parametersOf(controller, declared);
  return ({ params, query }) => {
    const values: unknown[] = [];
    for (const { index, source, data } of parameters) {
      const all = source === 'params' ? params : query;
      values[index] = data ? all[data] : all;
    }
    return declared.method.apply(controller, values);
  };
}
