import { SALE_LIMITS, type SaleJob } from 'nestjs-preheat';
import { z } from 'zod';
import { id } from '../http/fields.js';

const CHOICES = ['productIds', 'categoryId', 'shopId', 'top'] as const;

const upTo = (maximum: number) => z.number('must be a number').meta({ type: 'integer', minimum: 1, maximum });
const time = z.string('must be text').meta({ format: 'date-time' });

/** The shape alone. The library checks the values, and a million ids without stalling reads. */
export const warmupRequestSchema = z
  .strictObject({
    productIds: z
      .any()
      .refine((ids) => Array.isArray(ids) && ids.length > 0, 'must be a list of one id or more')
      .meta({ type: 'array', items: { type: 'string' }, maxItems: SALE_LIMITS.keys, examples: [['1', '2']] })
      .describe('Most important first.'),
    categoryId: id.describe('Its published products, and those of the categories under it.'),
    shopId: id.describe('Its published products.'),
    top: upTo(SALE_LIMITS.keys).describe('This many of the products that rank highest now.'),
    ratePerSecond: upTo(SALE_LIMITS.ratePerSecond).describe('Default 5,000.'),
    startAt: time.describe('With a UTC offset. Default: now.'),
    keepUntil: time.describe('With a UTC offset. Default: 12 hours after the start.'),
  })
  .partial()
  .refine(
    (request) => CHOICES.filter((choice) => request[choice] !== undefined).length === 1,
    `must have exactly one of ${CHOICES.join(', ')}`,
  )
  .meta({ example: { productIds: ['1', '2'], ratePerSecond: 1_000 } });

export type WarmupRequest = z.output<typeof warmupRequestSchema>;

export const warmupSchema: z.ZodType<SaleJob> = z.object({
  id: z.string(),
  cache: z.string(),
  label: z.string().nullable(),
  state: z.enum(['scheduled', 'running', 'done', 'failed', 'cancelled']),
  total: z.int().describe('Distinct ids. Once the job is done or failed, the next three add up to it.'),
  warmed: z.int(),
  missing: z.int().describe('Absent or unpublished.'),
  failed: z.int(),
  ratePerSecond: z.int(),
  startAt: time,
  keepUntil: time,
  error: z.string().nullable(),
  instances: z
    .array(z.object({ instance: z.string(), held: z.int(), state: z.enum(['loading', 'complete', 'full']) }))
    .describe('How many of the products each instance has in memory.'),
});

export const choicesQuerySchema = z.strictObject({
  by: z.enum(['categoryId', 'shopId']),
  q: z
    .string()
    .regex(/^[^\0]*$/, 'must not contain NUL')
    .max(200)
    .default('')
    .describe('A part of the name, or the id.'),
});
export type ChoicesQuery = z.output<typeof choicesQuerySchema>;

export const choiceSchema = z.object({ id: z.string(), name: z.string() });
