import { Injectable } from '@nestjs/common';
import { ReadyBody } from 'nestjs-preheat';
import type { EntityManager } from 'typeorm';
import { insertRow, updateRow } from '../database/write-rows.js';
import { type Current, Editor } from '../http/editor.js';
import { ConflictError, InvalidInputError } from '../http/faults.js';
import { Product } from './product.entity.js';
import type { ProductChange, ProductDraft } from './product.schemas.js';
import { ANY_PRODUCT_SQL } from './product.sql.js';
import { replaceVariants, repriceVariants } from './variant-writes.js';

type AdminRow = { json: string } & Pick<Product, 'published' | 'popularity'>;

const adminJson = ({ json, ...fields }: AdminRow) =>
  `${json.slice(0, -1)},${JSON.stringify(fields).slice(1)}`;

@Injectable()
export class ProductEditor extends Editor<ProductDraft, ProductChange> {
  protected readonly noun = 'product';
  protected readonly entity = Product;
  protected readonly sql = `
    SELECT json, published, popularity FROM (${ANY_PRODUCT_SQL}) answer JOIN products USING (id)`;

  /** The admin's JSON of those that exist, in the order of `ids`. */
  async showMany(manager: EntityManager, ids: readonly string[]): Promise<string[]> {
    const rows = await manager.query<AdminRow[]>(`${this.sql} ORDER BY array_position($1, id)`, [ids]);
    return rows.map(adminJson);
  }

  protected async insert(
    manager: EntityManager,
    { variants = [], ...fields }: ProductDraft,
  ): Promise<string> {
    if (fields.price === undefined && variants.length === 0) {
      throw new InvalidInputError({ field: 'price', message: 'is required, unless there are variants' });
    }
    // Without a price of its own, it takes its variants' before the commit.
    const id = await insertRow(manager.getRepository(Product), { price: '0', ...fields });
    if (variants.length > 0) await replaceVariants(manager, id, variants, fields);
    return id;
  }

  protected async update(manager: EntityManager, id: string, change: ProductChange): Promise<void> {
    const { variants, ...fields } = change;
    await updateRow(manager.getRepository(Product), id, fields);
    if (variants) {
      await replaceVariants(manager, id, variants, fields);
    } else if (fields.price !== undefined) {
      await repriceVariants(manager, id, fields.price);
    }
  }

  /** Popularity is left out of the version: other systems raise it all day, and would fail every If-Match. */
  protected override async current(manager: EntityManager, id: string): Promise<Current> {
    const [row] = await manager.query<AdminRow[]>(this.sql, [[id]]);
    if (!row) throw this.absent(id);
    const { json } = row;
    return {
      id,
      json: adminJson(row),
      version: new ReadyBody(row.published ? json : `draft ${json}`),
    };
  }

  protected explain(constraint: string): Error | undefined {
    switch (constraint) {
      case 'products_shop_id_fkey':
        return new InvalidInputError({ field: 'shopId', message: 'names no shop' });
      case 'products_category_id_fkey':
        return new InvalidInputError({ field: 'categoryId', message: 'names no category' });
      case 'products_shop_id_handle_key':
        return new ConflictError('handle: another product of this shop has it. Choose another.');
      default:
        return undefined;
    }
  }
}
