import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { gunzipSync } from 'node:zlib';

export { idsFrom } from '../../test/support/catalog.js';

const ZIPF_EXPONENT = 0.9;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

export const productPath = (id: string) => `/products/${id}`;

/** The same draws on every run. Id 1 is the most popular, as the seeded catalog says. */
export function zipfIds(draws: number, products: number): string[] {
  let sum = 0;
  const upTo = Array.from({ length: products }, (_, rank) => (sum += (rank + 1) ** -ZIPF_EXPONENT));
  let state = 1;

  return Array.from({ length: draws }, () => {
    state = (state * 48_271) % 2_147_483_647; // Park and Miller's generator
    const point = (state / 2_147_483_647) * sum;
    let [low, high] = [0, products - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((upTo[middle] as number) < point) low = middle + 1;
      else high = middle;
    }
    return String(low + 1);
  });
}

export interface Trace {
  name: string;
  ids: string[];
  /** How many different ids it has. They are the numbers from 1 to this. */
  products: number;
}

/** One key a line, gzipped or not. Ids are dealt out evenly, so they tell nothing of a key's popularity. */
export function readTrace(path: string): Trace {
  const file = readFileSync(path);
  const keys = (path.endsWith('.gz') ? gunzipSync(file) : file).toString().trim().split(/\s+/);
  const shuffled = [...new Set(keys)]
    .map((key, index) => ({ key, place: (index * GOLDEN_RATIO) % 1 }))
    .sort((a, b) => a.place - b.place);
  const idOf = new Map(shuffled.map(({ key }, index) => [key, String(index + 1)]));
  return {
    name: basename(path).replace(/\..*/, ''),
    ids: keys.map((key) => idOf.get(key) as string),
    products: idOf.size,
  };
}
