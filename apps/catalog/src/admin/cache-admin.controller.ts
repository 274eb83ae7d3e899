import { applyDecorators, Controller } from '@nestjs/common';
import { ApiBody, ApiOperation, ApiParam, ApiQuery, ApiResponse, ApiTags } from '@nestjs/swagger';
import { PreheatAdminController } from 'nestjs-preheat';
import { z } from 'zod';
import { AdminOnly } from '../http/admin.guard.js';
import { ApiProblems } from '../http/openapi.js';
import {
  explanationSchema,
  findingsSchema,
  statusSchema,
  switchedOffSchema,
  switchSchema,
} from './cache-admin.schemas.js';

@Controller('admin')
@AdminOnly()
@ApiTags('Operations')
export class CacheAdminController extends PreheatAdminController {}

/** The library knows nothing of OpenAPI, so its routes are described here. */
function document(
  route: keyof PreheatAdminController,
  summary: string,
  ...decorators: MethodDecorator[]
): void {
  const { prototype } = PreheatAdminController;
  const method = Object.getOwnPropertyDescriptor(prototype, route) as PropertyDescriptor;
  for (const decorate of [ApiOperation({ summary }), ...decorators]) decorate(prototype, route, method);
}

const Answers = (standardSchema: z.ZodType, description: string) =>
  ApiResponse({ status: 200, description, standardSchema });

const OfACache = applyDecorators(
  ApiParam({ name: 'cache', example: 'product', description: 'One of the names that /admin/status lists.' }),
  ApiProblems({ 400: 'A key is malformed.', 404: 'No cache has this name.' }),
);

document(
  'status',
  'Show each cache’s readings, the instances and the hottest keys',
  Answers(statusSchema, 'The readings are those of the instance that answers.'),
);

document(
  'doctor',
  'Check the deployment, and say what to fix',
  Answers(findingsSchema, '`findings` has an item for each check.'),
);

document(
  'explain',
  'Explain what this instance and Redis hold for a key, without loading it',
  OfACache,
  ApiQuery({ name: 'key', type: String, example: '1', description: 'A composite key is given as JSON.' }),
  Answers(explanationSchema, 'Where the key is held, since when, and whether that is still valid.'),
);

document(
  'invalidate',
  'Have every instance reload some keys, or all of a cache',
  OfACache,
  ApiBody({
    schema: {
      type: 'object',
      description: 'One of the two fields.',
      properties: {
        keys: { type: 'array', items: {}, minItems: 1, description: 'Ids, or objects for a composite key.' },
        all: { type: 'boolean', enum: [true] },
      },
      example: { keys: ['1', '2'] },
    },
  }),
  ApiResponse({ status: 204, description: 'No instance serves the old entries any more.' }),
);

const Switch = applyDecorators(
  ApiBody({
    schema: {
      ...(z.toJSONSchema(switchSchema, { target: 'openapi-3.0' }) as object),
      example: { enabled: true },
    },
  }),
  Answers(switchedOffSchema, 'What is off now. `*` stands for all caches.'),
);

document('switchCache', 'Switch a cache off, or on again, on every instance', OfACache, Switch);
document('switchAll', 'Switch all caching off, or on again, on every instance', Switch);
