import type { EntityManager } from 'typeorm';
import { InvalidInputError } from '../http/faults.js';
import type { ProductChange, VariantInput } from './product.schemas.js';

const SALES_SQL = `
  SELECT id AS "variantId", sale_ends_at <= sale_starts_at AS "endsFirst",
    sale_price >= price AND (sale_ends_at > now()) IS NOT FALSE AS "isNoLower"
  FROM (
    SELECT NULL::bigint AS id, price, sale_price, sale_starts_at, sale_ends_at FROM products WHERE id = $1
    UNION ALL
    SELECT id, price, sale_price, sale_starts_at, sale_ends_at FROM product_variants WHERE product_id = $1
  ) sales
  ORDER BY id NULLS FIRST`;

interface SaleRow {
  variantId: string | null;
  endsFirst: boolean | null;
  isNoLower: boolean | null;
}

const setsSale = ({ salePrice, saleStartsAt, saleEndsAt }: Partial<VariantInput | ProductChange>) =>
  Boolean(salePrice ?? saleStartsAt ?? saleEndsAt);

/** Refuses a sale that has just been written and could never hold. Its other fields may have been stored before. */
export async function checkSales(
  manager: EntityManager,
  productId: string,
  change: ProductChange,
): Promise<void> {
  const { variants = [] } = change;
  if (![change, ...variants].some(setsSale)) return;

  const places = new Map(variants.map(({ id }, index) => [id, index]));
  // Those that were added have their ids in the order of the list.
  const added = variants.flatMap(({ id }, index) => (id === undefined ? index : []));

  for (const { variantId, endsFirst, isNoLower } of await manager.query<SaleRow[]>(SALES_SQL, [productId])) {
    const index = variantId === null ? undefined : (places.get(variantId) ?? added.shift());
    const given = variantId === null ? change : variants[index ?? -1];
    if (!given || !setsSale(given)) continue;

    const prefix = index === undefined ? '' : `variants.${index}.`;
    if (endsFirst)
      throw new InvalidInputError({ field: `${prefix}saleEndsAt`, message: 'must be after saleStartsAt' });
    if (isNoLower)
      throw new InvalidInputError({ field: `${prefix}salePrice`, message: 'must be below the price' });
  }
}
