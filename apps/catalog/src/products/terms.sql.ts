/**
 * What a product costs and whether it can be bought, as SQL over the aliases of a product and a variant.
 *
 * A sale holds from its start up to its end, and never raises a price. A product's sale covers its variants
 * too. So the price at any instant is the lowest of the regular price and the sale prices that hold.
 */

/** The most that the `stock` columns hold. A larger count or total is cut to it. */
export const MAX_STOCK = 2 ** 31 - 1;

/** Null while no sale holds, which `least` passes over. */
export const salePrice = (row: string, at = 'now()') => `
  CASE WHEN (${row}.sale_starts_at <= ${at}) IS NOT FALSE AND (${at} < ${row}.sale_ends_at) IS NOT FALSE
    THEN ${row}.sale_price END`;

/** A variant without a stock of its own draws on the product's; without either, it never runs out. */
export const variantIsAvailable = (variant: string, product: string) =>
  `(NOT ${product}.sold_out AND NOT ${variant}.sold_out AND coalesce(${variant}.stock, ${product}.stock, 1) > 0)`;

/** For a product that has no variants. */
export const simpleProductIsAvailable = (product: string) =>
  `(NOT ${product}.sold_out AND coalesce(${product}.stock, 1) > 0)`;

/** Matches a product or a variant by SKU, through the index on the SKU's beginning. */
export const hasSku = (row: string, sku: string) =>
  `(left(${row}.sku, 255) COLLATE "C" = left(${sku}, 255) AND ${row}.sku = ${sku})`;
