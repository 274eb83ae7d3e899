import type { Columns } from '../headers/columns.js';
import { toKey } from '../values/words.js';
import type { Entries, Options, Parts } from './entries.js';
import type { Layout } from './layout.js';
import { readOffer, readSalePeriod } from './offers.js';
import { choicesLike, isEmpty, numbered, readTraits, withoutOptions } from './options.js';
import { readPicturePosition, readPictures } from './pictures.js';
import type { ProductRow } from './product-row.js';
import { factsIn, partsIn, readHandle, readProduct, slugOf, type Fact } from './products.js';
import { readVisibility } from './visibility.js';

/** How platforms write the one variant of a product that has none. */
const PLACEHOLDER = /^default(?: title| variant| option value)?$/i;

/** Which product a row belongs to, and which of its variants it is. */
interface Place {
  /** Shared by the rows of one product. */
  key: string;
  group?: string;
  options: Options;
  optionNames: Record<string, string>;
  /** It has a colour, a size or the like, which makes it a variant if its product has other rows. */
  hasTraits: boolean;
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
  private latest?: { key: string; shop?: string; optionNames: Record<string, string>; isVariant: boolean };

  constructor(private readonly columns: Columns) {
    this.facts = factsIn(columns);
    this.hasVariantColumns = columns.options.length > 0 || columns.has('group', 'variantName');
    this.mayHaveVariants =
      this.hasVariantColumns || columns.has('handle', 'color', 'size', 'material', 'pattern');
    this.gives = {
      ...partsIn(columns),
      variants: this.hasVariantColumns,
      variantPicture: columns.has('variantPicture') || (columns.has('group') && columns.has('pictures')),
    };
  }

  read(row: ProductRow, into: Entries): void {
    const place = this.placeOf(row);
    const { key, isVariant, hasTraits } = place;
    const isNamed = row.text('name') !== undefined;
    const isPriced = (row.text('price') ?? row.text('salePrice')) !== undefined;
    const isOfNoProduct = !isNamed && key === ownKey(row);
    const followsVariant = this.latest?.isVariant && !isEmpty(place.options);
    const isRepeat = isPriced && !isVariant && !hasTraits && !followsVariant;

    if (isOfNoProduct || (isNamed && (key !== this.latest?.key || isRepeat))) {
      this.addProduct(row, into, place, isPriced);
      if (isVariant) this.addVariant(row, into, place);
    } else if (!isEmpty(place.options) || isVariant) {
      this.addVariant(row, into, place);
    } else if (isPriced || row.problem) {
      const problem = row.problem ?? 'It has a price, but no title and no option value.';
      into.variants.push({ line: row.line, parent: key, options: {}, problem });
    } else if (!isNamed && (row.text('sku') ?? row.text('stock'))) {
      into.variants.push({
        line: row.line,
        parent: key,
        options: {},
        problem: 'It has no price and no option value.',
      });
    }
    if (!this.mayHaveVariants) return;
    const position = readPicturePosition(row);
    for (const url of readPictures(row)) {
      into.pictures.push({ line: row.line, parent: key, url, position, number: into.pictures.length });
    }
  }

  private placeOf(row: ProductRow): Place {
    const group = row.code('group')?.replace(/^0$/, '') || undefined;
    const values = this.columns.options.map(({ value }) => row.textIn(value));
    const hasValues = values.some(Boolean);
    const variantName = row.label('variantName');
    const traits = readTraits(row);
    const hasTraits = !isEmpty(traits);
    const { soleVariant } = this.columns.platform;
    const isChoice = (value?: string) =>
      value !== undefined &&
      (soleVariant ? toKey(value.slice(0, 20)) !== soleVariant : !PLACEHOLDER.test(value));
    const isVariant = group !== undefined || (hasValues ? values : [variantName]).some(isChoice);

    const key = this.keyOf(row, group, isVariant, hasValues || hasTraits || variantName !== undefined);
    const optionNames = this.optionNames(row, key);
    const title = variantName ?? (group && row.label('name'));
    let options = hasTraits || !title ? traits : { Title: title };
    if (hasValues) {
      const names = Object.values(optionNames);
      options = Object.fromEntries(
        values.flatMap((value, index) => (value ? [[names[index] ?? '', row.toLabel(value)]] : [])),
      );
    }
    return { key, group, options, optionNames, isVariant, hasTraits };
  }

  private keyOf(row: ProductRow, group: string | undefined, isVariant: boolean, hasOptions: boolean): string {
    const name = row.label('name');
    const above = name ? undefined : this.latest;
    // With no group and no handle, variants are one product's if they share its id, or else its name.
    const code =
      (group && `group ${group}`) ??
      readHandle(row) ??
      (name &&
        (isVariant || this.columns.platform.soleVariant) &&
        `product ${row.code('id') ?? name.toLowerCase()}`);
    if (code) return scoped(row.label('shop') ?? above?.shop, code);
    return above && hasOptions ? above.key : ownKey(row);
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
    const { key, group, options, optionNames, isVariant } = place;
    const product = readProduct(row, this.facts);
    this.latest = { key, shop: product.shop, optionNames, isVariant };

    if (!this.mayHaveVariants) product.pictures = readPictures(row);
    else product.refs = [key];
    if (this.columns.options.length > 0) product.optionNames = optionNames;
    if (!isEmpty(options)) product.choices = choicesLike(options);
    product.isHeading = isVariant || (!isPriced && key !== ownKey(row)) || undefined;

    if (isVariant) {
      product.sku = undefined;
    } else {
      Object.assign(product, readOffer(row), isPriced ? {} : readSalePeriod(row));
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
