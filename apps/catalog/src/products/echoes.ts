import type { AdminProduct, ProductChange, ProductDetail, VariantInput } from './product.schemas.js';

type Prices = Pick<VariantInput, 'price' | 'compareAtPrice' | 'salePrice'>;

/**
 * Clients read a product, edit one field and send much of it back. This drops the prices that they only repeat.
 * During a sale, a public answer's prices would otherwise be stored as the regular ones, and outlast it.
 */
export function withoutEchoes(
  given: ProductChange,
  shown: ProductDetail,
  stored: AdminProduct,
): ProductChange {
  const shownVariants = new Map(shown.variants.map((variant) => [variant.id, variant]));

  const change = withoutShownPrices(given, shown);
  const { compareAtPrice = stored.compareAtPrice } = change;
  const isRepeated = compareAtPrice === stored.compareAtPrice && !reachesOtherVariants(given, stored);
  return {
    ...change,
    compareAtPrice: isRepeated ? undefined : compareAtPrice,
    salePrice: change.salePrice === stored.salePrice ? undefined : change.salePrice,
    variants: given.variants?.map((variant) =>
      withoutShownPrices(variant, shownVariants.get(variant.id ?? '')),
    ),
  };
}

/** A product shows one variant's compare-at price. The same value is news if all variants go, or it is set for them all. */
function reachesOtherVariants(
  { price, compareAtPrice, variants }: ProductChange,
  stored: AdminProduct,
): boolean {
  if (compareAtPrice === undefined) return false;
  if (variants) return variants.every(({ id }) => id === undefined);
  const allCostTheSame = stored.variants.every((variant) => Number(variant.price) === Number(stored.price));
  return price === undefined && (compareAtPrice === null || allCostTheSame);
}

function withoutShownPrices<Given extends Prices>(given: Given, shown: Prices | undefined): Given {
  const { price, compareAtPrice, ...rest } = given;
  const isEcho =
    price === shown?.price && compareAtPrice === shown?.compareAtPrice && given.salePrice === undefined;
  return isEcho ? (rest as Given) : given;
}
