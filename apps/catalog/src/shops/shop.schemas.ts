import { z } from 'zod';
import * as field from '../http/fields.js';

const level = z.int().min(0).max(32_767).nullable();

export const shopSchema = z
  .object({ id: z.string(), name: z.string(), level, goodCommentRate: z.number().min(0).max(1).nullable() })
  .meta({ id: 'Shop' });

export const shopChangeSchema = z
  .strictObject({ name: field.name, level, goodCommentRate: field.rate.nullable() })
  .partial()
  .meta({ example: { goodCommentRate: 0.98 } });

export const shopDraftSchema = shopChangeSchema
  .extend({ id: field.id.optional(), name: field.name })
  .meta({ example: { name: 'Copper Lane', level: 3 } });

export type ShopDetail = z.infer<typeof shopSchema>;
export type ShopDraft = z.infer<typeof shopDraftSchema>;
export type ShopChange = z.infer<typeof shopChangeSchema>;
