import type { Columns } from '../headers/columns.js';
import { ChoiceRows } from './choice-rows.js';
import type { Entries, Parts } from './entries.js';
import { readOffer } from './offers.js';
import { ParentRows } from './parent-rows.js';
import type { ProductRow } from './product-row.js';
import { partsIn, readIdentity } from './products.js';
import { VariantRows } from './variant-rows.js';

/** How a file's rows make products. */
export interface Layout {
  /** Final once every row is read. */
  readonly gives: Parts;
  read(row: ProductRow, into: Entries): void;
}

export function layoutOf(columns: Columns): Layout {
  if (columns.givesUpdates) return updateRows(columns);
  if (columns.platform.betweenChoices) return new ChoiceRows(columns, columns.platform.betweenChoices);
  // Beside a handle or a group, "Attribute 1" tells variants apart. Otherwise it describes a product.
  const hasAttributes =
    !columns.has('handle', 'group') && columns.options.some(({ name }) => !/option|variation/.test(name.key));
  const hasParents = columns.format === 'woocommerce' || columns.has('variants', 'members');
  return hasParents || hasAttributes ? new ParentRows(columns) : new VariantRows(columns);
}

/** Each row names a stored product or variant, and changes its prices, stock or visibility. */
function updateRows(columns: Columns): Layout {
  return {
    gives: partsIn(columns),
    read(row, into) {
      const update = Object.assign(readIdentity(row), readOffer(row));
      if (!(update.sku ?? update.sourceId ?? update.handle)) row.skip('It has no SKU.');
      update.problem = row.problem;
      into.products.push(update);
    },
  };
}
