import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Codec, Format, Json } from './codec.js';
import { readOnly } from './read-only.js';

class Money {
  constructor(readonly cents: bigint) {}
  get isFree() {
    return this.cents === 0n;
  }
}
Object.defineProperty(Money.prototype, Symbol.toStringTag, { value: 'Money' });

class Node {
  parent?: Node;
  children: Node[] = [];
}

const codec = new Codec([], [Money, Node]);

/** As an entry does it: to bytes and back, and then out to each caller. */
function stored<T>(value: T): () => T {
  const { format, text } = codec.encode(value);
  return readOnly(codec.decode(format, Buffer.from(text).toString())) as () => T;
}

const anyValue = fc.anything({
  withBigInt: true,
  withMap: true,
  withSet: true,
  values: [
    fc.string({ unit: 'binary' }),
    fc.double(),
    fc.constantFrom(true, false, null, undefined, 0, ''),
    fc.date({ noInvalidDate: true }),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  ],
  key: fc.oneof(fc.string(), fc.constantFrom('__proto__', 'toJSON', 'length')),
});

/** Changes all that it can reach. */
function vandalize(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  if (value instanceof Date) return void value.setTime(1);
  if (Buffer.isBuffer(value)) return void value.fill(7);
  if (value instanceof Map || value instanceof Set) {
    for (const part of value) vandalize(part);
    return value.clear();
  }
  for (const [key, part] of Object.entries(value)) {
    vandalize(part);
    Reflect.set(value, key, 'spoiled');
  }
  Reflect.set(value, 'added', true);
}

describe('a cached value', () => {
  it('comes back as it went in, whatever an earlier caller did to it', () => {
    fc.assert(
      fc.property(anyValue, (value) => {
        const handOut = stored(value);
        vandalize(handOut());
        expect(handOut()).toEqual(value);
      }),
      { seed: 6, numRuns: 300 },
    );
  });

  it('is shared between callers when it can be frozen', () => {
    const handOut = stored({ tags: ['a'], price: 1n });

    expect(handOut()).toBe(handOut());
    expect(() => handOut().tags.push('b')).toThrow('not extensible');
  });

  it('keeps the classes that the cache lists', () => {
    const { price } = stored({ price: new Money(0n), at: new Date() })();

    expect(price).toBeInstanceOf(Money);
    expect(price.isFree).toBe(true);
  });

  it('keeps relations that point both ways', () => {
    const [parent, child] = [new Node(), new Node()];
    parent.children.push(child);
    child.parent = parent;

    const copy = stored(parent)();

    expect(copy.children[0]).toBeInstanceOf(Node);
    expect(copy.children[0]?.parent).toBe(copy);
  });

  it('is stored as the very text of a Json', () => {
    expect(codec.encode(new Json('{"a": 1.10}'))).toEqual({ format: Format.json, text: '{"a": 1.10}' });
  });

  it('is refused, with its path and the fix, when it holds an unknown class', () => {
    expect(() => codec.encode({ owner: { since: new (class Era {})() } })).toThrow(
      /value\.owner\.since cannot be cached.*`classes`/,
    );
  });
});
