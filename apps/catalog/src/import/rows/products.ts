import { toCell } from '../files/table.js';
import type { Columns } from '../headers/columns.js';
import { SALE_PRICES } from '../headers/fields.js';
import type { Header } from '../headers/header.js';
import { plainLetters } from '../values/words.js';
import { readCategories } from './categories.js';
import type { Parts, ProductEntry } from './entries.js';
import type { ProductRow } from './product-row.js';
import { givesStock } from './stock.js';
import { readVisibility } from './visibility.js';

const MAX_SLUG_LENGTH = 100;

export interface Fact {
  label: string;
  column: Header;
}

/** The columns that go into the specification. */
export function factsIn(columns: Columns): Fact[] {
  const named = { Brand: 'brand', Material: 'material', Pattern: 'pattern' } as const;
  return [
    ...Object.entries(named).flatMap(([label, field]) =>
      columns.of(field).map((column) => ({ label, column })),
    ),
    ...columns.unread.flatMap((column) => {
      const label = columns.platform.facts?.exec(column.text)?.[1];
      return label ? [{ label, column }] : [];
    }),
  ];
}

export const partsIn = (columns: Columns): Parts => ({
  category: columns.has('category') || (columns.has('type') && !columns.platform.typeIsKind),
  color: columns.has('color'),
  // Where a sale price is given, an old compare-at price would contradict it.
  compareAtPrice: columns.has('compareAtPrice', 'salePrice'),
  description: columns.has('description', 'summary'),
  members: columns.has('members'),
  pictures: columns.has('pictures'),
  popularity: columns.has('popularity'),
  sale: columns.has(...SALE_PRICES),
  service: columns.has('service'),
  size: columns.has('size'),
  // In a table of one's own, "Status" may say "Sold out".
  soldOut: columns.has('inStock', 'soldOut') || (columns.has('status') && columns.format === 'table'),
  specification: columns.has('specification', 'brand'),
  stock: givesStock(columns),
  tags: columns.has('tags'),
});

/** A row's handle, id, SKU, shop and visibility. With its prices and stock, that is all that an update reads. */
export function readIdentity(row: ProductRow): ProductEntry {
  const { published, listed, searchOnly, isPart } = readVisibility(row);
  if (row.text('storeView')) row.skip('It is for one store view only.');
  return {
    line: row.line,
    handle: readHandle(row),
    sourceId: row.code('id'),
    sku: row.columns.platform.hasNoVariantRows && row.columns.givesProducts ? undefined : row.code('sku'),
    shop: row.label('shop'),
    published,
    listed,
    searchOnly,
    isPart,
  };
}

/** All that a row says of its product, except its prices, stock, pictures and variants. */
export function readProduct(row: ProductRow, facts: readonly Fact[]): ProductEntry {
  const name = row.label('name') ?? row.skip('It has no name.');
  const product = readIdentity(row);
  if (product.published === undefined && row.columns.has('published')) {
    if (row.reading.hasTicks) product.published = false;
    else row.assume('noVisibility');
  }
  product.name = name;
  product.slug = name && slugOf(name);
  product.categories = readCategories(row);
  if (row.text('tags')) product.tags = [...new Set(row.list(row.text('tags'), /(?<!\\),|[|;]/))];
  product.description = readDescription(row);
  product.service = row.text('service');
  product.color = row.label('color');
  product.size = row.label('size');
  product.popularity = row.count('popularity');
  product.specification = Object.fromEntries([
    ...facts.flatMap(({ label, column }) => {
      const text = row.textIn(column);
      return text ? [[label, row.toLabel(text)] as const] : [];
    }),
    ...specificationIn(row.text('specification')),
  ]);
  return product;
}

/** "Product URL" holds a handle on one platform, and a whole address elsewhere. */
export function readHandle(row: ProductRow): string | undefined {
  if (row.column('handle')?.key === 'producturl' && row.text('handle')?.includes('/')) return undefined;
  const handle = row.label('handle');
  return row.columns.platform.lowerCaseHandles ? handle?.toLowerCase() : handle;
}

function readDescription(row: ProductRow): string | undefined {
  const text = row.text('description') ?? row.text('summary');
  if (!row.columns.platform.escapesText) return text;
  return text?.replace(/\\?\\n/g, (found) => (found === '\\n' ? '\n' : '\\n'));
}

/** Never holds `--`, which is kept for telling apart products of one name. */
export function slugOf(name: string): string {
  const words = plainLetters(name)
    .replace(/['’]/g, '')
    .match(/[\p{L}\p{N}\p{M}]+/gu) ?? ['product'];
  return words
    .join('-')
    .slice(0, MAX_SLUG_LENGTH)
    .replace(/-?\p{Cs}?$/u, '');
}

/** A JSON object gives one line for each of its keys; other text is one line. */
function specificationIn(text: string | undefined): [string, string][] {
  if (text === undefined) return [];
  try {
    if (text.startsWith('{') && !/\\u[0d]/i.test(text)) {
      const pairs = Object.entries(JSON.parse(text) as Record<string, unknown>);
      return pairs.map(([key, value]) => [key, String(toCell(value))]);
    }
  } catch {
    // Then it is text that happens to start with a brace.
  }
  return [['Details', text]];
}
