import { currencyOf } from './currencies.js';
import type { Offer } from './entries.js';
import type { ProductRow } from './product-row.js';
import { namesAvailability, saysBackordered, saysInStock } from './words.js';

const MAX_STOCK = 2 ** 31 - 1;
const DATE = /^(\d+)[-/.](\d+)[-/.](\d+)(?:[ T](\d\d?:\d\d))?/;

/** What a shopper pays now, and the higher price that it is compared with. */
export function readOffer(row: ProductRow, { freeSales = false } = {}): Offer {
  const regular = row.amount('price');
  const sale = row.amount('salePrice');
  const compareAt = row.amount('compareAtPrice');
  const isOnSale =
    sale !== undefined &&
    (freeSales || Number(sale.value) > 0) &&
    (regular === undefined || Number(sale.value) < Number(regular.value)) &&
    saleIsOn(row);
  const price = isOnSale ? sale : regular;
  const before = compareAt ?? regular;
  return {
    price: price && withCents(price.value),
    compareAtPrice:
      price && before && Number(before.value) > Number(price.value) ? withCents(before.value) : undefined,
    currency: readCurrency(row) ?? price?.currency,
    stock: readStock(row),
  };
}

function withCents(value: string): string {
  const point = value.indexOf('.');
  return point === -1 ? `${value}.00` : value.padEnd(point + 3, '0');
}

function readCurrency(row: ProductRow): string | undefined {
  const text = row.text('currency');
  return (text && (currencyOf(text) ?? row.refuse('currency', 'is not a currency code'))) || undefined;
}

/** A product that is sold whatever its count has no stock to track, and a 0 would show it as sold out. */
function readStock(row: ProductRow): number | undefined {
  const count = row.count('stock');
  if (count === undefined) {
    const isInStock = saysInStock(row.text('inStock')) ?? namesAvailability(row.text('status'));
    return isInStock === false ? 0 : undefined;
  }
  const sellsAnyway = row.isEmpty('tracker') || saysBackordered(row.text('backorders'));
  return count === 0 && sellsAnyway ? undefined : Math.min(count, MAX_STOCK);
}

function saleIsOn(row: ProductRow): boolean {
  return hasPassed(row, 'saleStarts') !== false && hasPassed(row, 'saleEnds') !== true;
}

/** 01/02/2030 is two different days, which matters only while today lies between them. */
function hasPassed(row: ProductRow, field: 'saleStarts' | 'saleEnds'): boolean | undefined {
  const text = row.text(field);
  if (text === undefined) return undefined;
  const [, a = '', b = '', c = '', time] = DATE.exec(text) ?? [];
  const days = a.length === 4 ? [isoDay(a, b, c)] : [isoDay(c, a, b), isoDay(c, b, a)];
  const clock = time?.padStart(5, '0') ?? (field === 'saleEnds' ? '24:00' : '00:00');
  const moments = days.map((day) => Date.parse(`${day}T${clock}Z`)).filter(Number.isFinite);
  const [verdict, another] = new Set(moments.map((moment) => moment <= Date.now()));
  if (verdict !== undefined && another === undefined) return verdict;
  return row.refuse(field, 'is not a date written as 2030-12-31');
}

const isoDay = (...parts: string[]) => parts.map((part) => part.padStart(2, '0')).join('-');
