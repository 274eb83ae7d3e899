import { MAX_STOCK } from '../../products/terms.sql.js';
import type { Columns } from '../headers/columns.js';
import { namesAvailability, saysBackordered, saysInStock, saysYes } from '../values/words.js';
import type { Offer } from './entries.js';
import type { ProductRow } from './product-row.js';

export const givesStock = (columns: Columns): boolean => columns.has('stock', 'inStock', 'soldOut');

/** The count, and whether the row says that the product cannot be had, whatever the count. */
export function readStock(row: ProductRow): Offer {
  const count = readCount(row);
  const isInStock = readAvailability(row, count);
  const tracker = row.text('tracker');
  const isTracked = tracker !== undefined && saysYes(tracker) !== false;
  const sellsAnyway = (row.columns.has('tracker') && !isTracked) || saysBackordered(row.text('backorders'));

  if (count === undefined) {
    if (isTracked && !sellsAnyway && isInStock !== false) row.assume('noCount');
    // An update keeps the stored count, for when the product is back.
    if (isInStock === false && row.columns.givesProducts && givesStock(row.columns)) return { stock: 0 };
    return { soldOut: isInStock === undefined ? undefined : !isInStock };
  }
  // A product that is sold whatever its count has no stock to track, and a 0 would show it as sold out.
  if (count === 0 && sellsAnyway && isInStock !== false) return { soldOut: false };
  // At 0 the count says it all, and the next delivery can put the product back on sale.
  return {
    stock: Math.min(count, MAX_STOCK),
    soldOut: isInStock === undefined ? undefined : !isInStock && count > 0,
  };
}

function readCount(row: ProductRow): number | undefined {
  const counts = row.columns.of('stock').flatMap((column) => row.count('stock', column) ?? []);
  if (counts.length > 1) row.assume('severalLocations');
  return counts.length > 0 ? counts.reduce((total, count) => total + count) : undefined;
}

/** Any column that says no decides. */
function readAvailability(row: ProductRow, count: number | undefined): boolean | undefined {
  const isSoldOut = row.yesOrNo(row.column('soldOut'));
  const answers = [
    isSoldOut === undefined ? undefined : !isSoldOut,
    count === undefined ? saysInStock(row.text('stock')) : undefined,
    namesAvailability(row.text('status')),
    ...row.columns.of('inStock').map((column) => saysInStock(row.textIn(column))),
  ];
  if (answers.includes(false)) return false;
  if (answers.includes(true)) return true;
  if (count === undefined && row.text('inStock')) row.assume('unknownAvailability');
  return undefined;
}
