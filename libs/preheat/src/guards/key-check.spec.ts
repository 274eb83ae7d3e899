import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { InvalidKeyError } from '../errors.js';
import { KEY_TYPES, KeyCheck, type KeyShape, keysOf } from './key-check.js';

const seeded = { seed: 7, numRuns: 300 };

function trySpelling(shape: KeyShape, key: unknown): string | undefined {
  try {
    return keysOf(shape).toId(key);
  } catch (error) {
    if (error instanceof InvalidKeyError) return undefined;
    throw error;
  }
}

describe.each([
  ['id', 1n, 2n ** 63n - 1n],
  ['bigint', -(2n ** 63n), 2n ** 63n - 1n],
  ['integer', -(2n ** 31n), 2n ** 31n - 1n],
  ['smallint', -(2n ** 15n), 2n ** 15n - 1n],
] as const)('a key of type %s', (type, min, max) => {
  const nearEdges = fc
    .tuple(fc.constantFrom(min, 0n, max), fc.bigInt(-3n, 3n))
    .map(([edge, by]) => edge + by);

  it('has one spelling, as a string, a number or a bigint, and is taken only within its range', () => {
    fc.assert(
      fc.property(fc.oneof(nearEdges, fc.bigInt(min * 2n, max * 2n)), (number) => {
        const expected = number >= min && number <= max ? String(number) : undefined;
        expect(trySpelling(type, number)).toBe(expected);
        expect(trySpelling(type, String(number))).toBe(expected);
        // A number past 2^53 may have been rounded on its way here, and would then name another row.
        const isExact = Number.isSafeInteger(Number(number));
        expect(trySpelling(type, Number(number))).toBe(isExact ? expected : undefined);
      }),
      seeded,
    );
  });

  it('takes no text but digits', () => {
    const nearNumbers = fc.string({
      unit: fc.constantFrom(...'0123456789-+.ex_ \n٣'.split('')),
      maxLength: 5,
    });
    fc.assert(
      fc.property(nearNumbers, (text) => {
        const spelled = trySpelling(type, text);
        const digits = text.replace(/^-/, '');
        const isWhole = digits !== '' && digits.split('').every((digit) => digit >= '0' && digit <= '9');
        const fits = isWhole && BigInt(text) >= min && BigInt(text) <= max;
        expect(spelled).toBe(fits ? String(BigInt(text)) : undefined);
      }),
      seeded,
    );
  });
});

it('spells a UUID in lower case with hyphens', () => {
  fc.assert(
    fc.property(fc.uuid(), (uuid) => {
      for (const typed of [uuid, uuid.toUpperCase(), uuid.replaceAll('-', '')]) {
        expect(trySpelling('uuid', typed)).toBe(uuid);
      }
      for (const typed of [uuid.slice(1), `${uuid}0`, `${uuid}\n`])
        expect(trySpelling('uuid', typed)).toBeUndefined();
    }),
    seeded,
  );
});

it('refuses text that Postgres would reject or alter', () => {
  for (const text of ['a\0b', '\ud800', 'x'.repeat(1_001)]) expect(trySpelling('text', text)).toBeUndefined();
  for (const text of ['', ' ', '🫖', 'x'.repeat(1_000)]) expect(trySpelling('text', text)).toBe(text);
});

it('either refuses any value, or gives it an id that reads back as the same key', () => {
  const type = fc.constantFrom(...KEY_TYPES);
  const value = fc.oneof(fc.anything({ withBigInt: true }), fc.uuid(), fc.integer(), fc.string());
  const scalar = fc.tuple(type, value);
  const composite = fc.tuple(
    fc.record({ a: type, b: type }),
    fc.oneof(value, fc.record({ a: value, b: value })),
  );
  fc.assert(
    fc.property(fc.oneof(scalar, composite), ([shape, key]) => {
      const id = trySpelling(shape, key);
      expect(id === undefined ? id : keysOf(shape).toId(keysOf(shape).toKey(id))).toBe(id);
    }),
    seeded,
  );
});

it('never gives two tenants the same id, whatever their names hold', () => {
  const keys = keysOf({ tenant: 'text', name: 'text' });
  const text = fc.string({ unit: fc.constantFrom(...'a",:\\[]'.split('')), maxLength: 6 });
  fc.assert(
    fc.property(text, text, (tenant, name) => {
      expect(keys.toKey(keys.toId({ name, tenant }))).toEqual({ tenant, name });
    }),
    seeded,
  );
});

it('names the field of a composite key that is at fault', () => {
  const keys = keysOf({ tenant: 'uuid', id: 'id' });

  expect(() => keys.toId({ id: 1 })).toThrow('tenant: A value of type undefined is not a UUID.');
  expect(() => keys.toId(1)).toThrow('1 is not an object with tenant and id.');
});

it('asks for a string in place of a number that may have lost digits', () => {
  expect(() => new KeyCheck().for('id').spell(2 ** 53)).toThrow(/lost digits\. Give it as a string/);
});

it('refuses a field that the key does not have, unless it is undefined', () => {
  const keys = keysOf({ tag: 'text', page: 'integer' });

  expect(() => keys.toId({ tag: 'tea', page: 1, author: 'ann' })).toThrow(
    new InvalidKeyError('"author" is not a field of this key, which has tag and page.'),
  );
  expect(keys.toId({ tag: 'tea', page: 1, author: undefined })).toBe('["tea","1"]');
});
