import type { Columns } from '../headers/columns.js';
import { saysYes } from '../values/words.js';
import type { Entries, Parts, ProductEntry, VariantEntry } from './entries.js';
import type { Layout } from './layout.js';
import { readOffer, readSalePeriod } from './offers.js';
import { choicesLike, readTraits } from './options.js';
import { readPictures } from './pictures.js';
import { toCode, type ProductRow } from './product-row.js';
import { factsIn, partsIn, readProduct, type Fact } from './products.js';
import { readVisibility } from './visibility.js';

interface Attribute {
  name: string;
  /** As typed, with commas between several values. */
  text?: string;
  isShown: boolean;
}

/**
 * Every product has a row of its own. Either its variants' rows name it as their parent, by SKU or as
 * `id:123`, or it lists their SKUs.
 */
export class ParentRows implements Layout {
  readonly gives: Parts;
  private readonly facts: Fact[];

  constructor(private readonly columns: Columns) {
    this.facts = factsIn(columns);
    const variants = columns.has('parent', 'variants');
    this.gives = { ...partsIn(columns), variants, variantPicture: columns.has('pictures') };
    if (this.facts.length > 0) this.gives.specification = true;
    if (columns.options.length === 0) return;
    Object.assign(this.gives, { color: true, size: true, specification: true });
  }

  read(row: ProductRow, into: Entries): void {
    const type = row.text('type')?.normalize('NFKC') ?? '';
    const parent = row.code('parent')?.replace(/^0$/, '');
    if (/variation/i.test(type) || (parent && !/simple|variable|grouped|external/i.test(type))) {
      into.variants.push(this.variation(row, parent));
    } else {
      into.products.push(this.product(row, type));
    }
  }

  private product(row: ProductRow, type: string): ProductEntry {
    const product = readProduct(row, this.facts);
    const { sourceId, sku } = product;
    product.refs = [sourceId && `id:${sourceId}`, sku, sourceId].map((ref) => ref ?? '');
    product.pictures = readPictures(row);
    product.children = childrenIn(row);
    product.members =
      row.text('members') === undefined ? undefined : row.list(row.text('members')).map(toRef);
    // The row of a product that lists its parts has a count of 0, and at times a price, which mean nothing.
    if (!product.children && !product.members) Object.assign(product, readOffer(row));
    if (product.children || /variable/i.test(type)) Object.assign(product, readSalePeriod(row));

    const attributes = this.attributesOf(row);
    if (!/simple|grouped|external/i.test(type) && this.gives.variants) {
      const listed = attributes.flatMap(({ name, text }) => (text ? [{ name, values: row.list(text) }] : []));
      product.choices = product.children ? choicesLike(product.children[0]?.options) : listed;
    }
    for (const { name, text, isShown } of attributes) {
      if (!text || !isShown) continue;
      if (/^colou?r$/i.test(name)) product.color ??= row.toLabel(text);
      else if (/^size$/i.test(name)) product.size ??= row.toLabel(text);
      else product.specification = { ...product.specification, [name]: row.toLabel(text) };
    }
    product.problem = row.problem;
    return product;
  }

  private variation(row: ProductRow, parent: string | undefined): VariantEntry {
    const { published } = readVisibility(row);
    // The variations of a draft are all -1; 0 is one that the shop switched off.
    const isOff = published === false && !row.text('published')?.includes('-1');
    const isUnpriced = (row.text('price') ?? row.text('salePrice')) === undefined;
    if (isOff) row.skip('The variation is switched off.');
    if (!parent) row.skip('It is a variation, but names no parent.');

    const attributes = this.attributesOf(row);
    const named = attributes.flatMap(({ name, text }) => (text ? [[name, row.toLabel(text)] as const] : []));
    return {
      line: row.line,
      parent: toRef(parent ?? ''),
      sku: row.code('sku'),
      name: row.label('name'),
      options: isOff || isUnpriced ? undefined : { ...readTraits(row), ...Object.fromEntries(named) },
      anyOf: attributes.filter(({ text }) => !text).map(({ name }) => name),
      picture: readPictures(row)[0],
      published,
      ...readOffer(row),
      problem: row.problem,
    };
  }

  private attributesOf(row: ProductRow): Attribute[] {
    return this.columns.options.flatMap((columns) => {
      const name = row.textIn(columns.name);
      const isShown = saysYes(row.textIn(columns.visible)) !== false;
      return name ? [{ name: row.toLabel(name), text: row.textIn(columns.value), isShown }] : [];
    });
  }
}

/** A member may be followed by its quantity: `MUG=2.0000`. */
const toRef = (text: string) =>
  text
    .replace(/=[\d.]+$/, '')
    .replace(/^(id:)?\s*(.*)$/is, (_, id, code: string) => (id ? 'id:' : '') + toCode(code));

/** `sku=TEE-S,size=S|sku=TEE-M,size=M` */
function childrenIn(row: ProductRow): ProductEntry['children'] {
  return row
    .text('variants')
    ?.split('|')
    .map((child) => {
      const pairs = child
        .split(/,(?=\s*\w+=)/)
        .map((pair) => pair.split(/=(.*)/s).map((part) => part.trim()));
      const { sku = '', ...options } = Object.fromEntries(
        pairs.map(([name = '', value = '']) => [name, value]),
      );
      const labelled = Object.entries(options).map(([name, value]) => [toOptionName(name), value] as const);
      return { sku: toCode(sku), options: Object.fromEntries(labelled) };
    });
}

/** `shoe_size` becomes `Shoe size`. */
const toOptionName = (code: string) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');
