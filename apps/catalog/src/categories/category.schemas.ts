import { z } from 'zod';
import * as field from '../http/fields.js';

const link = z.object({ id: z.string(), name: z.string() });

export const listedCategorySchema = link.extend({ parentId: z.string().nullable() });

export const categorySchema = listedCategorySchema
  .extend({
    ancestors: z.array(link).describe('From the top level down to its parent.'),
    children: z.array(link),
  })
  .meta({ id: 'Category' });

export const categoryChangeSchema = z
  .strictObject({ name: field.name, parentId: field.id.nullable() })
  .partial()
  .meta({ example: { name: 'Pots & Pans' } });

export const categoryDraftSchema = categoryChangeSchema
  .extend({ id: field.id.optional(), name: field.name })
  .meta({ example: { name: 'Baking' } });

export type CategoryLink = z.infer<typeof link>;
export type ListedCategory = z.infer<typeof listedCategorySchema>;
export type CategoryDetail = z.infer<typeof categorySchema>;
export type CategoryDraft = z.infer<typeof categoryDraftSchema>;
export type CategoryChange = z.infer<typeof categoryChangeSchema>;
