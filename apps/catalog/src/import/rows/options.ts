import type { Options, ProductEntry } from './entries.js';
import type { ProductRow } from './product-row.js';

const TRAITS = [
  ['Color', 'color'],
  ['Size', 'size'],
  ['Material', 'material'],
  ['Pattern', 'pattern'],
] as const;

/** The options that have a column of their own. */
export function readTraits(row: ProductRow): Options {
  const traits: Options = {};
  for (const [name, field] of TRAITS) {
    const value = row.label(field);
    if (value) traits[name] = value;
  }
  return traits;
}

/** What an option is called until its product's row names it. */
export const numbered = (index: number): string => `Option ${index + 1}`;

/** Postgres does not keep the order of an object's keys. */
export const choicesLike = (options: Options = {}): ProductEntry['choices'] =>
  Object.keys(options).map((name) => ({ name }));

export const isEmpty = (options: Options): boolean => Object.keys(options).length === 0;

/** A variant's title is often its product's, followed by its options: "Tee - Red, XL" gives "Tee". */
export function withoutOptions(title: string, options: Options): string {
  for (const value of Object.values(options)) {
    const rest = title.replace(/\)$/, '');
    if (!rest.toLowerCase().endsWith(value.toLowerCase())) continue;
    const before = rest.slice(0, -value.length);
    const name = before.replace(/(?<![\s,/|(:–—-])[\s,/|(:–—-]+$/, '');
    if (name && name !== before) return withoutOptions(name, options);
  }
  return title;
}
