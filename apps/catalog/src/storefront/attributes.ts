import type { ProductDetail } from '../products/product.schemas.js';

/** A product's options and specification, as text. Plain SQL can put any JSON in their columns. */

export type Fact = [label: string, text: string];

function asText(value: unknown): string {
  if (Array.isArray(value)) return value.map(asText).join(', ');
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function factsOf(attributes: unknown): Fact[] {
  if (typeof attributes !== 'object' || attributes === null) return [];
  return Object.entries(attributes)
    .filter(([, value]) => value !== null && value !== '')
    .map(([label, value]) => [label, asText(value)]);
}

export const isColour = (label: string) =>
  /^(colou?r|colore|couleur|cor|farbe|颜色|顏色|色|カラー)$/i.test(label);

function declaredOptions({ options }: ProductDetail): [name: string, values: string[]][] {
  const given: (Record<string, unknown> | null)[] = Array.isArray(options) ? options : [];
  return given.flatMap((option) =>
    typeof option?.name === 'string' && Array.isArray(option.values)
      ? [[option.name, option.values.map(asText)]]
      : [],
  );
}

/**
 * What a shopper can pick, in the order that the product declares. A variant that leaves an option out comes in
 * all of its values, so a value is on offer if a variant names it, or if one names none.
 */
export function choicesOf(product: ProductDetail): Map<string, Set<string>> {
  const variants = product.variants.map(({ options }) => new Map(factsOf(options)));
  const choices = new Map<string, Set<string>>();
  for (const [name, values] of declaredOptions(product)) {
    const named = new Set(variants.map((options) => options.get(name)));
    const offered = values.filter((value) => named.has(value) || named.has(undefined));
    if (offered.length > 0) choices.set(name, new Set(offered));
  }
  for (const [name, value] of variants.flatMap((options) => [...options]))
    choices.set(name, (choices.get(name) ?? new Set<string>()).add(value));
  return choices;
}

/** Colour and size have columns of their own, which the specification may repeat. */
export function specificationOf(product: ProductDetail): Fact[] {
  const given = factsOf(product.specification);
  const repeats = ([label, text]: Fact) =>
    given.some(
      ([other, same]) => (label === 'Colour' ? isColour(other) : /^size$/i.test(other)) || same === text,
    );
  const columns = factsOf({ Colour: product.color, Size: product.size }).filter((fact) => !repeats(fact));
  return [...columns, ...given, ...factsOf({ SKU: product.sku })];
}
