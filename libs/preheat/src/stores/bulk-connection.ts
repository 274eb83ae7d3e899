import type { Redis } from 'ioredis';
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { encodeCommand } from './bulk-command.js';
import { type Reply, ReplyParser } from './reply-parser.js';

/** It closes after this long without a byte, whether it is idle or Redis hangs. */
const SILENCE = 2_000;

/**
 * A second connection to the server that `client` is on, for the MGETs of warm-ups. Their megabytes then hold no
 * live read up. Each reply is read straight into one buffer: through ioredis, in chunks, it costs twice as much.
 */
export class BulkConnection {
  private readonly socket: net.Socket;
  private readonly waiting: { resolve(reply: Reply): void; reject(error: Error): void }[] = [];
  private readonly parser = new ReplyParser((reply) => this.waiting.shift()?.resolve(reply));
  private readonly ready: Promise<void>;

  constructor(client: Redis, onClose: () => void) {
    const { stream, options } = client;
    const target = {
      host: stream.remoteAddress,
      port: stream.remotePort as number,
      onread: { buffer: () => this.parser.room(), callback: (length: number) => this.take(length) },
    };
    const isSecure = stream instanceof tls.TLSSocket;
    const socket = (this.socket = isSecure
      ? tls.connect({
          ...(options.tls as tls.ConnectionOptions),
          ...target,
          servername: stream.servername || undefined,
        })
      : net.connect(target));

    const close = () => socket.destroy(new Error('The connection was closed.'));
    client.once('close', close);
    socket.setNoDelay().setTimeout(SILENCE, close).on('end', close);
    socket.on('error', (error: Error) => {
      client.off('close', close);
      onClose();
      for (const waiter of this.waiting.splice(0)) waiter.reject(error);
    });
    this.ready = once(socket, isSecure ? 'secureConnect' : 'connect').then(() => this.logIn(client));
  }

  /** `null` for a key that has no value. The rest are slices of one buffer. */
  async mget(keys: readonly string[]): Promise<Reply> {
    await this.ready;
    return this.send('mget', keys);
  }

  private async logIn({ options: { username, password, db } }: Redis): Promise<void> {
    if (username ?? password) await this.send('auth', [username ?? [], password ?? ''].flat());
    if (db) await this.send('select', [String(db)]);
  }

  private send(name: string, args: readonly string[]): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.socket.destroyed) throw new Error('The connection was closed.');
      this.waiting.push({ resolve, reject });
      this.socket.write(encodeCommand(name, args));
    });
  }

  /** False pauses the socket. Node would otherwise read on for as long as there is more, and keep all else waiting. */
  private take(length: number): boolean {
    try {
      this.parser.take(length);
    } catch (error) {
      this.socket.destroy(error as Error);
    }
    setImmediate(() => this.socket.resume());
    return false;
  }
}
