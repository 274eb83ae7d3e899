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
 * The short ways to a plain TCP socket, and the only code that reaches under Node's streams. A new buffer for each
 * read, and the stream's bookkeeping for each write, would take a fifth off the rate of hits.
 * TLS, Windows and a wrapped socket keep to the stream.
 */
export class RawSocket {
  private readonly descriptor: number;

  /** From now on, `receive` gets what the socket reads, in place of its `push`. */
  constructor(
    private readonly socket: Socket,
    receive: (bytes: Buffer | null) => boolean,
  ) {
    socket.push = receive;
    const handle = socket.constructor === Socket ? (socket as { _handle?: Handle })._handle : undefined;
    this.descriptor = handle?.fd ?? -1;
    if (!handle || this.descriptor < 0) return;
    // What the `onread` option of a client's socket does. A server's sockets have no such option.
    handle.useUserBuffer(READ_BUFFER);
    handle.onread = handle.onread.bind(handle, READ_BUFFER.buffer);
    // A short copy comes from Node's pool, and costs far less than the buffer that Node would have made.
    socket.push = (bytes: Buffer | null) => receive(bytes && Buffer.from(bytes));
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
