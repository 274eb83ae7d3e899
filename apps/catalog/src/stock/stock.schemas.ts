import { z } from 'zod';
import * as field from '../http/fields.js';

const MAX_CHANGES = 1_000;

const change = z
  .strictObject({
    productId: field.id.optional(),
    variantId: field.id.optional(),
    sku: field.text(255).min(1).optional(),
    by: z
      .int32('must be a whole number, such as -1')
      .describe('Negative for a sale, positive for a delivery.'),
  })
  .refine(
    ({ productId, variantId, sku }) => [productId, variantId, sku].filter(Boolean).length === 1,
    'must have exactly one of productId, variantId and sku',
  );

export const stockRequestSchema = z
  .strictObject({ changes: z.array(change).min(1, 'must not be empty').max(MAX_CHANGES) })
  .meta({ example: { changes: [{ variantId: '1', by: -1 }] } });

const count = z.object({
  productId: z.string(),
  variantId: z.string().nullable(),
  sku: z.string().nullable(),
  stock: z.int32().nullable().describe('After the whole request. Null when not tracked.'),
});

export const stockAnswerSchema = z.object({
  items: z.array(count).describe('One for each change, in order.'),
});

export type StockChange = z.infer<typeof change>;
export type StockRequest = z.infer<typeof stockRequestSchema>;
export type StockCount = z.infer<typeof count>;
export type StockAnswer = z.infer<typeof stockAnswerSchema>;
