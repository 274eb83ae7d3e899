import type { Columns } from './columns.js';
import type { Entries, Format, Parts } from './entries.js';
import { readOffer } from './offers.js';
import { toLabel, type ProductRow } from './product-row.js';
import { chooseCategory, partsIn, picturesIn, readProduct, slugOf } from './products.js';

/** Shopify's own attributes are public. A shop's custom metafields may be anything, costs included. */
const STANDARD_METAFIELD = /^(.+) \(product\.metafields\.shopify\.[\w-]+\)$/;

const optionLabel = (index: number) => `Option ${index + 1}`;

/**
 * Rows with one handle are one product. The row with the title describes it and names its options;
 * that row and any other may each add a variant and a picture.
 */
export class Shopify implements Format {
  readonly name = 'shopify';
  readonly gives: Parts;
  private readonly options;
  private readonly metafields;
  private latest?: { handle: string; optionNames: Record<string, string> };

  constructor(columns: Columns) {
    this.options = columns.options();
    this.metafields = columns.matching(STANDARD_METAFIELD);
    this.gives = {
      ...partsIn(columns),
      category: columns.has('category', 'type'),
      variants: this.options.length > 0,
      variantPicture: columns.has('variantPicture'),
    };
  }

  static recognises(columns: Columns): boolean {
    return (
      columns.hasHeader('variantprice', 'urlhandle') ||
      (columns.has('handle') &&
        !columns.has('parent') &&
        (columns.options().length > 0 || columns.hasHeader('bodyhtml', 'imagesrc')))
    );
  }

  read(row: ProductRow, into: Entries): void {
    const title = row.text('name');
    const values = this.options.map(({ value }) => row.textAt(value));
    const isVariant = values.some((value) => value && value.toLowerCase() !== 'default title');
    const handle = row.label('handle')?.toLowerCase() ?? (title && isVariant ? slugOf(title) : undefined);
    const parent = handle ?? `line ${row.line}`;
    const isPriced = row.text('price') !== undefined;
    const startsProduct = title !== undefined && (parent !== this.latest?.handle || (isPriced && !isVariant));

    if (startsProduct) this.addProduct(row, into, { handle, parent, isVariant });
    if (isVariant) this.addVariant(row, into, parent, values);
    else if (!startsProduct && (isPriced || row.problem)) {
      const problem = row.problem ?? 'It has a price, but no title and no option value.';
      into.variants.push({ line: row.line, parent, problem });
    }
    for (const url of picturesIn(row.text('pictures'))) {
      into.pictures.push({ line: row.line, parent, url, position: positionOf(row) });
    }
  }

  private addProduct(
    row: ProductRow,
    into: Entries,
    { handle, parent, isVariant }: { handle?: string; parent: string; isVariant: boolean },
  ): void {
    const optionNames = Object.fromEntries(
      this.options.map(({ name }, index) => [optionLabel(index), row.textAt(name) ?? optionLabel(index)]),
    );
    this.latest = { handle: parent, optionNames };

    const product = readProduct(row);
    product.handle = handle;
    product.refs = [parent];
    product.category = chooseCategory(row, [row.text('category'), row.text('type')]);
    for (const { label, index } of this.metafields) {
      const value = row.textAt(index);
      if (value) product.specification = { ...product.specification, [label]: value };
    }
    // A lone "Default Title" is how Shopify writes a product that has no variants.
    if (isVariant) Object.assign(product, { sku: undefined, optionNames });
    else Object.assign(product, readOffer(row));
    product.problem = row.problem;
    into.products.push(product);
  }

  private addVariant(row: ProductRow, into: Entries, parent: string, values: (string | undefined)[]): void {
    const names = this.latest?.handle === parent ? this.latest.optionNames : undefined;
    const options = values.flatMap((value, index): [string, string][] =>
      value ? [[names?.[optionLabel(index)] ?? optionLabel(index), toLabel(value)]] : [],
    );
    into.variants.push({
      line: row.line,
      parent,
      sku: row.code('sku'),
      options: Object.fromEntries(options),
      picture: picturesIn(row.text('variantPicture'))[0],
      ...readOffer(row),
      problem: row.problem,
    });
  }
}

function positionOf(row: ProductRow): number | undefined {
  const text = row.text('picturePosition') ?? '';
  return /^\d{1,6}(?:[.,]0+)?$/.test(text) ? Number.parseInt(text) : undefined;
}
