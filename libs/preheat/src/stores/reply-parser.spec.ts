import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { ReplyParser } from './reply-parser.js';

/** Gives the replies in `stream`, read in pieces of the given sizes in turn. */
function parse(stream: Buffer, sizes = [Infinity]) {
  const replies: unknown[] = [];
  const parser = new ReplyParser((reply) => replies.push(reply));
  for (let at = 0, read = 0; at < stream.length; read++) {
    const length = stream.copy(
      parser.room(),
      0,
      at,
      Math.min(at + sizes[read % sizes.length]!, stream.length),
    );
    parser.take(length);
    at += length;
  }
  return replies as (Buffer | null)[][];
}

const framed = (value: string | null) => (value === null ? '$-1\r\n' : `$${value.length}\r\n${value}\r\n`);

it('gives each reply its values, wherever the reads divide them', () => {
  const value = fc.oneof(
    fc.constant(null),
    fc.string({ unit: fc.constantFrom('$', '*', '-', '+', '1', '\r', '\n', 'x') }),
    fc.nat(100_000).map((length) => 'x'.repeat(length)),
  );
  const replies = fc.array(fc.array(value, { maxLength: 6 }), { maxLength: 6 });
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { maxLength: 30 });
  const property = fc.property(
    replies,
    sizes,
    fc.integer({ min: 5_000, max: 300_000 }),
    (sent, small, large) => {
      const stream = sent.map((values) => `*${values.length}\r\n${values.map(framed).join('')}`).join('');

      const parsed = parse(Buffer.from(`+OK\r\n${stream}`), [...small, large]);

      expect(parsed.map((reply) => reply.map((bytes) => bytes && String(bytes)))).toEqual([[], ...sent]);
      for (const reply of parsed)
        expect(new Set(reply.flatMap((bytes) => bytes?.buffer ?? [])).size).toBeLessThan(2);
    },
  );
  fc.assert(property, { seed: 12 });
});

it('throws the error that Redis sent', () => {
  expect(() => parse(Buffer.from('-NOAUTH Authentication required.\r\n'))).toThrow('NOAUTH');
});
