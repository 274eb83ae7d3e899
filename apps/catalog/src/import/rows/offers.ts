import type { Amount } from '../values/amounts.js';
import { currencyOf, decimalsOf, UNCLEAR_CURRENCY } from '../values/currencies.js';
import { saysPercent } from '../values/words.js';
import type { Offer } from './entries.js';
import type { ProductRow } from './product-row.js';
import { readStock } from './stock.js';

/** `2030-11-20T00:00Z/2030-11-30T23:59Z`, or two dates with a dash or "to" between them. */
const BETWEEN_DATES = /\/(?=\s?\d{4}-\d)|\s(?:[-–/]|to)\s|[~～]/;
const DISCOUNTS = ['discountAmount', 'discountPercent', 'discountValue'] as const;
const WITHOUT_TAX = /excl(?!udedor)|exvat|prixht/;

/** The prices and the stock that a row gives. Whether its sale holds is for Postgres to say, at each read. */
export function readOffer(row: ProductRow): Offer {
  const [reduced, compareAt] = [row.amount('salePrice'), row.amount('compareAtPrice')];
  // Beside "Regular price" and "Sale price", "Price" is whichever held when the file was made.
  const hasAllThree = reduced && compareAt && row.column('compareAtPrice')?.key === 'regularprice';
  const regular = hasAllThree ? compareAt : row.amount('price');
  const currency = (regular ?? reduced) && readCurrency(row, regular ?? reduced);
  const offer: Offer = Object.assign(readStock(row), readSale(row, regular, reduced, currency));
  offer.currency = currency;
  offer.price = regular && withCents(regular.value);

  // A sale price with no regular price beside it, and no end, is simply the price.
  const isOnlyPrice = !regular && row.columns.givesProducts && !offer.saleStartsAt && !offer.saleEndsAt;
  if (isOnlyPrice) [offer.price, offer.salePrice] = [offer.salePrice, undefined];
  if (compareAt && Number(compareAt.value) > Number(offer.price ?? 0)) {
    offer.compareAtPrice = withCents(compareAt.value);
  }
  if (regular && WITHOUT_TAX.test(row.column('price')?.key ?? '')) row.assume('withoutTax');
  return offer;
}

function readSale(row: ProductRow, regular?: Amount, reduced?: Amount, currency?: string): Offer {
  const sale = reduced ? { salePrice: reduced.value } : discounted(row, regular, currency);
  if (sale?.salePrice === undefined) return {};
  if (Number(sale.salePrice) === 0 && !row.columns.platform.hasFreeSales) return {};
  if (row.columns.has('onSale') && !row.yesOrNo(row.column('onSale'))) return {};
  const saving = regular ? Number(regular.value) - Number(sale.salePrice) : Infinity;
  if (saving < 0) row.assume('saleIsDearer');
  return saving > 0 ? { ...sale, ...readSalePeriod(row), salePrice: withCents(sale.salePrice) } : {};
}

export function readSalePeriod(row: ProductRow): Offer {
  const [from = '', to = ''] =
    row
      .value('salePeriod')
      ?.split(BETWEEN_DATES, 2)
      .map((date) => date.trim()) ?? [];
  if (from && !to)
    row.refuse(row.column('salePeriod'), 'is not a start and an end, such as 2030-11-20/2030-11-30');
  const saleStartsAt = row.instant('saleStarts', 'start') ?? row.instant('salePeriod', 'start', from);
  const saleEndsAt = row.instant('saleEnds', 'end') ?? row.instant('salePeriod', 'end', to);
  if (saleStartsAt && saleEndsAt && saleEndsAt <= saleStartsAt) row.assume('saleEndsFirst');
  return { saleStartsAt, saleEndsAt };
}

/** A percentage is rounded to the currency's smallest coin. */
function discounted(row: ProductRow, regular?: Amount, currency?: string): Offer | undefined {
  const [field, other] = DISCOUNTS.filter((each) => Number(row.amount(each)?.value) > 0);
  if (!field) return undefined;
  if (other) return row.skip('It has a discount both as an amount and in percent.');
  const size = Number(row.amount(field)?.value);
  const type = row.text('discountType');
  const isPercent = type || field === 'discountValue' ? saysPercent(type) : field === 'discountPercent';
  if (isPercent === undefined)
    return row.refuse(row.column(field), 'has no type such as "amount" or "percent"');
  if (isPercent && size < 1)
    return row.refuse(row.column(field), 'may be a fraction or a percentage. Write 20 for 20%');
  if (!regular) return row.skip('It has a discount, but no price.');

  const price = Number(regular.value);
  const rest = price - (isPercent ? (price * size) / 100 : size);
  if (rest < 0) return row.skip('Its discount is more than its price.');
  const coinDecimals = isPercent ? decimalsOf(currency) : undefined;
  // 10.05 at half price is 5.0249999… as a float, and must round up.
  const salePrice = String(Number((rest + 1e-9).toFixed(coinDecimals ?? 8)));
  return { salePrice, percentOff: isPercent ? size : undefined, coinDecimals };
}

function withCents(value: string): string {
  const point = value.indexOf('.');
  return point === -1 ? `${value}.00` : value.padEnd(point + 3, '0');
}

/** From the nearest place that names one: the row, the price, its header, and `--currency`. */
function readCurrency(row: ProductRow, price: Amount | undefined): string | undefined {
  const text = row.text('currency');
  const inRow = text && (currencyOf(text) ?? row.refuse(row.column('currency'), 'is not a currency code'));
  const inHeader = (row.column('price') ?? row.column('salePrice'))?.currency;
  const hints = [inRow, price?.currency, inHeader, row.reading.currency];
  const code = hints.find((hint) => hint && hint !== UNCLEAR_CURRENCY) ?? hints.find(Boolean);

  if (code === UNCLEAR_CURRENCY) row.assume('unclearCurrency');
  if (row.columns.of('price').length > 1) row.assume('oneOfSeveralCurrencies');
  return code;
}
