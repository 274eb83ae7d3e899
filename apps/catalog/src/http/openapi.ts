import { applyDecorators, type INestApplication } from '@nestjs/common';
import {
  ApiBody,
  ApiQuery,
  type ApiQueryOptions,
  ApiResponse,
  DocumentBuilder,
  SwaggerModule,
} from '@nestjs/swagger';
import { z } from 'zod';
import { PROBLEM_TYPE, problemSchema } from './problem.js';

/** Documents a route's problem answers, by status. */
export const ApiProblems = (descriptions: Record<number, string>) =>
  applyDecorators(
    ...Object.entries(descriptions).map(([status, description]) =>
      ApiResponse({
        status: Number(status),
        description,
        content: { [PROBLEM_TYPE]: { schema: { $ref: '#/components/schemas/Problem' } } },
      }),
    ),
  );

/** Documents a route's query parameters, which are all optional. */
export const ApiQueries = (parameters: readonly ApiQueryOptions[]) =>
  applyDecorators(...parameters.map((parameter) => ApiQuery({ required: false, ...parameter })));

/** Request bodies for a reader to pick from, by their titles. */
export function ApiExamples(bodies?: Record<string, object>) {
  if (!bodies) return applyDecorators();
  const examples = Object.entries(bodies).map(([summary, value]) => [summary, { summary, value }] as const);
  return ApiBody({ schema: {}, examples: Object.fromEntries(examples) });
}

/** Serves the API's description at `/docs` and `/docs-json`. It is built when first asked for. */
export function serveOpenApi(app: INestApplication): void {
  const outline = new DocumentBuilder()
    .setTitle('Preheat catalog')
    .setDescription(
      'Products, shops, categories and reviews, served from a warm cache that follows Postgres.',
    )
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'ADMIN_TOKEN' })
    .build();
  const Problem = z.toJSONSchema(problemSchema, { target: 'openapi-3.0' }) as object;
  const components = { ...outline.components, schemas: { Problem } };

  SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, { ...outline, components }), {
    customSiteTitle: 'Preheat catalog API',
    swaggerOptions: { validatorUrl: null },
  });
}
