import { applyDecorators, Get, Req, Res, UseInterceptors } from '@nestjs/common';
import { ApiOperation, ApiParam, ApiQuery, type ApiQueryOptions, ApiResponse } from '@nestjs/swagger';
import type { ReadyBody } from 'nestjs-preheat';
import type { z } from 'zod';
import { type Delivery, DeliveryOf, type ReadyAnswer } from './answer-writer.js';
import { AnswerInterceptor } from './answer.interceptor.js';
import { ApiProblems } from './openapi.js';

export type Query = Readonly<Record<string, string | string[] | undefined>>;

export interface ReadRequest<Param extends string = never> {
  params: Readonly<Record<Param, string>>;
  query: Query;
}

/** An answer that is ready is returned as it is: the short cut then sends it without a promise. */
export type Read = ReadyAnswer | Promise<ReadyAnswer>;

/** The answer for a file that the service holds in memory, or for one that it does not have. */
export const fixedAnswer = (body: ReadyBody | undefined): Read => ({ source: 'memory', body });

interface ReadRouteOptions extends Delivery {
  summary: string;
  /** The JSON that the route answers with. */
  schema?: z.ZodType;
  query?: ApiQueryOptions[];
}

/**
 * Makes a controller method `(request: ReadRequest) => Read` a cached GET route. The short cut calls the
 * method ahead of the router, so guards, pipes and middleware do not apply: use it for public reads only.
 */
export function ReadRoute(path: string, options: ReadRouteOptions): MethodDecorator {
  const { summary, schema, query = [], absent } = options;
  const params = path.match(/(?<=:)\w+/g) ?? [];
  const route = applyDecorators(
    Get(path),
    DeliveryOf(options),
    UseInterceptors(AnswerInterceptor),
    ApiOperation({ summary }),
    ...params.map((name) => ApiParam({ name, type: String })),
    ...query.map((parameter) => ApiQuery({ required: false, ...parameter })),
    ApiResponse({ status: 200, description: summary, standardSchema: schema }),
    ApiResponse({ status: 304, description: 'The ETag in If-None-Match is current.' }),
    ApiProblems(absent ? { 404: absent } : {}),
    ApiProblems({
      400: 'A parameter is malformed.',
      503: 'The database is out of reach and nothing usable is cached. See Retry-After.',
    }),
  );

  return (target, method, descriptor) => {
    Req()(target, method, 0);
    Res()(target, method, 1); // Tells Nest to leave the sending to the interceptor.
    route(target, method, descriptor);
  };
}
