import { Injectable } from '@nestjs/common';
import { ReadyBody } from 'nestjs-preheat';
import type { EntityManager } from 'typeorm';
import { insertRow, updateRow } from '../database/write-rows.js';
import { type Current, Editor } from '../http/editor.js';
import { ConflictError, InvalidInputError } from '../http/faults.js';
import { readCategories, treeOf, withoutConcealed } from './category-tree.js';
import { CATEGORY_SQL } from './category.cache.js';
import { Category } from './category.entity.js';
import type { CategoryChange, CategoryDetail, CategoryDraft } from './category.schemas.js';

/** UNION, not UNION ALL: it ends even on a cycle that plain SQL has made. */
const IS_WITHIN_SQL = `
  WITH RECURSIVE line(id) AS (
    SELECT $1::bigint UNION SELECT parent_id FROM categories JOIN line USING (id)
  )
  SELECT FROM line WHERE id = $2`;

@Injectable()
export class CategoryEditor extends Editor<CategoryDraft, CategoryChange> {
  protected readonly noun = 'category';
  protected readonly entity = Category;
  protected readonly sql = CATEGORY_SQL;

  protected async insert(manager: EntityManager, draft: CategoryDraft): Promise<string> {
    const id = await insertRow(manager.getRepository(Category), draft);
    if (draft.parentId === id) throw unknownParent();
    return id;
  }

  protected async update(manager: EntityManager, id: string, change: CategoryChange): Promise<void> {
    if (change.parentId) await refuseCycle(manager, id, change.parentId);
    await updateRow(manager.getRepository(Category), id, change);
  }

  protected override async current(manager: EntityManager, id: string): Promise<Current> {
    const current = await super.current(manager, id);
    const category = JSON.parse(current.json) as CategoryDetail;
    if (category.children.length === 0) return current;
    const shown = withoutConcealed(category, treeOf(await readCategories(manager)));
    return { ...current, publicVersion: shown === undefined ? undefined : new ReadyBody(shown) };
  }

  protected explain(constraint: string): Error | undefined {
    return constraint === 'categories_parent_id_fkey' ? unknownParent() : undefined;
  }
}

const unknownParent = () => new InvalidInputError({ field: 'parentId', message: 'names no category' });

async function refuseCycle(manager: EntityManager, id: string, parentId: string): Promise<void> {
  // Moves take turns:  A checks B's line → B checks A's line → both commit  would close a cycle.
  await manager.query(`SELECT pg_advisory_xact_lock(hashtext('categories.parent_id'))`);
  if ((await manager.query<unknown[]>(IS_WITHIN_SQL, [parentId, id])).length > 0) {
    throw new ConflictError(`parentId: category ${parentId} is this category or lies within it.`);
  }
}
