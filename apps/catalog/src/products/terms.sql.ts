/**
 * What a product costs and whether it can be bought, as SQL over the aliases of a product and a variant.
 *
 * A sale holds from its start up to its end, and never raises a price. A product's sale covers its variants
 * too. So the price at any instant is the lowest of the regular price and the sale prices that hold.
 */

export const saleHolds = (row: string, at = 'now()') => `(
  ${row}.sale_price IS NOT NULL
  AND (${row}.sale_starts_at <= ${at}) IS NOT FALSE AND (${at} < ${row}.sale_ends_at) IS NOT FALSE)`;

/** Null while no sale holds, which `least` passes over. */
export const salePrice = (row: string, at = 'now()') =>
  `CASE WHEN ${saleHolds(row, at)} THEN ${row}.sale_price END`;

/** `products.price` follows the variants, except for the moment that a product spends in `lagging_prices`. */
export const regularPrice = (product: string) => `coalesce(
  CASE WHEN ${product}.id IN (SELECT product_id FROM lagging_prices)
    THEN (SELECT min(price) FROM product_variants WHERE product_id = ${product}.id) END,
  ${product}.price)`;

/** The `price` of a product's answer. */
export const priceNow = (product: string) => `least(
  ${regularPrice(product)}, ${salePrice(product)},
  (SELECT min(sale_price) FROM product_variants sale WHERE product_id = ${product}.id AND ${saleHolds('sale')}))`;

/** A variant without a stock of its own draws on the product's; without either, it never runs out. */
export const variantIsAvailable = (variant: string, product: string) =>
  `(NOT ${product}.sold_out AND NOT ${variant}.sold_out AND coalesce(${variant}.stock, ${product}.stock, 1) > 0)`;

/** For a product that has no variants. */
export const simpleProductIsAvailable = (product: string) =>
  `(NOT ${product}.sold_out AND coalesce(${product}.stock, 1) > 0)`;

/** The `available` of a product's answer. */
export const isAvailable = (product: string) => `coalesce(
  (SELECT bool_or(${variantIsAvailable('variant', product)}) FROM product_variants variant WHERE product_id = ${product}.id),
  ${simpleProductIsAvailable(product)})`;

/** Matches a product or a variant by SKU, through the index on the SKU's beginning. */
export const hasSku = (row: string, sku: string) =>
  `(left(${row}.sku, 255) COLLATE "C" = left(${sku}, 255) AND ${row}.sku = ${sku})`;
