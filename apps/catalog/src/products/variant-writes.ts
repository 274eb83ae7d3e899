import { type EntityManager, In } from 'typeorm';
import { InvalidInputError } from '../http/faults.js';
import { ProductVariant } from './product-variant.entity.js';
import type { ProductChange, VariantInput } from './product.schemas.js';

/** The product takes its cheapest variant's price; by `$2` also its compare-at price, and by `$3` the total stock. */
const FOLLOW_SQL = `
  UPDATE products p SET
    price = cheapest.price,
    compare_at_price = CASE WHEN $2 THEN cheapest.compare_at_price ELSE p.compare_at_price END,
    stock = CASE WHEN NOT $3 THEN p.stock WHEN cheapest.tracked THEN least(cheapest.total, 2147483647) END
  FROM (
    SELECT price, compare_at_price, sum(stock) OVER () AS total, every(stock IS NOT NULL) OVER () AS tracked
    FROM product_variants WHERE product_id = $1 ORDER BY price, id LIMIT 1
  ) cheapest
  WHERE p.id = $1`;

const allHaveStock = (variants: readonly Pick<VariantInput, 'stock'>[]) =>
  variants.length > 0 && variants.every(({ stock }) => typeof stock === 'number');

/** Makes `inputs` the product's variants: one with an id is changed, one without is added, the rest go. */
export async function replaceVariants(
  manager: EntityManager,
  productId: string,
  inputs: readonly VariantInput[],
  given: ProductChange,
): Promise<void> {
  const stored = await manager.find(ProductVariant, {
    where: { productId },
    lock: { mode: 'pessimistic_write' },
  });
  const stockWasTotal = allHaveStock(stored);
  const unlisted = new Map(stored.map((variant) => [variant.id, variant]));

  const rows = inputs.map(({ available: _ignored, ...input }, index) => {
    const fault = (field: string, message: string) =>
      new InvalidInputError({ field: `variants.${index}.${field}`, message });

    if (input.id === undefined) {
      if (input.price === undefined) throw fault('price', 'is required');
      return { ...input, productId };
    }
    const kept = unlisted.get(input.id);
    if (!kept) throw fault('id', 'names no variant of this product, or is listed twice');
    unlisted.delete(input.id);
    return Object.assign(kept, input);
  });

  if (unlisted.size > 0) await manager.delete(ProductVariant, { id: In([...unlisted.keys()]) });
  if (rows.length > 0) await manager.upsert(ProductVariant, rows, ['id']);

  // A stock that is not the variants' total is one that they share, and stays.
  const takesStock = given.stock === undefined && (stockWasTotal || allHaveStock(rows));
  await manager.query(FOLLOW_SQL, [productId, given.compareAtPrice === undefined, takesStock]);
}

/** A new price for the product is its variants' too, if they all cost the same. Otherwise it is ambiguous. */
export async function repriceVariants(
  manager: EntityManager,
  productId: string,
  price: string,
): Promise<void> {
  const [{ differ, isLowest }] = await manager.query<[{ differ: boolean | null; isLowest: boolean | null }]>(
    `SELECT min(price) < max(price) AS differ, min(price) = $2 AS "isLowest"
     FROM product_variants WHERE product_id = $1`,
    [productId, price],
  );
  if (isLowest !== false) return;
  if (differ) {
    throw new InvalidInputError({
      field: 'price',
      message: 'is the lowest of the variants’ prices, which differ; change those instead',
    });
  }
  await manager.update(ProductVariant, { productId }, { price });
}
