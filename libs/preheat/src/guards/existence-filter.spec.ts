import { expect, it } from '@jest/globals';
import { KeySet } from './existence-filter.js';

it('takes under 25 MB for ten million keys', () => {
  expect(new KeySet(10_000_000).bytes).toBeLessThan(25_000_000);
});

it('lets through under one absent key in 500 until it asks to be rebuilt, and every key that it has', () => {
  const set = new KeySet(50_000);
  let count = 0;
  while (!set.isWorn) set.add(String(++count));

  const passing = (from: number) =>
    Array.from({ length: count }, (_, at) => set.mayHave(String(from + at))).filter(Boolean).length;

  expect(passing(1)).toBe(count);
  expect(passing(count + 1)).toBeLessThan(count / 500);
});
