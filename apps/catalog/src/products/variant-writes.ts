import { type EntityManager, In, IsNull } from 'typeorm';
import { InvalidInputError } from '../http/faults.js';
import { ProductVariant } from './product-variant.entity.js';
import { Product } from './product.entity.js';
import type { ProductChange, VariantInput } from './product.schemas.js';
import type { SalePlan } from './sale-times.js';
import { MAX_STOCK } from './terms.sql.js';

/** The product takes its variants' lowest price. Its stock is their total if all have one; else by `$2` it is cleared. */
const FOLLOW_SQL = `
  UPDATE products p SET
    price = v.price,
    stock = CASE WHEN v.tracked THEN least(v.total, ${MAX_STOCK}) WHEN NOT $2 THEN p.stock END
  FROM (
    SELECT min(price) AS price, sum(stock) AS total, every(stock IS NOT NULL) AS tracked
    FROM product_variants WHERE product_id = $1 HAVING count(*) > 0
  ) v
  WHERE p.id = $1`;

const PRICES_SQL = `
  SELECT min(price) AS lowest, min(price) < max(price) AS differ, min(price) = $2 AS "isLowest"
  FROM product_variants WHERE product_id = $1`;

interface Prices {
  lowest: string;
  differ: boolean;
  isLowest: boolean | null;
}

const allHaveStock = (variants: readonly Pick<VariantInput, 'stock'>[]) =>
  variants.length > 0 && variants.every(({ stock }) => typeof stock === 'number');

export const lockVariants = (manager: EntityManager, productId: string) =>
  manager.find(ProductVariant, { where: { productId }, lock: { mode: 'pessimistic_write' } });

/**
 * What shoppers pay and can buy is their variant's. So this writes the variants that a change lists, and passes on
 * to them what it says of the product's prices and stock. Where that could mean several things, it is refused.
 */
export async function writeVariants(
  manager: EntityManager,
  productId: string,
  change: ProductChange,
): Promise<void> {
  const { variants: inputs, price, compareAtPrice, salePrice, stock } = change;
  if ([inputs, price, compareAtPrice, salePrice, stock].every((given) => given === undefined)) return;

  const stored = await lockVariants(manager, productId);
  const stockWasTotal = allHaveStock(stored);
  if (inputs) await replace(manager, productId, stored, inputs);
  else if (stock !== undefined && stockWasTotal) await passOnStock(manager, productId, stored, stock);
  if ((inputs ?? stored).length === 0) return;

  await passOnPrices(manager, productId, change);
  await manager.query(FOLLOW_SQL, [productId, stockWasTotal && stock === undefined]);
}

/** Those that one change moves all get the same times. */
export async function moveSales(manager: EntityManager, moved: SalePlan['moved']): Promise<void> {
  const { saleStartsAt, saleEndsAt } = moved[0] ?? {};
  if (saleStartsAt === undefined && saleEndsAt === undefined) return;
  await manager.update(ProductVariant, { id: In(moved.map(({ id }) => id)) }, { saleStartsAt, saleEndsAt });
}

/** One with an id is changed, one without is added, and the rest go. */
async function replace(
  manager: EntityManager,
  productId: string,
  stored: readonly ProductVariant[],
  inputs: readonly VariantInput[],
): Promise<void> {
  const unlisted = new Map(stored.map((variant) => [variant.id, variant]));

  const rows = inputs.flatMap(({ available: _ignored, ...input }, index) => {
    const fault = (field: string, message: string) =>
      new InvalidInputError({ field: `variants.${index}.${field}`, message });

    if (input.id === undefined) {
      if (input.price === undefined) throw fault('price', 'is required');
      return { ...input, productId };
    }
    const kept = unlisted.get(input.id);
    if (!kept) throw fault('id', 'names no variant of this product, or is listed twice');
    unlisted.delete(input.id);
    if (Object.keys(input).length === 1) return [];
    // The stored options stay in Postgres, since JavaScript would round a long number in them.
    const options = () => `(SELECT options FROM product_variants WHERE id = ${kept.id})`;
    return Object.assign(kept, { options }, input);
  });

  if (unlisted.size > 0) await manager.delete(ProductVariant, { id: In([...unlisted.keys()]) });
  if (rows.length > 0) await manager.upsert(ProductVariant, rows, ['id']);
}

async function passOnStock(
  manager: EntityManager,
  productId: string,
  variants: readonly ProductVariant[],
  stock: number | null,
): Promise<void> {
  if (stock === variants.reduce((total, variant) => total + (variant.stock ?? 0), 0)) return;
  if (stock !== 0 && (stock === null || variants.length > 1)) {
    throw new InvalidInputError({
      field: 'stock',
      message: 'is the total of the variants’ stock; change theirs instead',
    });
  }
  await manager.update(ProductVariant, { productId }, { stock });
}

async function passOnPrices(manager: EntityManager, productId: string, change: ProductChange): Promise<void> {
  const { variants: listed, price, compareAtPrice, salePrice } = change;
  const [{ lowest, differ, isLowest }] = await manager.query<[Prices]>(PRICES_SQL, [productId, price]);
  const refuseIfTheyDiffer = (field: string) => {
    if (differ)
      throw new InvalidInputError({ field, message: 'must be set on the variants, whose prices differ' });
  };

  // It stays with the product, from where it covers every variant.
  if (salePrice) refuseIfTheyDiffer('salePrice');

  if (compareAtPrice !== undefined) {
    if (compareAtPrice && !listed) refuseIfTheyDiffer('compareAtPrice');
    // Beside a list of variants, it is for the cheapest of them, unless those have their own.
    const which = listed ? { price: lowest, compareAtPrice: IsNull() } : {};
    await manager.update(ProductVariant, { productId, ...which }, { compareAtPrice });
    await manager.update(Product, { id: productId }, { compareAtPrice: null });
  }

  if (isLowest === false && !listed) {
    refuseIfTheyDiffer('price');
    await manager.update(ProductVariant, { productId }, { price });
  }
}
