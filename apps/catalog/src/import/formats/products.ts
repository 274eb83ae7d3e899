import { LIMITS } from '../limits.js';
import type { Columns } from './columns.js';
import type { Parts, ProductEntry } from './entries.js';
import { toLabel, type ProductRow } from './product-row.js';

const MAX_SLUG_LENGTH = 100;

/** What every format says of a product in the same way. */
export function readProduct(row: ProductRow): ProductEntry {
  const name = row.label('name') ?? row.skip('It has no name.');
  const published = [row.isPublished('published'), row.isPublished('status')];
  const brand = row.label('brand');
  return {
    line: row.line,
    name,
    slug: name && slugOf(name),
    handle: row.label('handle'),
    sourceId: row.code('id'),
    sku: row.code('sku'),
    shop: row.label('shop'),
    published: published.includes(false) ? false : published.includes(true) || undefined,
    description: row.text('description') ?? row.text('summary'),
    specification: brand ? { Brand: brand } : {},
    service: row.text('service'),
    color: row.label('color'),
    size: row.label('size'),
    popularity: row.count('popularity'),
  };
}

export const partsIn = (columns: Columns): Parts => ({
  category: columns.has('category'),
  color: columns.has('color'),
  compareAtPrice: columns.has('compareAtPrice', 'salePrice'),
  description: columns.has('description', 'summary'),
  pictures: columns.has('pictures'),
  popularity: columns.has('popularity'),
  service: columns.has('service'),
  size: columns.has('size'),
  specification: columns.has('brand', 'specification'),
  stock: columns.has('stock', 'inStock'),
});

/** Never holds `--`, which is kept for telling apart products of one name. */
export function slugOf(name: string): string {
  const unaccented = name
    .normalize('NFKD')
    .replace(/(?<=[a-z])\p{M}+|['’]/giu, '')
    .normalize();
  const words = unaccented.toLowerCase().match(/[\p{L}\p{N}\p{M}]+/gu) ?? ['product'];
  return words
    .join('-')
    .slice(0, MAX_SLUG_LENGTH)
    .replace(/-?\p{Cs}?$/u, '');
}

/** A product has one category here: of several, the first of the most specific. */
export function chooseCategory(row: ProductRow, paths: readonly (string | undefined)[]): string | undefined {
  let chosen: string[] = [];
  for (const path of paths) {
    if (!path || /^\s*uncategori[sz]ed\s*$/i.test(path)) continue;
    const names = path.split('>').flatMap((name) => toLabel(name.trim()) || []);
    if (names.length > chosen.length) chosen = names;
  }
  if (chosen.length > LIMITS.categoryDepth || chosen.some((name) => name.length > LIMITS.labelCharacters)) {
    return row.skip(`Its category is over ${LIMITS.categoryDepth} levels deep, or has too long a name.`);
  }
  return chosen.join('>') || undefined;
}

/** A comma inside an address, as in `/w_300,h_200/mug.jpg`, is no separator. */
const BETWEEN_PICTURES = /[|\n]|[,;]\s|[,;\s](?=https?:\/\/)|(?<=\.(?:jpe?g|png|webp|gif|avif))[,;]/i;

export function picturesIn(text: string | undefined): string[] {
  const addresses = text?.split(BETWEEN_PICTURES).map((address) => address.trim()) ?? [];
  return [...new Set(addresses.filter(isPicture))];
}

/** A web address or a file's path, and no `javascript:`, `data:` or `n/a`. */
const isPicture = (address: string): boolean => /^(?:https?:\/\/|[^:]*\.[^:.]+$)/i.test(address);
