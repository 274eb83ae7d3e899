import { Injectable } from '@nestjs/common';
import { type Answer, Composer, type ReadyAnswer, ReadyBody } from 'nestjs-preheat';
import type { Paging } from '../http/paging.js';
import type { Read } from '../http/read-route.js';
import { CategoryTreeCache } from './category-tree.cache.js';
import { type CategoryTree, withoutConcealed } from './category-tree.js';
import { CategoryCache } from './category.cache.js';
import type { CategoryDetail } from './category.schemas.js';

/** Categories as the public sees them: one that holds only drafts is as absent as they are. */
@Injectable()
export class Categories {
  constructor(
    private readonly categories: CategoryCache,
    private readonly tree: CategoryTreeCache,
    private readonly composer: Composer,
  ) {}

  async page({ page, limit }: Paging): Promise<Answer<never>> {
    const tree = await this.tree.read(0);
    return this.composer.compose(`categories ${page} ${limit}`, [tree], () => {
      const { shown } = tree.value as CategoryTree;
      const items = shown.slice((page - 1) * limit, page * limit);
      return new ReadyBody(JSON.stringify({ items, page, limit, total: shown.length }));
    });
  }

  read(id: string): Read {
    const key = `category ${id}`;
    return this.composer.recall(key) ?? this.compose(key, id);
  }

  private async compose(key: string, id: string): Promise<ReadyAnswer> {
    const category = await this.categories.read(id);
    const { body } = category;
    if (!body) return category;
    const tree = await this.tree.read(0);
    const known = tree.value as CategoryTree;
    if (known.concealedIds.includes(id)) return { source: tree.source, body: undefined };
    return this.composer.compose(key, [category, tree], () => {
      return new ReadyBody(withoutConcealed(category.value as CategoryDetail, known) ?? body.bytes);
    });
  }
}
