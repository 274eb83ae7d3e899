import type { EntityManager } from 'typeorm';
import type { FieldFault } from '../http/faults.js';
import type { AdminProduct, ProductChange } from '../products/product.schemas.js';

/** What is wrong with the categories that a change gives a product besides its first. No foreign key checks them. */
export async function otherCategoryFaults(
  manager: EntityManager,
  change: ProductChange,
  stored?: AdminProduct,
): Promise<FieldFault[]> {
  const { categoryId = stored?.category?.id ?? null, otherCategoryIds = stored?.otherCategoryIds } = change;
  if (!otherCategoryIds?.length || (change.categoryId === undefined && change.otherCategoryIds === undefined))
    return [];
  if (categoryId === null)
    return [
      { field: 'categoryId', message: 'must name the first category, unless otherCategoryIds is empty' },
    ];

  // The lock keeps them from being deleted before this commits.
  const found = await manager.query<{ id: string }[]>(
    'SELECT id FROM categories WHERE id = ANY($1) FOR KEY SHARE',
    [otherCategoryIds],
  );
  const known = new Set([...found.map(({ id }) => id), ...(stored?.otherCategoryIds ?? [])]);
  return otherCategoryIds.flatMap((id, at) =>
    known.has(id) ? [] : { field: `otherCategoryIds.${at}`, message: 'names no category' },
  );
}
