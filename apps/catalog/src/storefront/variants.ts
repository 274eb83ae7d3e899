import { choicesOf, type Fact, factsOf, optionsKey } from '../products/options.js';
import { isPictureAddress } from '../products/pictures.js';
import type { ProductDetail } from '../products/product.schemas.js';
import { isSize } from './specification.js';

/** How a shopper tells a product's variants apart: by a picker, a label and a picture. */

type Variant = ProductDetail['variants'][number];

export const NO_PICTURE = '/assets/no-picture.svg';

export interface Picker {
  /** The values of each option. */
  choices: Map<string, Set<string>>;
  /** For each variant, its name and what must be picked to get it. */
  picks: { label: string; options: Fact[] }[];
}

/** By their options. Where those would leave a variant out of reach, the picker lists the variants themselves. */
export function pickerOf(product: ProductDetail): Picker {
  const choices = choicesOf(product);
  const picks = product.variants.map((variant) => {
    const options = factsOf(variant.options);
    const named = new Map(options);
    const values = [...choices.keys()].map((name) => named.get(name) ?? `any ${name.toLowerCase()}`);
    return { label: values.join(' / ') || (variant.sku ?? 'Standard'), options };
  });
  if (reachesAll(choices, product.variants)) return { choices, picks };

  const labels = distinctLabels(product.variants);
  return {
    choices: new Map([['Variant', new Set(labels)]]),
    picks: labels.map((label) => ({ label, options: [['Variant', label]] })),
  };
}

/** A variant with no options stands for the combinations that no other has, so there must be one. */
function reachesAll(choices: Picker['choices'], variants: readonly Variant[]): boolean {
  const keys = new Set(variants.map(({ options }) => optionsKey(options)));
  const combinations = [...choices.values()].reduce((count, values) => count * values.size, 1);
  return keys.size === variants.length && (!keys.has('') || variants.length <= combinations);
}

function distinctLabels(variants: readonly Variant[]): string[] {
  const taken = new Set<string>();
  return variants.map(({ options, sku }, at) => {
    const name = [...factsOf(options).map(([, value]) => value), sku].filter(Boolean).join(' / ');
    const label = name && !taken.has(name) ? name : `${name || 'Variant'} (${at + 1})`;
    taken.add(label);
    return label;
  });
}

/** Variants with the same look differ in size alone. Where size is the only option, it may be what pictures show. */
const lookOf = ({ options }: Variant) =>
  optionsKey(Object.fromEntries(factsOf(options).filter(([name]) => !isSize(name))));

/** A variant with no picture takes that of its other sizes, or else one of the product's that shows no variant. */
export function variantPictures({ pictures, variants }: ProductDetail): string[] {
  const byLook = new Map<string, string | undefined>();
  for (const variant of variants) {
    const [look, { picture }] = [lookOf(variant), variant];
    if (!look || !isPictureAddress(picture)) continue;
    byLook.set(look, !byLook.has(look) || byLook.get(look) === picture ? picture : undefined);
  }
  const taken = new Set(variants.map(({ picture }) => picture));
  const neutral = pictures.find((address) => isPictureAddress(address) && !taken.has(address));
  return variants.map((variant) =>
    isPictureAddress(variant.picture)
      ? variant.picture
      : (byLook.get(lookOf(variant)) ?? neutral ?? NO_PICTURE),
  );
}
