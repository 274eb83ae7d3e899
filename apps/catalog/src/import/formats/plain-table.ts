import { toCell } from '../files/table.js';
import type { Columns } from './columns.js';
import type { Entries, Format, Parts } from './entries.js';
import { readOffer } from './offers.js';
import type { ProductRow } from './product-row.js';
import { chooseCategory, partsIn, picturesIn, readProduct } from './products.js';

const TOTAL = /^(?:grand |sub-?)?totals?:?$|^(?:summe|gesamt|合计|总计):?$/i;

/** One row a product. Unknown columns are left out, since any of them could be a cost or a supplier's note. */
export class PlainTable implements Format {
  readonly name = 'table';
  readonly gives: Parts;

  constructor(columns: Columns) {
    this.gives = { ...partsIn(columns), category: columns.has('category', 'type') };
  }

  read(row: ProductRow, into: Entries): void {
    const isOnlyName = row.text('name') === undefined || (row.text('sku') ?? row.text('id')) === undefined;
    if (isOnlyName && TOTAL.test(row.firstText)) row.skip('It is a row of totals.');

    const product = Object.assign(readProduct(row), readOffer(row));
    product.category = chooseCategory(row, (row.text('category') ?? row.text('type'))?.split(/[|;]/) ?? []);
    product.pictures = picturesIn(row.text('pictures'));
    product.specification = { ...product.specification, ...specificationIn(row.text('specification')) };
    product.problem = row.problem;
    into.products.push(product);
  }
}

/** A JSON object gives one line for each of its keys; other text is one line. */
function specificationIn(text: string | undefined): Record<string, string> {
  if (text === undefined) return {};
  try {
    if (text.startsWith('{') && !/\\u[0d]/i.test(text)) {
      const pairs = Object.entries(JSON.parse(text) as Record<string, unknown>);
      return Object.fromEntries(pairs.map(([key, value]) => [key, String(toCell(value))]));
    }
  } catch {
    // Then it is text that happens to start with a brace.
  }
  return { Details: text };
}
