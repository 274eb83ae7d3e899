import { writeSync } from 'node:fs';
import { type Server, STATUS_CODES } from 'node:http';
import { Socket } from 'node:net';
import type { Connection } from './connection.js';
import type { PlainRequest } from './plain-request.js';
import { type Head, MAX_SINGLE_WRITE, type Outgoing } from './outgoing.js';
import type { UnreadAnswers } from './unread-answers.js';

/** The headers that a request with this `Origin` gets. */
export type CorsHeaders = (origin: string) => Readonly<Record<string, string>>;

interface Cors {
  lines: string;
  vary: string | undefined;
}

const MAX_REMEMBERED_ORIGINS = 100;
const NO_CORS: Cors = { lines: '', vary: undefined };
const NOTHING = Buffer.alloc(0);

/** Writes each of the fast lane's answers, head and body, with one system call. */
export class LaneWriter {
  private readonly corsByOrigin = new Map<string, Cors>();
  /** Answers are put together here. It is used again as soon as the kernel has taken them. */
  private scratch = NOTHING;

  constructor(
    private readonly server: Server,
    private readonly frameworkLines: string,
    private readonly unread: UnreadAnswers,
    private readonly corsHeaders?: CorsHeaders,
  ) {}

  write(
    connection: Connection,
    { method, origin }: PlainRequest,
    { head, etag, body, length }: Outgoing,
  ): void {
    const { socket } = connection;
    if (!socket.writable) return;
    const shared = this.bytesOf(head, this.corsFor(origin));
    const tagLine = etag === undefined ? '' : `ETag: ${etag}\r\n`;
    const own = body === undefined ? `${tagLine}\r\n` : `${tagLine}Content-Length: ${length}\r\n\r\n`;

    const headLength = shared.length + own.length;
    if (this.scratch.length < headLength + length)
      this.scratch = Buffer.allocUnsafeSlow(headLength + MAX_SINGLE_WRITE * 1.25);
    const { scratch } = this;
    scratch.set(shared);
    scratch.write(own, shared.length, 'latin1');
    const end = body && method === 'GET' ? body.copyTo(scratch, headLength) : headLength;

    const written = writeAtOnce(socket, scratch, end);
    if (written === end) return;
    socket.write(scratch.subarray(written, end));
    if (socket.writableLength === 0) return;
    this.scratch = scratch.subarray(end);
    this.waitForClient(connection, scratch);
  }

  corsFor(origin: string | undefined): Cors {
    if (origin === undefined || !this.corsHeaders) return NO_CORS;
    let cors = this.corsByOrigin.get(origin);
    if (!cors) {
      cors = { ...NO_CORS };
      for (const [name, value] of Object.entries(this.corsHeaders(origin))) {
        if (name.toLowerCase() === 'vary') cors.vary = value;
        else cors.lines += `${name}: ${value}\r\n`;
      }
      if (this.corsByOrigin.size >= MAX_REMEMBERED_ORIGINS) this.corsByOrigin.clear();
      this.corsByOrigin.set(origin, cors);
    }
    return cors;
  }

  private waitForClient(connection: Connection, unread: Buffer): void {
    const { socket } = connection;
    const release = this.unread.hold(socket, [unread], 0);
    // Node takes the connection for idle, and its keep-alive timeout would cut a slow reader off.
    const { timeout = 0 } = socket;
    socket.setTimeout(0);
    connection.pause();
    socket.write(NOTHING, () => {
      release();
      socket.setTimeout(timeout);
      connection.resume();
    });
  }

  /** The lines that many answers share, with those that Node would add. They hold for the rest of the second. */
  private bytesOf(head: Head, cors: Cors): Buffer {
    const now = Date.now();
    const { encoded, status, headers } = head;
    const second = Math.floor(now / 1_000);
    if (encoded?.second === second && encoded.by === this && encoded.extra === cors.lines)
      return encoded.bytes;

    const { keepAliveTimeout } = this.server;
    let text = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${this.frameworkLines}${cors.lines}`;
    for (let at = 0; at < headers.length; at += 2) text += `${headers[at]}: ${headers[at + 1]}\r\n`;
    text += `Date: ${new Date(now).toUTCString()}\r\nConnection: keep-alive\r\n`;
    if (keepAliveTimeout) text += `Keep-Alive: timeout=${Math.floor(keepAliveTimeout / 1_000)}\r\n`;
    head.encoded = { second, by: this, extra: cors.lines, bytes: Buffer.from(text, 'latin1') };
    return head.encoded.bytes;
  }
}

/**
 * Gives the kernel what it takes without waiting, and returns how much that was. The stream's own
 * bookkeeping would add a fifth to the cost of a hit. TLS, Windows and a wrapped socket need the stream.
 */
function writeAtOnce(socket: Socket, bytes: Buffer, length: number): number {
  const isPlain = socket.constructor === Socket && socket.write === Socket.prototype.write;
  const descriptor = (socket as { _handle?: { fd?: number } })._handle?.fd ?? -1;
  if (!isPlain || descriptor < 0 || socket.writableLength > 0) return 0;
  try {
    return writeSync(descriptor, bytes, 0, length);
  } catch {
    return 0; // The stream then meets the same full buffer or broken connection, and deals with it.
  }
}
