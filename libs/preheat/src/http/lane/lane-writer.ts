import { type Server, STATUS_CODES } from 'node:http';
import type { Connection } from './connection.js';
import type { PlainRequest } from './plain-request.js';
import { type Head, lastOfEachName, MAX_SINGLE_WRITE, type Outgoing } from '../outgoing.js';
import type { UnreadAnswers } from '../unread-answers.js';

/** The headers that a request with this `Origin`, or with none, gets. */
export type CorsHeaders = (origin: string | undefined) => Readonly<Record<string, string>>;

interface Cors {
  headers: Record<string, string>;
  vary: string | undefined;
}

const MAX_REMEMBERED_ORIGINS = 100;
const NOTHING = Buffer.alloc(0);
const ETAG = Buffer.from('ETag: ');
const CONTENT_LENGTH = Buffer.from('Content-Length: ');
/** Room for the lines that differ with each answer, but for the ETag's value. */
const OWN_LINES = 64;
const CARRIAGE_RETURN = 13;
const LINE_FEED = 10;

/** An answer that waits in the outbox. It begins where the one before it ends. */
interface Pending {
  readonly connection: Connection;
  readonly end: number;
}

/**
 * Writes each of the fast lane's answers, head and body, with one system call. The answers of one turn of the
 * event loop go out together at its end: to go back and forth between our code and the kernel's costs a quarter more.
 */
export class LaneWriter {
  private readonly corsByOrigin = new Map<string | undefined, Cors>();
  private readonly noCors: Cors = { headers: {}, vary: undefined };
  private outbox = NOTHING;
  private pending: Pending[] = [];
  private used = 0;

  constructor(
    private readonly server: Server,
    private readonly frameworkHeaders: Readonly<Record<string, string>>,
    private readonly unread: UnreadAnswers,
    private readonly corsHeaders?: CorsHeaders,
  ) {}

  write(
    connection: Connection,
    { method, origin }: PlainRequest,
    { head, etag, body, length }: Outgoing,
  ): void {
    const shared = this.bytesOf(head, this.corsFor(origin));
    this.makeRoom(shared.length + OWN_LINES + (etag?.length ?? 0) + length);
    const { outbox } = this;
    outbox.set(shared, this.used);
    let end = this.used + shared.length;
    if (etag !== undefined) end = putLine(outbox, end, ETAG, etag);
    if (body) end = putLine(outbox, end, CONTENT_LENGTH, String(length));
    end = putLine(outbox, end, NOTHING, '');
    this.used = body && method === 'GET' ? body.copyTo(outbox, end) : end;

    connection.pause();
    if (this.pending.push({ connection, end: this.used }) === 1) setImmediate(this.flush);
  }

  readonly flush = (): void => {
    const { pending } = this;
    this.pending = [];
    this.used = 0;
    let start = 0;
    for (const { connection, end } of pending) {
      if (connection.socket.writable) start += connection.raw.writeAtOnce(this.outbox, start, end);
      if (start === end || !connection.socket.writable) connection.resume();
      else this.waitForClient(connection, Buffer.from(this.outbox.subarray(start, end)));
      start = end;
    }
  };

  corsFor(origin: string | undefined): Cors {
    if (!this.corsHeaders) return this.noCors;
    let cors = this.corsByOrigin.get(origin);
    if (!cors) {
      cors = { headers: {}, vary: undefined };
      for (const [name, value] of Object.entries(this.corsHeaders(origin))) {
        if (name.toLowerCase() === 'vary') cors.vary = value;
        else cors.headers[name] = value;
      }
      if (this.corsByOrigin.size >= MAX_REMEMBERED_ORIGINS) this.corsByOrigin.clear();
      this.corsByOrigin.set(origin, cors);
    }
    return cors;
  }

  private makeRoom(size: number): void {
    if (this.used + size <= this.outbox.length) return;
    this.flush();
    if (size > this.outbox.length) this.outbox = Buffer.allocUnsafeSlow(size + MAX_SINGLE_WRITE);
  }

  private waitForClient(connection: Connection, unread: Buffer): void {
    const { socket } = connection;
    socket.write(unread);
    if (socket.writableLength === 0) return connection.resume();
    const release = this.unread.hold(socket, [unread], 0);
    // Node takes the connection for idle, and its keep-alive timeout would cut a slow reader off.
    const { timeout = 0 } = socket;
    socket.setTimeout(0);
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
    if (encoded?.second === second && encoded.cors === cors) return encoded.bytes;

    const { keepAliveTimeout } = this.server;
    const lines = lastOfEachName([
      ...Object.entries({ ...this.frameworkHeaders, ...cors.headers }),
      ['Date', new Date(now).toUTCString()],
      ['Connection', 'keep-alive'],
      ['Keep-Alive', keepAliveTimeout ? `timeout=${Math.floor(keepAliveTimeout / 1_000)}` : undefined],
      ...headers,
    ]).map(([name, value]) => `${name}: ${value}\r\n`);
    const text = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join('')}`;
    head.encoded = { second, cors, bytes: Buffer.from(text, 'latin1') };
    return head.encoded.bytes;
  }
}

/** For so few bytes, a loop is quicker than joining strings and calling into native code. Returns where the line ends. */
function putLine(target: Buffer, at: number, name: Buffer, value: string): number {
  for (let index = 0; index < name.length; index++) target[at++] = name[index] as number;
  for (let index = 0; index < value.length; index++) target[at++] = value.charCodeAt(index);
  target[at++] = CARRIAGE_RETURN;
  target[at++] = LINE_FEED;
  return at;
}
