import { Injectable } from '@nestjs/common';
import { ReadyBody } from 'nestjs-preheat';
import type { EntityManager } from 'typeorm';
import { insertRow, updateRow } from '../database/write-rows.js';
import { type Current, Editor } from '../http/editor.js';
import { ConflictError, InvalidInputError } from '../http/faults.js';
import { ADMIN_PRODUCT_SQL, type AdminProductRow } from './admin-product.sql.js';
import { withoutEchoes } from './echoes.js';
import { referencesOf, wholeProduct } from './product-parts.js';
import { Product } from './product.entity.js';
import type { ProductChange, ProductDraft } from './product.schemas.js';
import { checkSales } from './sale-check.js';
import { lockVariants, writeVariants } from './variant-writes.js';

@Injectable()
export class ProductEditor extends Editor<ProductDraft, ProductChange> {
  protected readonly noun = 'product';
  protected readonly entity = Product;
  protected readonly sql = ADMIN_PRODUCT_SQL;

  /** The admin's JSON of those that exist, in the order of `ids`. */
  async showMany(manager: EntityManager, ids: readonly string[]): Promise<string[]> {
    const rows = await manager.query<AdminProductRow[]>(`${this.sql} ORDER BY array_position($1, p.id)`, [
      ids,
    ]);
    return rows.map(({ json }) => json);
  }

  protected async insert(manager: EntityManager, draft: ProductDraft): Promise<string> {
    const { variants = [], ...fields } = draft;
    if (fields.price === undefined && variants.length === 0) {
      throw new InvalidInputError({ field: 'price', message: 'is required, unless there are variants' });
    }
    // Without a price of its own, it takes its variants' before the commit.
    const id = await insertRow(manager.getRepository(Product), { price: '0', ...fields });
    if (variants.length > 0) await writeVariants(manager, id, draft);
    await checkSales(manager, id, draft);
    return id;
  }

  protected async update(manager: EntityManager, id: string, given: ProductChange): Promise<void> {
    const change = withoutEchoes(given, await this.row(manager, id));
    const { variants: _variants, ...fields } = change;
    await updateRow(manager.getRepository(Product), id, fields);
    await writeVariants(manager, id, change);
    await checkSales(manager, id, change);
  }

  /** Popularity is left out of the version: other systems raise it all day, and would fail every If-Match. */
  protected override async current(manager: EntityManager, id: string): Promise<Current> {
    const { json, product, shop, category, published, unseen } = await this.row(manager, id);
    const bare = new ReadyBody(product);
    const [shopBody, categoryBody] = [shop, category].map((part) => (part ? new ReadyBody(part) : undefined));
    const shown = wholeProduct(bare, referencesOf(bare.bytes).at, shopBody, categoryBody);
    if (unseen === null) return { id, json, version: shown };
    return {
      id,
      json,
      version: new ReadyBody(shown.etag + unseen),
      publicVersion: published ? shown : undefined,
    };
  }

  /** A checkout changes a variant without holding its product's lock. */
  protected override async lockParts(manager: EntityManager, id: string): Promise<void> {
    await lockVariants(manager, id);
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

  private async row(manager: EntityManager, id: string): Promise<AdminProductRow> {
    const [row] = await manager.query<AdminProductRow[]>(this.sql, [[id]]);
    if (!row) throw this.absent(id);
    return row;
  }
}
