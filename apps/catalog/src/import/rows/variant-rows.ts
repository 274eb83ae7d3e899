import type { Columns } from '../headers/columns.js';
import type { Entries, Options, Parts } from './entries.js';
import type { Layout } from './layout.js';
import { readOffer } from './offers.js';
import { isEmpty, readTraits, withoutOptions } from './options.js';
import { readPicturePosition, readPictures } from './pictures.js';
import type { ProductRow } from './product-row.js';
import { factsIn, partsIn, readHandle, readProduct, slugOf, type Fact } from './products.js';
import { readVisibility } from './visibility.js';

/** How platforms write the one variant of a product that has none. */
const PLACEHOLDER = /^default(?: title| variant| option value)?$/i;

const numbered = (index: number) => `Option ${index + 1}`;

/** Where a row belongs. */
interface Place {
  /** Shared by the rows of one product. */
  key: string;
  group?: string;
  options: Options;
  /** Its options or its group show that the row is a variant, even if it is the only one. */
  isVariant: boolean;
}

/**
 * Each row is something that can be bought: a product, or a variant of one. Rows are one product if they
 * share a group id or a handle, and a row with no name continues the one above. The first row with a name
 * describes the product.
 */
export class VariantRows implements Layout {
  readonly gives: Parts;
  private readonly facts: Fact[];
  private readonly hasVariantColumns: boolean;
  /** Without these, no row can be told apart from another of its product. */
  private readonly mayHaveVariants: boolean;
  private pictures = 0;
  private latest?: { key: string; shop?: string; optionNames: Record<string, string> };

  constructor(private readonly columns: Columns) {
    this.facts = factsIn(columns);
    this.hasVariantColumns = columns.options.length > 0 || columns.has('group', 'variantName');
    this.mayHaveVariants = this.hasVariantColumns || columns.has('color', 'size', 'handle');
    this.gives = {
      ...partsIn(columns),
      variants: this.hasVariantColumns,
      variantPicture: columns.has('variantPicture') || (columns.has('group') && columns.has('pictures')),
    };
  }

  read(row: ProductRow, into: Entries): void {
    const place = this.placeOf(row);
    const { key, isVariant } = place;
    const isNamed = row.text('name') !== undefined;
    const isPriced = (row.text('price') ?? row.text('salePrice')) !== undefined;
    const hasTraits = !isEmpty(readTraits(row));
    const isOfNoProduct = !isNamed && key === ownKey(row);
    const isRepeat = isPriced && !isVariant && !hasTraits;

    if (isOfNoProduct || (isNamed && (key !== this.latest?.key || isRepeat))) {
      this.addProduct(row, into, place, isPriced);
      if (isVariant) this.addVariant(row, into, place);
    } else if (!isEmpty(place.options) || isVariant) {
      this.addVariant(row, into, place);
    } else if (isPriced || row.problem) {
      const problem = row.problem ?? 'It has a price, but no title and no option value.';
      into.variants.push({ line: row.line, parent: key, options: {}, problem });
    }
    if (!this.mayHaveVariants) return;
    const position = readPicturePosition(row);
    for (const url of readPictures(row)) {
      into.pictures.push({ line: row.line, parent: key, url, position, number: this.pictures++ });
    }
  }

  private placeOf(row: ProductRow): Place {
    if (!this.mayHaveVariants) return { key: ownKey(row), options: {}, isVariant: false };
    const group = row.code('group')?.replace(/^0$/, '') || undefined;
    const name = row.text('name');
    const values = this.columns.options.map(({ value }) => row.textIn(value));
    const traits = readTraits(row);
    const variantName = row.label('variantName');
    const named = values.some(Boolean) ? values : [variantName];
    const isVariant = group !== undefined || named.some((value) => value && !PLACEHOLDER.test(value));

    const shop = row.label('shop') ?? (name ? undefined : this.latest?.shop);
    const code =
      (group && `group ${group}`) ??
      readHandle(row) ??
      (name && isVariant ? productOf(row, name) : undefined);
    const continues = !name && (named.some(Boolean) || !isEmpty(traits));
    const key = code ? scoped(shop, code) : ((continues ? this.latest?.key : undefined) ?? ownKey(row));

    const names = this.optionNames(row, key);
    const pairs = values.flatMap((value, index) =>
      value ? [[names[numbered(index)] ?? numbered(index), row.toLabel(value)] as const] : [],
    );
    const title = variantName ?? (group && row.label('name'));
    const options =
      pairs.length > 0 ? Object.fromEntries(pairs) : isEmpty(traits) && title ? { Title: title } : traits;
    return { key, group, options, isVariant };
  }

  /** Often only a product's first row names its options. */
  private optionNames(row: ProductRow, key: string): Record<string, string> {
    const inherited = this.latest?.key === key ? this.latest.optionNames : {};
    const names: Record<string, string> = {};
    for (const [index, { name }] of this.columns.options.entries()) {
      const label = numbered(index);
      names[label] = row.textIn(name) ?? inherited[label] ?? label;
    }
    return names;
  }

  private addProduct(row: ProductRow, into: Entries, place: Place, isPriced: boolean): void {
    const { key, group, options, isVariant } = place;
    const product = readProduct(row, this.facts);
    const optionNames = this.optionNames(row, key);
    this.latest = { key, shop: product.shop, optionNames };

    if (!this.mayHaveVariants) product.pictures = readPictures(row);
    else product.refs = [key];
    if (this.columns.options.length > 0) product.optionNames = optionNames;
    product.isHeading = isVariant || (!isPriced && key !== ownKey(row)) || undefined;

    if (isVariant) {
      product.sku = undefined;
    } else {
      Object.assign(product, readOffer(row));
      if (!isEmpty(options))
        Object.assign(product, { ownOptions: options, ownPicture: this.pictureOf(row, place) });
      // Some files give a group's own row too, under the group's id.
      const code =
        product.sku ?? (this.columns.of('group')[0]?.key === 'parentid' ? product.sourceId : undefined);
      if (code && this.columns.has('group')) product.refs?.push(scoped(product.shop, `group ${code}`));
    }
    if (group) {
      const name = product.name && withoutOptions(product.name, options.Title ? {} : options);
      Object.assign(product, { name, slug: name && slugOf(name), sourceId: `group ${group}` });
      Object.assign(product, { color: undefined, size: undefined });
    }
    product.problem = row.problem;
    into.products.push(product);
  }

  private addVariant(row: ProductRow, into: Entries, place: Place): void {
    this.gives.variants = true;
    into.variants.push({
      line: row.line,
      parent: place.key,
      sku: row.code('sku') ?? (place.group && row.code('id')),
      name: row.label('name'),
      options: place.options,
      picture: this.pictureOf(row, place),
      published: readVisibility(row).published,
      ...readOffer(row),
      problem: row.problem,
    });
  }

  private pictureOf(row: ProductRow, { group }: Place): string | undefined {
    return readPictures(row, group && !this.columns.has('variantPicture') ? 'pictures' : 'variantPicture')[0];
  }
}

/** A key that no other row has. */
const ownKey = (row: ProductRow) => `line ${row.line}`;

const scoped = (shop: string | undefined, code: string) => (shop ? `${shop.toLowerCase()}\n${code}` : code);

/** With no handle and no group, variants are one product's if they share its id, or else its name. */
const productOf = (row: ProductRow, name: string) => `product ${row.code('id') ?? slugOf(name)}`;
