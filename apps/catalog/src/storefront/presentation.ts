import type { ListQuery } from '../listings/list-query.js';
import { isGroup, isReduced, offersOf } from '../listings/offers.js';
import { isPictureAddress } from '../products/pictures.js';
import type { ProductDetail } from '../products/product.schemas.js';
import { safeDescription } from './safe-content.js';
import { specificationOf } from './specification.js';
import { NO_PICTURE, pickerOf, variantPictures } from './variants.js';

/** What the templates show, worked out from cached values. Rows written by plain SQL can hold anything. */

type Terms = Pick<ProductDetail, 'price' | 'compareAtPrice' | 'stock' | 'available'>;

const LOW_STOCK = 10;
const DIGITS = { maximumFractionDigits: 8 };
const PLAIN_AMOUNT = new Intl.NumberFormat('en', { ...DIGITS, minimumFractionDigits: 2 });
const currencyFormats = new Map<string, Intl.NumberFormat>();

/** Intl takes the amount as a string, so it is never rounded through a double. */
export function money(amount: string, currency: string | null): string {
  const exact = amount as Intl.StringNumericLiteral;
  if (!currency || !/^[A-Z]{3}$/.test(currency))
    return `${PLAIN_AMOUNT.format(exact)} ${currency ?? ''}`.trim();

  const format =
    currencyFormats.get(currency) ?? new Intl.NumberFormat('en', { ...DIGITS, style: 'currency', currency });
  currencyFormats.set(currency, format);
  return format.format(exact);
}

function stockText(available: boolean, stock: number | null): string {
  if (!available) return 'Sold out';
  return stock !== null && stock > 0 && stock <= LOW_STOCK ? `Only ${stock} left` : 'In stock';
}

function offerView(terms: Terms, currency: string | null) {
  const { price, compareAtPrice, stock, available } = terms;
  return {
    price: money(price, currency),
    was: isReduced(terms) ? money(String(compareAtPrice), currency) : '',
    stock: stockText(available, stock),
    available,
  };
}

function picturesOf({ pictures, variants }: ProductDetail): string[] {
  const safe = [...pictures, ...variants.map(({ picture }) => picture)].filter(isPictureAddress);
  return safe.length > 0 ? [...new Set(safe)] : [NO_PICTURE];
}

/** A card shows the offers that pass its list's filters. Where those leave some out, it leads to the cheapest that passes. */
export function cardView(
  product: ProductDetail,
  members: readonly ProductDetail[] = [],
  query: ListQuery = {},
) {
  const offers = offersOf(product, members, query);
  const [cheapest] = offers;
  const isNarrowed = offers.length < product.variants.length;
  const variant = isNarrowed ? product.variants.findIndex(({ id }) => id === cheapest?.variantId) : -1;
  const available = offers.some((offer) => offer.available);
  const { price, was } = cheapest
    ? offerView({ ...cheapest, stock: null }, cheapest.currency)
    : { price: '', was: '' };
  const isFrom = isGroup(product) || Number(offers.at(-1)?.price) > Number(cheapest?.price);
  return {
    id: product.id,
    url: `/p/${product.id}${variant < 0 ? '' : `?variant=${cheapest?.variantId}`}`,
    name: product.name,
    shop: product.shop.name,
    picture: variant < 0 ? picturesOf(product)[0] : variantPictures(product)[variant],
    price: price && isFrom ? `From ${price}` : price,
    was,
    stock: stockText(available, isGroup(product) ? null : product.stock),
    available,
    isOnSale: offers.some(isReduced),
  };
}

export function productView(product: ProductDetail, members: readonly ProductDetail[] = []) {
  const { choices, picks } = pickerOf(product);
  const pictures = variantPictures(product);
  const variants = product.variants.map((variant, at) => ({
    ...offerView(variant, product.currency),
    ...picks[at],
    id: variant.id,
    sku: variant.sku ?? '',
    picture: pictures[at],
  }));

  return {
    ...cardView(product, members),
    ...(variants.length === 1 && { stock: variants[0]?.stock }),
    seller: product.shop,
    service: product.service,
    pictures: picturesOf(product),
    description: safeDescription(product.description ?? ''),
    tags: product.tags.filter(Boolean),
    facts: specificationOf(product),
    members: members.map((member) => cardView(member)),
    variants,
    choices,
  };
}
