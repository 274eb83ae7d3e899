import { Command } from 'ioredis';
import type { RedisClient } from './redis-client.js';

/** The most bytes that the framing of one argument takes. */
const FRAMING = 16;

/**
 * A command with hundreds of arguments, for a single server. ioredis makes three pieces of each argument and
 * measures each piece twice, which is a fifth of what a warm-up costs. This writes them in one pass.
 */
class BulkCommand extends Command {
  constructor(
    name: string,
    private readonly bulk: readonly (string | Buffer)[],
  ) {
    super(name);
  }

  override toWritable(): Buffer {
    const { name, bulk } = this;
    let room = name.length + FRAMING * 2;
    for (const arg of bulk) room += FRAMING + (typeof arg === 'string' ? arg.length * 3 : arg.length);
    const bytes = Buffer.allocUnsafe(room);
    let at = 0;
    let text = `*${bulk.length + 1}\r\n$${name.length}\r\n${name}\r\n`;
    for (const arg of bulk) {
      if (typeof arg === 'string') {
        text += `$${Buffer.byteLength(arg)}\r\n${arg}\r\n`;
      } else {
        at += bytes.write(`${text}$${arg.length}\r\n`, at);
        bytes.set(arg, at);
        at += arg.length;
        text = '\r\n';
      }
    }
    return bytes.subarray(0, at + bytes.write(text, at));
  }
}

/** Strings in the reply come back as Buffers. */
export function sendBulk<Reply>(
  client: RedisClient,
  name: string,
  args: readonly (string | Buffer)[],
): Promise<Reply> {
  return client.sendCommand(new BulkCommand(name, args)) as Promise<Reply>;
}
