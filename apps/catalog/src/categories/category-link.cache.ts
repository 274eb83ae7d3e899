import { Cached } from 'nestjs-preheat';
import { RECORD_OPTIONS, RecordCache, recordsSql } from '../database/record-cache.js';
import { Category } from './category.entity.js';
import type { CategoryLink } from './category.schemas.js';

export const CATEGORY_LINK_FIELDS = 'c.id::text, c.name';
const CATEGORY_LINK_SQL = recordsSql('categories', 'c', CATEGORY_LINK_FIELDS);

/** A category as a product's answer names it. */
@Cached({ name: 'category-link', watch: Category, shape: CATEGORY_LINK_SQL, ...RECORD_OPTIONS })
export class CategoryLinkCache extends RecordCache<CategoryLink> {
  protected readonly sql = CATEGORY_LINK_SQL;
}
