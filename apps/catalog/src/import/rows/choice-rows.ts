import type { Columns } from '../headers/columns.js';
import { LIMITS } from '../limits.js';
import { toKey } from '../values/words.js';
import type { Entries, Parts, ProductEntry, VariantEntry } from './entries.js';
import type { Layout } from './layout.js';
import { readOffer } from './offers.js';
import { numbered } from './options.js';
import { readPictures } from './pictures.js';
import { toCode, type ProductRow } from './product-row.js';
import { factsIn, partsIn, readProduct, type Fact } from './products.js';
import { readVisibility } from './visibility.js';

/**
 * A product's row lists the values of its options, as in `S;M;L`. Rows of the type "Variant" or "Media" may
 * add to it. With no variant rows, it comes in every combination, all at its price and from its stock.
 */
export class ChoiceRows implements Layout {
  readonly gives: Parts;
  private readonly facts: Fact[];

  constructor(
    private readonly columns: Columns,
    private readonly betweenChoices: string,
  ) {
    this.facts = factsIn(columns);
    this.gives = { ...partsIn(columns), variants: columns.options.length > 0 };
  }

  read(row: ProductRow, into: Entries): void {
    const parent = (row.code('handle') ?? row.code('id'))?.toLowerCase() ?? `line ${row.line}`;
    const type = toKey(row.label('type') ?? '');
    if (type === 'variant') into.variants.push(this.variant(row, parent));
    else if (type !== 'media') into.products.push(this.product(row, parent));
    for (const url of readPictures(row))
      into.pictures.push({ line: row.line, parent, url, number: into.pictures.length });
  }

  private product(row: ProductRow, ref: string): ProductEntry {
    const named = this.columns.options.map(({ name, value }, index) => ({
      name: row.toLabel(row.textIn(name) ?? numbered(index)),
      values: [...new Set(row.list(row.textIn(value), this.betweenChoices))],
    }));
    const choices = named.filter(({ values }) => values.length > 0);
    const combinations = choices.reduce((count, { values }) => count * values.length, 1);
    if (combinations > LIMITS.combinations)
      row.skip(`Its options make over ${LIMITS.combinations} variants.`);

    const product: ProductEntry = { ...readProduct(row, this.facts), ...readOffer(row), refs: [ref] };
    product.optionNames = Object.fromEntries(named.map(({ name }, index) => [numbered(index), name]));
    if (choices.length > 0) Object.assign(product, { choices, combines: true });
    if (this.columns.platform.hasNoVariantRows) {
      const skus = [...new Set(row.list(row.text('sku'), this.betweenChoices).map(toCode))];
      if (skus.length === 1) product.sku = row.code('sku');
      else if (skus.length === combinations) product.variantSkus = skus;
      if (skus.length > 1) row.assume(product.variantSkus ? 'skusInOrder' : 'skusLeftOut');
      if (combinations > 1) row.assume('onePrice');
    }
    product.problem = row.problem;
    return product;
  }

  private variant(row: ProductRow, parent: string): VariantEntry {
    const options = this.columns.options.flatMap(({ value }, index) => {
      const text = row.textIn(value);
      return text ? [[numbered(index), row.toLabel(text)] as const] : [];
    });
    return {
      line: row.line,
      parent,
      sku: row.code('sku'),
      options: Object.fromEntries(options),
      published: readVisibility(row).published,
      ...readOffer(row),
      surcharge: row.signedAmount('surcharge') ?? '0',
      problem: row.problem,
    };
  }
}
