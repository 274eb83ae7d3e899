import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { canonicalId } from './ids.js';

const LARGEST = 2n ** 63n - 1n;

it('accepts exactly the positive bigints, each in one spelling', () => {
  const numbers = fc.oneof(
    fc.bigInt(-9n, 999n),
    fc.bigInt(LARGEST - 9n, LARGEST + 9n),
    fc.bigInt(0n, 10n ** 21n),
  );
  const property = fc.property(numbers, fc.nat(19), (number, width) => {
    const expected = number >= 1n && number <= LARGEST ? String(number) : undefined;
    expect(canonicalId(String(number).padStart(width, '0'))).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 1_000 });
});

it.each(['', ' 1', '1\n', '+1', '1.0', '1e3', '0x7', '١'])('refuses %j', (text) => {
  expect(canonicalId(text)).toBeUndefined();
});
