import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { LINKS, PLACE, PLACEMENT } from '../listings/watches.js';
import { Product } from '../products/product.entity.js';
import { type CategoryTree, readCategories, treeOf } from './category-tree.js';
import { Category } from './category.entity.js';

const PLACEMENT_OF_PRODUCT = { entity: Product, columns: PLACE };

/** All categories, by what they hold. Its one key is 0. */
@Cached({
  name: 'category-tree',
  key: 'integer',
  joins: [Category, LINKS, PLACEMENT, PLACEMENT_OF_PRODUCT],
  exact: true,
  ttl: '1h',
  warmup: { blocking: 1 },
  refresh: { onHit: true },
})
export class CategoryTreeCache extends Cache<0, CategoryTree> {
  override async load(_: readonly 0[], { manager, dependsOn }: LoadContext<0>) {
    const rows = await readCategories(manager);
    // A guest may come from any category.
    const awaitsGuests = rows.some(({ listedProductId, hasGuests }) => hasGuests && !listedProductId);
    if (!awaitsGuests) dependsOn(0, PLACEMENT, null);
    dependsOn(0, PLACEMENT_OF_PRODUCT, null);
    // For as long as one listed product stays in a category, its others may come and go.
    for (const { id, listedProductId } of rows) {
      if (listedProductId) dependsOn(0, PLACEMENT_OF_PRODUCT, listedProductId);
      else if (!awaitsGuests) dependsOn(0, PLACEMENT, id);
    }
    return new Map([[0, treeOf(rows)] as const]);
  }

  override hotKeys(): Promise<0[]> {
    return Promise.resolve([0]);
  }
}
