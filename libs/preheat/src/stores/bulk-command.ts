import { Command } from 'ioredis';
import type { RedisClient } from './redis-client.js';

type Argument = string | Buffer;

/** The most bytes that the framing of one argument takes. */
const FRAMING = 16;
const LAST_ASCII = 127;
const CARRIAGE_RETURN = 13;
const LINE_FEED = 10;

/**
 * A command with hundreds of arguments. ioredis makes three pieces of each argument and measures each piece twice,
 * which is a fifth of what a warm-up costs. This writes them in one pass.
 */
export function encodeCommand(name: string, args: readonly Argument[]): Buffer {
  let room = name.length + FRAMING * 2;
  for (const arg of args) room += FRAMING + (typeof arg === 'string' ? arg.length * 3 : arg.length);
  const bytes = Buffer.allocUnsafe(room);
  let at = putText(bytes, putLength(bytes, 0, '*', args.length + 1), name);
  for (const arg of args) at = typeof arg === 'string' ? putText(bytes, at, arg) : putBytes(bytes, at, arg);
  return bytes.subarray(0, at);
}

class BulkCommand extends Command {
  constructor(
    name: string,
    private readonly bulk: readonly Argument[],
  ) {
    super(name);
  }

  override toWritable(): Buffer {
    return encodeCommand(this.name, this.bulk);
  }
}

/** For a single server. Strings in the reply come back as Buffers. */
export function sendBulk<Reply>(
  client: RedisClient,
  name: string,
  args: readonly Argument[],
): Promise<Reply> {
  return client.sendCommand(new BulkCommand(name, args)) as Promise<Reply>;
}

// Each of these gives the offset after what it wrote.

/** For so few bytes, a loop is quicker than two calls into native code. */
function putText(bytes: Buffer, at: number, text: string): number {
  const start = putLength(bytes, at, '$', text.length);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > LAST_ASCII) return putBytes(bytes, at, Buffer.from(text));
    bytes[start + index] = code;
  }
  return endLine(bytes, start + text.length);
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
