import type { EntityManager } from 'typeorm';
import { InvalidInputError } from '../http/faults.js';
import type { ProductChange, VariantInput } from './product.schemas.js';

const SALES_SQL = `
  SELECT id AS "variantId", sale_price >= price AND (sale_ends_at > now()) IS NOT FALSE AS "isNoLower"
  FROM (
    SELECT NULL::bigint AS id, price, sale_price, sale_ends_at FROM products WHERE id = $1
    UNION ALL
    SELECT id, price, sale_price, sale_ends_at FROM product_variants WHERE product_id = $1
  ) sales
  ORDER BY id NULLS FIRST`;

interface SaleRow {
  variantId: string | null;
  isNoLower: boolean | null;
}

const setsSale = ({ salePrice, saleStartsAt, saleEndsAt }: VariantInput | ProductChange) =>
  Boolean(salePrice ?? saleStartsAt ?? saleEndsAt);

/** Refuses a sale that lowers no price. It runs after the write, which may have changed the regular prices too. */
export async function checkSalePrices(
  manager: EntityManager,
  productId: string,
  change: ProductChange,
): Promise<void> {
  const { variants = [] } = change;
  if (![change, ...variants].some(setsSale)) return;

  const places = new Map(variants.map(({ id }, index) => [id, index]));
  // Those that were added have their ids in the order of the list.
  const added = variants.flatMap(({ id }, index) => (id === undefined ? index : []));

  for (const { variantId, isNoLower } of await manager.query<SaleRow[]>(SALES_SQL, [productId])) {
    const index = variantId === null ? undefined : (places.get(variantId) ?? added.shift());
    const given = variantId === null ? change : variants[index ?? -1];
    if (!isNoLower || !given || !setsSale(given)) continue;
    const field = index === undefined ? 'salePrice' : `variants.${index}.salePrice`;
    throw new InvalidInputError({ field, message: 'must be below the price' });
  }
}
