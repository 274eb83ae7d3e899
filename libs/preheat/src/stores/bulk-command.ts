import { Command } from 'ioredis';
import type { RedisClient } from './redis-client.js';

type Argument = string | Buffer;

/** The most bytes that the framing of one argument takes. */
const FRAMING = 16;
const MOST_SPARES = 3;
const LARGEST_SPARE = 4 * 2 ** 20;
const CARRIAGE_RETURN = 13;
const LINE_FEED = 10;

/** Buffers of commands that were answered. A new one for each batch would bring on full garbage collections. */
const spares: Buffer[] = [];

/**
 * A command with hundreds of arguments, for a single server. ioredis makes three pieces of each argument and
 * measures each piece twice, which is a fifth of what a warm-up costs. This writes them in one pass.
 */
class BulkCommand extends Command {
  bytes: Buffer | undefined;

  constructor(
    name: string,
    private readonly bulk: readonly Argument[],
  ) {
    super(name);
  }

  override toWritable(): Buffer {
    const { name, bulk } = this;
    let room = name.length + FRAMING * 2;
    for (const arg of bulk) room += FRAMING + (typeof arg === 'string' ? arg.length * 3 : arg.length);
    const bytes = (this.bytes = bufferOf(room));
    let at = putText(bytes, putLength(bytes, 0, '*', bulk.length + 1), name);
    for (const arg of bulk) at = typeof arg === 'string' ? putText(bytes, at, arg) : putBytes(bytes, at, arg);
    return bytes.subarray(0, at);
  }
}

/** Strings in the reply come back as Buffers. */
export async function sendBulk<Reply>(
  client: RedisClient,
  name: string,
  args: readonly Argument[],
): Promise<Reply> {
  const command = new BulkCommand(name, args);
  const reply = (await client.sendCommand(command)) as Reply;
  // Only an answer shows that the socket is done with the bytes.
  const { bytes } = command;
  if (bytes && bytes.length <= LARGEST_SPARE && spares.length < MOST_SPARES) spares.push(bytes);
  return reply;
}

function bufferOf(room: number): Buffer {
  const spare = spares.pop();
  return spare && spare.length >= room ? spare : Buffer.allocUnsafeSlow(2 ** Math.ceil(Math.log2(room)));
}

// Each of these gives the offset after what it wrote.

function putText(bytes: Buffer, at: number, text: string): number {
  const start = putLength(bytes, at, '$', Buffer.byteLength(text));
  return endLine(bytes, start + bytes.write(text, start));
}

function putBytes(bytes: Buffer, at: number, content: Buffer): number {
  const start = putLength(bytes, at, '$', content.length);
  bytes.set(content, start);
  return endLine(bytes, start + content.length);
}

function putLength(bytes: Buffer, at: number, kind: '*' | '$', length: number): number {
  bytes[at++] = kind.charCodeAt(0);
  const digits = String(length);
  for (let index = 0; index < digits.length; index++) bytes[at++] = digits.charCodeAt(index);
  return endLine(bytes, at);
}

function endLine(bytes: Buffer, at: number): number {
  bytes[at] = CARRIAGE_RETURN;
  bytes[at + 1] = LINE_FEED;
  return at + 2;
}
