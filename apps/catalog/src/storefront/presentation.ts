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

const isReduced = ({ price, compareAtPrice }: Terms) => Number(compareAtPrice ?? price) > Number(price);

function offerView(terms: Terms, currency: string | null) {
  const { price, compareAtPrice, stock, available } = terms;
  const inStock = stock !== null && stock > 0 && stock <= LOW_STOCK ? `Only ${stock} left` : 'In stock';
  return {
    price: money(price, currency),
    was: isReduced(terms) ? money(String(compareAtPrice), currency) : '',
    stock: available ? inStock : 'Sold out',
    available,
  };
}

/** A group is not sold itself. What it shows comes from its members, as they are now. */
function groupOfferView(members: readonly ProductDetail[]) {
  const [cheapest] = members.toSorted((one, other) => Number(one.price) - Number(other.price));
  const available = members.some((member) => member.available);
  return {
    price: cheapest ? `From ${money(cheapest.price, cheapest.currency)}` : '',
    was: '',
    stock: available ? 'In stock' : 'Sold out',
    available,
  };
}

function picturesOf({ pictures, variants }: ProductDetail): string[] {
  const safe = [...pictures, ...variants.map(({ picture }) => picture)].filter(isPictureAddress);
  return safe.length > 0 ? [...new Set(safe)] : [NO_PICTURE];
}

export function cardView(product: ProductDetail, members: readonly ProductDetail[] = []) {
  const offer = offerView(product, product.currency);
  if (product.variants.some(({ price }) => Number(price) > Number(product.price)))
    offer.price = `From ${offer.price}`;
  return {
    ...(product.memberIds?.length ? groupOfferView(members) : offer),
    id: product.id,
    name: product.name,
    shop: product.shop.name,
    picture: picturesOf(product)[0],
    isOnSale: [product, ...product.variants].some(isReduced),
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
