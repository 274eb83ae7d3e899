import { applyDecorators, Get, UseFilters } from '@nestjs/common';
import { ApiOperation, type ApiQueryOptions, ApiResponse } from '@nestjs/swagger';
import { type ReadyAnswer, ReadyBody, SendAnswer } from 'nestjs-preheat';
import type { z } from 'zod';
import { ApiProblems, ApiQueries } from './openapi.js';
import { type PageStyle, ProblemFilter } from './problem.filter.js';
import { Problem, PROBLEM_TYPE } from './problem.js';

export type QueryString = Readonly<Record<string, string | string[] | undefined>>;

/** An answer that is ready can be returned as it is, which saves a promise. */
export type Read = ReadyAnswer | Promise<ReadyAnswer>;

/** The answer for a file that the service holds in memory, or for one that it does not have. */
export const fixedAnswer = (body: ReadyBody | undefined): Read => ({ source: 'memory', body });

/** How a route's answers go out. */
export interface Delivery extends PageStyle {
  /** The detail of the 404 for an absent answer. */
  absent?: string;
  /** What shared caches may do. `edge`, the default, is `revalidate` until an edge lifetime is set. */
  sharing?: 'edge' | 'revalidate' | 'never';
}

interface ReadRouteOptions extends Delivery {
  summary: string;
  /** The JSON that the route answers with. */
  schema?: z.ZodType;
  query?: ApiQueryOptions[];
}

/** A public, cached GET route on the fast lane, with its description for OpenAPI. */
export function ReadRoute(path: string, options: ReadRouteOptions): MethodDecorator {
  const { summary, schema, query = [], absent, sharing = 'edge', headers, problemPage } = options;
  const detail = absent ?? 'Not found.';
  return applyDecorators(
    Get(path),
    SendAnswer({
      lane: true,
      headers,
      noStore: sharing === 'never',
      edgeTtl: sharing === 'edge' ? undefined : false,
      // A page's 404 is HTML or JSON by the Accept header, so it is left to the filter.
      absent: problemPage ? detail : new ReadyBody(new Problem(404, detail).bytes, PROBLEM_TYPE),
    }),
    UseFilters(new ProblemFilter(options)),
    ApiOperation({ summary }),
    ApiQueries(query),
    ApiResponse({ status: 200, description: summary, standardSchema: schema }),
    ApiResponse({ status: 304, description: 'The ETag in If-None-Match is current.' }),
    ApiProblems(absent ? { 404: absent } : {}),
    ApiProblems({
      400: 'A parameter is malformed.',
      503: 'The database is out of reach and nothing usable is cached. See Retry-After.',
    }),
  );
}
