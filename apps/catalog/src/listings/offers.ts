import { z } from 'zod';
import { canonicalId } from '../http/ids.js';
import { type ProductDetail, productSchema } from '../products/product.schemas.js';
import type { ListQuery } from './list-query.js';

/** What a list's filters and order go by. `product_listings` holds the same, as SQL works it out. */
const listedOfferSchema = z.object({
  productId: z.string().describe('The product itself, or the member of a group.'),
  variantId: z.string().nullable(),
  price: z.string(),
  compareAtPrice: z.string().nullable(),
  currency: z.string().nullable(),
  available: z.boolean(),
});

export const listedProductSchema = productSchema.extend({
  offer: listedOfferSchema
    .optional()
    .describe(
      'The variant or member that the filters and the order went by, unless it has the product’s own price.',
    ),
});

type ListedOffer = z.infer<typeof listedOfferSchema>;

export const isGroup = ({ memberIds }: ProductDetail) => Boolean(memberIds?.length);

/** Plain SQL can leave a null or a zero among them. */
export const memberIdsOf = ({ memberIds }: ProductDetail) =>
  (memberIds ?? []).flatMap((id) => canonicalId(String(id)) ?? []);

export const isReduced = ({ price, compareAtPrice }: Pick<ListedOffer, 'price' | 'compareAtPrice'>) =>
  Number(compareAtPrice ?? price) > Number(price);

/** A product's own compare-at price is for its cheapest variants, unless one of them shows another. */
function ownOffers(product: ProductDetail): ListedOffer[] {
  const { id: productId, currency, variants } = product;
  const lowest = Math.min(...variants.map(({ price }) => Number(price)));
  const inherits = !variants.some(
    ({ price, compareAtPrice }) => Number(price) === lowest && compareAtPrice !== null,
  );
  return (variants.length > 0 ? variants : [{ ...product, id: null }]).map(
    ({ id, price, compareAtPrice, available }) => ({
      productId,
      variantId: id,
      price,
      compareAtPrice: inherits && Number(price) === lowest ? product.compareAtPrice : compareAtPrice,
      currency,
      available,
    }),
  );
}

/**
 * What can be bought as a product and passes a list's filters, the cheapest first: its variants, itself if it has
 * none, or for a group those of its `members`. Of equal prices, one that is available comes first.
 */
export function offersOf(product: ProductDetail, members: readonly ProductDetail[], query: ListQuery = {}) {
  const { minPrice = -Infinity, maxPrice = Infinity, inStock, onSale } = query;
  const passes = (offer: ListedOffer) =>
    Number(offer.price) >= Number(minPrice) &&
    Number(offer.price) <= Number(maxPrice) &&
    (!inStock || offer.available) &&
    (!onSale || isReduced(offer));
  return (isGroup(product) ? members.filter((member) => !isGroup(member)) : [product])
    .flatMap(ownOffers)
    .filter(passes)
    .sort(
      (one, other) =>
        Number(one.price) - Number(other.price) || Number(other.available) - Number(one.available),
    );
}
