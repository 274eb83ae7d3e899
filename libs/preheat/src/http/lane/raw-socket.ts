import { writeSync } from 'node:fs';
import { Socket } from 'node:net';

interface Handle {
  readonly fd: number;
  onread: (bytes: ArrayBufferLike) => void;
  useUserBuffer(buffer: Buffer): void;
}

/** Every connection reads into this, one after the other. */
const READ_BUFFER = Buffer.allocUnsafeSlow(64 * 1024);

/**
 * The short ways to a plain TCP socket. A new buffer for each read, and the stream's bookkeeping for each write,
 * would cost more than the rest of a hit. TLS, Windows and a wrapped socket keep to the stream.
 */
export class RawSocket {
  private readonly descriptor: number;

  /** From now on, what the socket is given is only lent: see `toKeep`. */
  constructor(private readonly socket: Socket) {
    const handle = socket.constructor === Socket ? (socket as { _handle?: Handle })._handle : undefined;
    this.descriptor = handle?.fd ?? -1;
    if (!handle || this.descriptor < 0) return;
    // What the `onread` option of a client's socket does. A server's sockets have no such option.
    handle.useUserBuffer(READ_BUFFER);
    handle.onread = handle.onread.bind(handle, READ_BUFFER.buffer);
  }

  /** Gives the kernel what it takes without waiting, and returns how much that was. */
  writeAtOnce(bytes: Buffer, start: number, end: number): number {
    const { socket, descriptor } = this;
    if (descriptor < 0 || socket.writableLength > 0 || socket.write !== Socket.prototype.write) return 0;
    try {
      return writeSync(descriptor, bytes, start, end - start);
    } catch {
      return 0; // The stream then meets the same full buffer or broken connection, and deals with it.
    }
  }
}

/** The same bytes, safe from the next read. */
export const toKeep = (bytes: Buffer) => (bytes.buffer === READ_BUFFER.buffer ? Buffer.from(bytes) : bytes);
