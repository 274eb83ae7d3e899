import type { AdminProductRow } from './admin-product.sql.js';
import type { AdminProduct, ProductChange, ProductDetail, VariantInput } from './product.schemas.js';

type Prices = Pick<VariantInput, 'price' | 'compareAtPrice' | 'salePrice'>;

/**
 * Clients read a product, edit one field and send much of it back. This drops the prices that they only repeat.
 * During a sale, a public answer's prices would otherwise be stored as the regular ones, and outlast it.
 */
export function withoutEchoes(given: ProductChange, row: AdminProductRow): ProductChange {
  const shown = JSON.parse(row.product) as Pick<ProductDetail, 'price' | 'compareAtPrice' | 'variants'>;
  const stored = JSON.parse(row.json) as AdminProduct;
  const shownVariants = new Map(shown.variants.map((variant) => [variant.id, variant]));

  const change = withoutShownPrices(given, shown);
  const { compareAtPrice = stored.compareAtPrice } = change;
  // The stored one may be a variant's, so it must be written again if they all go.
  const outlivesVariants = given.compareAtPrice !== undefined && given.variants?.every(({ id }) => !id);
  return {
    ...change,
    compareAtPrice:
      compareAtPrice === stored.compareAtPrice && !outlivesVariants ? undefined : compareAtPrice,
    salePrice: change.salePrice === stored.salePrice ? undefined : change.salePrice,
    variants: given.variants?.map((variant) =>
      withoutShownPrices(variant, shownVariants.get(variant.id ?? '')),
    ),
  };
}

function withoutShownPrices<Given extends Prices>(given: Given, shown: Prices | undefined): Given {
  const { price, compareAtPrice, ...rest } = given;
  const isEcho =
    price === shown?.price && compareAtPrice === shown?.compareAtPrice && given.salePrice === undefined;
  return isEcho ? (rest as Given) : given;
}
