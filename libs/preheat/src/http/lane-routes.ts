import { Injectable, Logger, VersioningType } from '@nestjs/common';
import {
  GUARDS_METADATA,
  HEADERS_METADATA,
  HOST_METADATA,
  INTERCEPTORS_METADATA,
  PIPES_METADATA,
  ROUTE_ARGS_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { ApplicationConfig, DiscoveryService, HttpAdapterHost } from '@nestjs/core';
import { type LaneRouter, laneRouterFor, type Match } from './lane-routers.js';
import type { Responder } from './responder.js';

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

const ENHANCERS = {
  'a guard': GUARDS_METADATA,
  'a pipe': PIPES_METADATA,
  'an interceptor': INTERCEPTORS_METADATA,
  '@Header()': HEADERS_METADATA,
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
  private readonly logger = new Logger('FastLane');
  private readonly judged = new Map<string, boolean>();
  private laneRouter: LaneRouter<LaneRoute> | undefined;

  constructor(
    private readonly host: HttpAdapterHost,
    private readonly config: ApplicationConfig,
    private readonly discovery: DiscoveryService,
  ) {}

  get router(): LaneRouter<LaneRoute> | undefined {
    return (this.laneRouter ??= laneRouterFor(this.host.httpAdapter));
  }

  /** Whether the route that the framework chose for `request` is on the lane. */
  admit(request: object, controller: object, declared: AnswerRoute, responder: Responder): boolean {
    const { router } = this;
    if (!router) return false;
    const pattern = router.patternOf(request);
    let isOnLane = this.judged.get(pattern);
    if (isOnLane === undefined) {
      const objection =
        this.objectionTo(controller, declared) ??
        router.add(request, { declared, responder, call: callerOf(controller, declared) });
      if (objection) this.logger.warn(`${pattern} stays off the fast lane, because ${objection}.`);
      this.judged.set(pattern, (isOnLane = objection === undefined));
    }
    return isOnLane;
  }

  private objectionTo(controller: object, declared: AnswerRoute): string | undefined {
    const { config } = this;
    const globals = {
      guard: [...config.getGlobalGuards(), ...config.getGlobalRequestGuards()],
      pipe: [...config.getGlobalPipes(), ...config.getGlobalRequestPipes()],
      interceptor: [...config.getGlobalInterceptors(), ...config.getGlobalRequestInterceptors()],
    };
    for (const [kind, { length }] of Object.entries(globals))
      if (length > 0) return `there is a global ${kind}`;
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
    if ((config.getVersioning()?.type ?? VersioningType.URI) !== VersioningType.URI)
      return 'its version depends on a header';
    const wrapper = this.discovery.getControllers().find(({ instance }) => instance === controller);
    return wrapper?.isDependencyTreeStatic() ? undefined : 'its controller is request-scoped';
  }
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
