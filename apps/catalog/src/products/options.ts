import { isDeepStrictEqual } from 'node:util';
import type { AdminProduct, ProductChange, ProductDetail } from './product.schemas.js';

/** A product's options and specification, as text. Plain SQL can put any JSON in their columns. */

export type Fact = [label: string, text: string];

interface WithOptions {
  options?: ProductDetail['options'];
  variants: readonly { options?: unknown }[];
}

function asText(value: unknown): string {
  if (Array.isArray(value)) return value.map(asText).join(', ');
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function factsOf(attributes: unknown): Fact[] {
  if (typeof attributes !== 'object' || attributes === null) return [];
  return Object.entries(attributes)
    .filter(([, value]) => (value ?? '') !== '')
    .map(([label, value]) => [label, asText(value)]);
}

/** Equal for two variants whose options read the same to a shopper, and empty for one that has none. */
export const optionsKey = (options: unknown) =>
  factsOf(options)
    .map((fact) => JSON.stringify(fact.map((text) => text.trim().normalize())))
    .sort()
    .join();

function declaredOptions({ options }: WithOptions): [name: string, values: string[]][] {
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
export function choicesOf(product: WithOptions): Map<string, Set<string>> {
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

/** The choices as the `options` column holds them. */
export function optionsOf(product: WithOptions): ProductDetail['options'] {
  const options = [...choicesOf(product)].map(([name, values]) => ({ name, values: [...values] }));
  return options.length > 0 ? options : null;
}

/** Unless a change gives the product's options, they follow the variants that it lists, and keep their order. */
export function withOptions(change: ProductChange, stored?: AdminProduct): ProductChange {
  const isRepeated = change.options === undefined || isDeepStrictEqual(change.options, stored?.options);
  if (!change.variants || !isRepeated) return change;

  const kept = new Map(stored?.variants.map(({ id, options }) => [id, options]));
  const variants = change.variants.map(({ id, options }) => ({ options: options ?? kept.get(id ?? '') }));
  return { ...change, options: optionsOf({ options: stored?.options, variants }) };
}
