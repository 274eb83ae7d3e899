import { Injectable } from '@nestjs/common';
import { ReadyBody } from 'nestjs-preheat';
import type { EntityManager } from 'typeorm';
import { insertRow, updateRow } from '../database/write-rows.js';
import { type Current, Editor } from '../http/editor.js';
import { ConflictError, InvalidInputError, NoSuchRecordError } from '../http/faults.js';
import { ADMIN_PRODUCT_SQL, type AdminProductRow } from './admin-product.sql.js';
import { withoutEchoes } from './echoes.js';
import { withOptions } from './options.js';
import { checkProduct } from './product-checks.js';
import { referencesOf, wholeProduct } from './product-parts.js';
import { Product } from './product.entity.js';
import {
  type AdminProduct,
  MAX_VARIANTS,
  type ProductChange,
  type ProductDetail,
  type ProductDraft,
  type VariantInput,
} from './product.schemas.js';
import { checkSalePrices } from './sale-check.js';
import { planSales } from './sale-times.js';
import { lockVariants, moveSales, writeVariants } from './variant-writes.js';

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

  /** Changes the variant that has the given id, or adds one. */
  saveVariant(id: string, variant: VariantInput, ifMatch?: string): Promise<Current> {
    return this.edit(id, ifMatch, async (manager) => {
      const variants = [variant, ...(await this.otherVariants(manager, id, variant.id))];
      await this.update(manager, id, { variants }).catch(blameTheBody);
    });
  }

  removeVariant(id: string, variantId: string, ifMatch?: string): Promise<Current> {
    return this.edit(id, ifMatch, async (manager) =>
      this.update(manager, id, { variants: await this.otherVariants(manager, id, variantId) }),
    );
  }

  protected async insert(manager: EntityManager, draft: ProductDraft): Promise<string> {
    if (draft.price === undefined && !draft.variants?.length) {
      throw new InvalidInputError({ field: 'price', message: 'is required, unless there are variants' });
    }
    await checkProduct(manager, draft);
    const { change } = planSales(withOptions(draft), undefined, await now(manager));
    const { variants = [], ...fields } = change;
    // Without a price of its own, it takes its variants' before the commit.
    const id = await insertRow(manager.getRepository(Product), { price: '0', ...fields });
    if (variants.length > 0) await writeVariants(manager, id, change);
    await checkSalePrices(manager, id, change);
    return id;
  }

  protected async update(manager: EntityManager, id: string, given: ProductChange): Promise<void> {
    const row = await this.row<AdminProductRow>(manager, id);
    const stored = JSON.parse(row.json) as AdminProduct;
    await checkProduct(manager, given, stored);
    const { change: planned, moved } = planSales(withOptions(given, stored), stored, await now(manager));
    const change = withoutEchoes(planned, JSON.parse(row.product) as ProductDetail, stored);
    const { variants: _variants, ...fields } = change;
    await updateRow(manager.getRepository(Product), id, fields);
    await moveSales(manager, moved);
    await writeVariants(manager, id, change);
    await checkSalePrices(manager, id, change);
  }

  /** Popularity is left out of the version: other systems raise it all day, and would fail every If-Match. */
  protected override async current(manager: EntityManager, id: string): Promise<Current> {
    const { json, product, shop, category, published, unseen } = await this.row<AdminProductRow>(manager, id);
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

  /** As a list that keeps them as they are. */
  private async otherVariants(
    manager: EntityManager,
    productId: string,
    variantId?: string,
  ): Promise<VariantInput[]> {
    const ids = (await lockVariants(manager, productId)).map(({ id }) => id);
    if (variantId !== undefined && !ids.includes(variantId))
      throw new NoSuchRecordError(`Product ${productId} has no variant with the id ${variantId}.`);
    if (variantId === undefined && ids.length >= MAX_VARIANTS)
      throw new ConflictError(`A product has at most ${MAX_VARIANTS} variants.`);
    return ids.flatMap((id) => (id === variantId ? [] : { id }));
  }
}

/** Postgres's clock decides when a sale holds. */
async function now(manager: EntityManager): Promise<number> {
  const [row] = await manager.query<[{ now: Date }]>('SELECT now()');
  return row.now.getTime();
}

/** The request's body was the variant itself, and not a list that begins with it. */
function blameTheBody(error: unknown): never {
  if (!(error instanceof InvalidInputError)) throw error;
  throw new InvalidInputError(
    ...error.faults.map(({ field, message }) => ({ field: field.replace(/^variants\.0\./, ''), message })),
  );
}
