import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Command } from 'ioredis';
import { encodeCommand } from './bulk-command.js';

it('writes the bytes that ioredis would', () => {
  const argument = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.string({ unit: 'binary-ascii' }),
    fc.uint8Array({ maxLength: 3_000, size: 'max' }).map((bytes) => Buffer.from(bytes)),
  );
  const property = fc.property(fc.array(argument), (args) => {
    const expected = Buffer.from(new Command('mget', args).toWritable(undefined as never));
    expect(encodeCommand('mget', args).equals(expected)).toBe(true);
  });
  fc.assert(property, { seed: 12 });
});
