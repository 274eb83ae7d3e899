import type { ProductDetail } from '../products/product.schemas.js';
import { isSafePicture, safeDescription } from './safe-content.js';

/** What the templates show, worked out from cached values. Rows written by plain SQL can hold anything. */

type Terms = Pick<ProductDetail, 'price' | 'compareAtPrice' | 'stock' | 'available'>;
type Fact = [label: string, text: string];

export const NO_PICTURE = '/assets/no-picture.svg';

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

function offerView({ price, compareAtPrice, stock, available }: Terms, currency: string | null) {
  const isReduced = compareAtPrice !== null && Number(compareAtPrice) > Number(price);
  const inStock = stock !== null && stock > 0 && stock <= LOW_STOCK ? `Only ${stock} left` : 'In stock';
  return {
    price: money(price, currency),
    was: isReduced ? money(compareAtPrice, currency) : '',
    stock: available ? inStock : 'Sold out',
    available,
  };
}

function asText(value: unknown): string {
  if (Array.isArray(value)) return value.map(asText).join(', ');
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function factsOf(attributes: unknown): Fact[] {
  if (typeof attributes !== 'object' || attributes === null) return [];
  return Object.entries(attributes)
    .filter(([, value]) => value !== null && value !== '')
    .map(([label, value]) => [label, asText(value)]);
}

function picturesOf({ pictures, variants }: ProductDetail): string[] {
  const safe = [...pictures, ...variants.map(({ picture }) => picture)].filter(isSafePicture);
  return safe.length > 0 ? [...new Set(safe)] : [NO_PICTURE];
}

export function cardView(product: ProductDetail) {
  return {
    ...offerView(product, product.currency),
    id: product.id,
    name: product.name,
    shop: product.shop.name,
    picture: picturesOf(product)[0],
    hasDearerVariant: product.variants.some(({ price }) => Number(price) > Number(product.price)),
  };
}

export function productView(product: ProductDetail) {
  const variants = product.variants.map((variant) => {
    const options = factsOf(variant.options);
    return {
      ...offerView(variant, product.currency),
      id: variant.id,
      sku: variant.sku ?? '',
      label: options.map(([, value]) => value).join(' / ') || (variant.sku ?? 'Standard'),
      options,
      picture: isSafePicture(variant.picture) ? variant.picture : '',
    };
  });

  const choices = new Map<string, Set<string>>();
  for (const [name, value] of variants.flatMap(({ options }) => options)) {
    choices.set(name, (choices.get(name) ?? new Set<string>()).add(value));
  }

  return {
    ...cardView(product),
    seller: product.shop,
    category: product.category,
    service: product.service,
    pictures: picturesOf(product),
    description: safeDescription(product.description ?? ''),
    facts: [...factsOf({ Colour: product.color, Size: product.size }), ...factsOf(product.specification)],
    variants,
    choices,
  };
}
