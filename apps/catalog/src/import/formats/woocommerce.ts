import type { Columns } from './columns.js';
import type { Entries, Format, Parts, ProductEntry, VariantEntry } from './entries.js';
import { readOffer } from './offers.js';
import { toLabel, type ProductRow } from './product-row.js';
import { chooseCategory, partsIn, picturesIn, readProduct } from './products.js';
import { saysYes } from './words.js';

const MEASURE = /^((?:weight|length|width|height) \(.+\))$/i;

/** One row a product or a variation. A variation names its parent by SKU or as `id:123`. */
export class WooCommerce implements Format {
  readonly name = 'woocommerce';
  readonly gives: Parts;
  private readonly attributes;
  private readonly measures;

  constructor(columns: Columns) {
    this.attributes = columns.options();
    this.measures = columns.matching(MEASURE);
    this.gives = {
      ...partsIn(columns),
      variants: columns.has('parent'),
      variantPicture: columns.has('pictures'),
    };
    if (this.attributes.length > 0) Object.assign(this.gives, { color: true, size: true });
    if (this.attributes.length + this.measures.length > 0) this.gives.specification = true;
  }

  static recognises(columns: Columns): boolean {
    return columns.has('parent') || (columns.hasHeader('regularprice') && columns.has('type'));
  }

  read(row: ProductRow, into: Entries): void {
    const type = row.text('type')?.normalize('NFKC') ?? '';
    const parent = row.code('parent');
    if (/variation/i.test(type) || (parent && !/simple|variable|grouped|external/i.test(type))) {
      into.variants.push(this.variation(row, parent));
    } else {
      into.products.push(this.product(row));
    }
  }

  private product(row: ProductRow): ProductEntry {
    const product = Object.assign(readProduct(row), readOffer(row, { freeSales: true }));
    const { sourceId, sku } = product;
    product.refs = [sourceId && `id:${sourceId}`, sku, sourceId].map((ref) => ref ?? '');
    product.name &&= unescapeLabel(product.name);
    product.description &&= product.description.replace(/\\?\\n/g, (found) =>
      found === '\\n' ? '\n' : '\\n',
    );
    product.category = chooseCategory(row, listIn(row.text('category')));
    product.pictures = picturesIn(row.text('pictures'));
    product.members = row.text('members') === undefined ? undefined : listIn(row.text('members')).map(toRef);

    const shown = this.attributesOf(row, { visibleOnly: true });
    product.color ??= shown.find(([name]) => /^colou?r$/i.test(name))?.[1];
    product.size ??= shown.find(([name]) => /^size$/i.test(name))?.[1];
    const measures = this.measures.map(({ label, index }) => [label, row.textAt(index)]);
    Object.assign(product.specification ?? {}, Object.fromEntries([...shown, ...measures]));
    product.problem = row.problem;
    return product;
  }

  private variation(row: ProductRow, parent: string | undefined): VariantEntry {
    // The variations of a draft are all -1; 0 is one that the shop switched off.
    const isOff = row.isPublished('published') === false && !row.text('published')?.includes('-1');
    const isUnpriced = (row.text('price') ?? row.text('salePrice')) === undefined;
    if (isOff) row.skip('The variation is switched off.');
    if (!parent) row.skip('It is a variation, but names no parent.');
    return {
      line: row.line,
      parent: toRef(parent ?? ''),
      sku: row.code('sku'),
      options: isOff || isUnpriced ? undefined : this.optionsOf(row),
      picture: picturesIn(row.text('pictures'))[0],
      ...readOffer(row, { freeSales: true }),
      problem: row.problem,
    };
  }

  private optionsOf(row: ProductRow): Record<string, string> {
    const [color, size] = [row.label('color'), row.label('size')];
    const attributes = Object.fromEntries(this.attributesOf(row, { visibleOnly: false }));
    return { ...(color && { Color: color }), ...(size && { Size: size }), ...attributes };
  }

  private attributesOf(row: ProductRow, { visibleOnly }: { visibleOnly: boolean }): [string, string][] {
    return this.attributes.flatMap((columns): [string, string][] => {
      const name = row.textAt(columns.name);
      const value = row.textAt(columns.value);
      const isHidden = visibleOnly && saysYes(row.textAt(columns.visible)) === false;
      return name && value && !isHidden ? [[unescapeLabel(name), unescapeLabel(value)]] : [];
    });
  }
}

const toRef = (text: string) => text.replace(/^id:\s*/i, 'id:');

const listIn = (text = '') => text.split(/(?<!\\),/).map((item) => unescapeLabel(item.trim()));

/** WooCommerce writes `\,` for a comma, `&amp;` for an ampersand, and `'` before what looks like a formula. */
const unescapeLabel = (text: string) =>
  toLabel(text)
    .replaceAll('\\,', ',')
    .replaceAll('&amp;', '&')
    .replace(/^'(?=[-+=@])/, '');
