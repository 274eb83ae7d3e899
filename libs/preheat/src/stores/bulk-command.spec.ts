import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Command } from 'ioredis';
import { sendBulk } from './bulk-command.js';

/** A client that takes each command's bytes as a socket does, without a copy, and answers when it is told to. */
function fakeClient() {
  const sent: { bytes: Buffer; answer: () => void; fail: () => void }[] = [];
  const sendCommand = (command) =>
    new Promise<void>((answer, fail) => sent.push({ bytes: command.toWritable(), answer, fail }));
  return { sent, client: { sendCommand } as never };
}

const asIoredisWould = (args) => Buffer.from(new Command('mget', args).toWritable(undefined as never));

it('writes the bytes that ioredis would', async () => {
  const argument = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.uint8Array({ maxLength: 3_000, size: 'max' }).map((bytes) => Buffer.from(bytes)),
  );
  const property = fc.asyncProperty(fc.array(argument), async (args) => {
    const { client, sent } = fakeClient();
    const reply = sendBulk(client, 'mget', args);
    expect(sent[0]!.bytes.equals(asIoredisWould(args))).toBe(true);
    sent[0]!.answer();
    await reply;
  });
  await fc.assert(property, { seed: 12 });
});

it('leaves the bytes of a command alone until it is answered, even if it fails', async () => {
  const { client, sent } = fakeClient();
  void sendBulk(client, 'mget', ['waits']);
  const failing = sendBulk(client, 'mget', ['fails']).catch(() => {});
  sent[1]!.fail();
  await failing;

  for (let count = 0; count < 5; count++) void sendBulk(client, 'mget', ['other']);

  expect(sent.slice(0, 2).map(({ bytes }) => bytes)).toEqual([['waits'], ['fails']].map(asIoredisWould));
});
