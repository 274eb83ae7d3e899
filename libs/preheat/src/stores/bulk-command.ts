import { Command } from 'ioredis';
import type { RedisClient } from './redis-client.js';

type Argument = string | Buffer;

/** The most bytes that the framing of one argument takes. */
const FRAMING = 16;

/**
 * A command with hundreds of arguments. ioredis makes three pieces of each argument and measures each piece twice,
 * which is a fifth of what a warm-up costs. This writes them in one pass.
 */
export function encodeCommand(name: string, args: readonly Argument[]): Buffer {
  let room = name.length + FRAMING * 2;
  for (const arg of args) room += FRAMING + (typeof arg === 'string' ? arg.length * 3 : arg.length);
  const bytes = Buffer.allocUnsafe(room);
  let text = `*${args.length + 1}\r\n$${name.length}\r\n${name}\r\n`;
  let [at, surplus] = [0, 0];
  const flush = () => {
    const written = bytes.write(text, at);
    surplus += written - text.length;
    at += written;
  };
  for (const arg of args) {
    text += `$${arg.length}\r\n`;
    if (typeof arg === 'string') text += arg;
    else {
      flush();
      bytes.set(arg, at);
      [at, text] = [at + arg.length, ''];
    }
    text += '\r\n';
  }
  flush();
  // A string's length is that of its bytes only in ASCII.
  return surplus === 0
    ? bytes.subarray(0, at)
    : encodeCommand(
        name,
        args.map((arg) => Buffer.from(arg)),
      );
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
