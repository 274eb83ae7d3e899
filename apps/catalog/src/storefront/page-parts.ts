import { Injectable } from '@nestjs/common';
import type { Answer } from 'nestjs-preheat';
import { CategoryCache } from '../categories/category.cache.js';
import type { CategoryDetail } from '../categories/category.schemas.js';
import { canonicalId } from '../http/ids.js';
import { Products } from '../products/products.js';
import type { ProductDetail } from '../products/product.schemas.js';

/** Also ends the climb if plain SQL has made a cycle. */
const MAX_TRAIL = 8;

export const valuesOf = <Value>(answers: readonly Answer<Value>[]) =>
  answers.flatMap(({ value }) => value ?? []);

/** What both kinds of page read besides their subject. */
@Injectable()
export class PageParts {
  constructor(
    private readonly products: Products,
    private readonly categories: CategoryCache,
  ) {}

  /** The category's ancestors from the top down, then the category. */
  async trailTo(categoryId: string | undefined): Promise<Answer<CategoryDetail>[]> {
    const trail: Answer<CategoryDetail>[] = [];
    for (let id = categoryId; id && trail.length < MAX_TRAIL; id = trail[0]?.value?.parentId ?? undefined) {
      trail.unshift(await this.categories.read(id));
    }
    return trail;
  }

  membersOf({ memberIds }: ProductDetail): Promise<Answer<ProductDetail>[]> {
    return this.products.readMany((memberIds ?? []).flatMap((id) => canonicalId(String(id)) ?? []));
  }
}
