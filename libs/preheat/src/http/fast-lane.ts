import { type IncomingMessage, maxHeaderSize, type Server, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Connection } from './connection.js';
import type { LaneRouter, Match } from './lane-routers.js';
import type { AnswerRoute, LaneRoute } from './lane-routes.js';
import { type PlainRequest, plainRequestIn } from './plain-request.js';
import { isAnswer, MAX_SINGLE_WRITE, type Outgoing } from './responder.js';
import type { UnreadAnswers } from './unread-answers.js';

/** The headers that a request with this `Origin` gets. */
export type CorsHeaders = (origin: string) => Readonly<Record<string, string>>;

/** What a method gave, or will give, for a request that the lane has left to Node after all. */
interface Outcome {
  readonly route: LaneRoute;
  readonly result: Promise<unknown>;
}

const MAX_HEAD = 8 * 1024;
const MAX_REMEMBERED_ORIGINS = 100;
const NOTHING = Buffer.alloc(0);
const NO_CORS = { lines: '', vary: undefined };

/**
 * Answers a server's public reads straight from the socket: on a hit, `node:http` and the framework
 * would cost more than all the rest. It calls the route's own method, and sends what the route's
 * `Responder` prepares. An error, a long body or a long wait goes to Node after all, together with what
 * the method gave, so that the method runs once and exception filters apply as usual.
 */
export class FastLane {
  isOpen = true;
  /** By socket until Node has parsed the request, and then by request. */
  private readonly outcomes = new WeakMap<Socket | IncomingMessage, Outcome>();
  private readonly maxHead: number;
  private readonly corsByOrigin = new Map<string, { lines: string; vary: string | undefined }>();
  /** Answers are put together here. It is used again as soon as the kernel has taken them. */
  private scratch = NOTHING;
  private second = 0;
  private closingLines = '';

  constructor(
    private readonly server: Server,
    private readonly router: LaneRouter<LaneRoute>,
    private readonly unread: UnreadAnswers,
    private readonly cors?: CorsHeaders,
  ) {
    this.maxHead = Math.min(MAX_HEAD, (server as { maxHeaderSize?: number }).maxHeaderSize ?? maxHeaderSize);
  }

  /** An `Offer`. */
  take(bytes: Buffer, connection: Connection): number {
    if (!this.isOpen) return 0;
    const request = plainRequestIn(bytes.toString('latin1', 0, this.maxHead));
    const match = request && this.find(request);
    if (!match) return 0;

    const { route } = match;
    const leave = (result: unknown) => {
      this.outcomes.set(connection.socket, { route, result: handled(result) });
      connection.giveToNode(bytes.subarray(0, request.length));
    };
    const send = (outgoing: Outgoing | undefined, result: unknown) => {
      if (outgoing && outgoing.length <= MAX_SINGLE_WRITE) this.write(connection, request, outgoing);
      else leave(result);
    };
    const settle = (result: unknown) => {
      const outgoing = this.prepare(request, route, result);
      if (!outgoing || 'status' in outgoing) send(outgoing, result);
      else
        wait(
          connection,
          outgoing,
          (ready) => send(ready, result),
          () => leave(result),
        );
    };

    const result = attempt(match);
    if (isAnswer(result)) settle(result);
    else wait(connection, Promise.resolve(result), settle, () => leave(result));
    return request.length;
  }

  /** Must hear of each request that Node parses on a connection that the lane serves. */
  follow(request: IncomingMessage): void {
    const outcome = this.outcomes.get(request.socket);
    if (outcome && this.outcomes.delete(request.socket)) this.outcomes.set(request, outcome);
  }

  /** What the route's method gave, if the lane has called it for this request. */
  resultFor(request: IncomingMessage, route: AnswerRoute): Promise<unknown> | undefined {
    const outcome = this.outcomes.get(request);
    return outcome?.route.declared === route ? outcome.result : undefined;
  }

  private find({ method, path, query }: PlainRequest): Match<LaneRoute> | undefined {
    try {
      return this.router.find(method, path, query);
    } catch {
      return undefined; // A malformed escape, which the framework refuses in its own words.
    }
  }

  private prepare(request: PlainRequest, { responder }: LaneRoute, result: unknown) {
    if (!isAnswer(result) || !responder.canSend(result)) return undefined;
    return responder.prepare(request, result, this.corsFor(request.origin).vary);
  }

  private write(connection: Connection, request: PlainRequest, outgoing: Outgoing): void {
    const { status, headers, chunks, length } = outgoing;
    const { socket } = connection;
    if (!socket.writable) return;
    let head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${this.corsFor(request.origin).lines}`;
    for (let at = 0; at < headers.length; at += 2) head += `${headers[at]}: ${headers[at + 1]}\r\n`;
    head += this.lastLines();

    if (this.scratch.length < head.length + length)
      this.scratch = Buffer.allocUnsafeSlow(head.length + MAX_SINGLE_WRITE * 1.25);
    const { scratch } = this;
    let end = scratch.write(head, 'latin1');
    if (request.method === 'GET') {
      for (const chunk of chunks) {
        scratch.set(chunk, end);
        end += chunk.length;
      }
    }
    socket.write(scratch.subarray(0, end));
    if (socket.writableLength === 0) return;

    this.scratch = scratch.subarray(end);
    const release = this.unread.hold(socket, [scratch], 0);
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

  /** What the framework and Node end every head with. */
  private lastLines(): string {
    const second = Math.floor(Date.now() / 1_000);
    if (second !== this.second) {
      const keepAlive = Math.floor(this.server.keepAliveTimeout / 1_000);
      this.second = second;
      this.closingLines = [
        `${this.router.headerLines}Date: ${new Date().toUTCString()}`,
        'Connection: keep-alive',
        ...(this.server.keepAliveTimeout ? [`Keep-Alive: timeout=${keepAlive}`] : []),
        '\r\n',
      ].join('\r\n');
    }
    return this.closingLines;
  }

  private corsFor(origin: string | undefined) {
    if (origin === undefined || !this.cors) return NO_CORS;
    let known = this.corsByOrigin.get(origin);
    if (!known) {
      known = { lines: '', vary: undefined };
      for (const [name, value] of Object.entries(this.cors(origin))) {
        if (name.toLowerCase() === 'vary') known.vary = value;
        else known.lines += `${name}: ${value}\r\n`;
      }
      if (this.corsByOrigin.size >= MAX_REMEMBERED_ORIGINS) this.corsByOrigin.clear();
      this.corsByOrigin.set(origin, known);
    }
    return known;
  }
}

function attempt(match: Match<LaneRoute>): unknown {
  try {
    return match.route.call(match);
  } catch (error) {
    return Promise.reject(error);
  }
}

/** Nobody awaits the result if the client hangs up first. */
function handled(result: unknown): Promise<unknown> {
  const promise = Promise.resolve(result);
  promise.catch(() => {});
  return promise;
}

/** Calls `onValue`, or else `leave`: if the promise rejects, or the wait is abandoned. */
function wait<T>(
  connection: Connection,
  promise: Promise<T>,
  onValue: (value: T) => void,
  leave: () => void,
): void {
  const stopWaiting = () => {
    if (connection.abandon !== abandon) return false;
    connection.abandon = undefined;
    connection.resume();
    return true;
  };
  const abandon = () => {
    if (stopWaiting()) leave();
  };
  connection.abandon = abandon;
  connection.pause();
  promise
    .then((value) => stopWaiting() && onValue(value), abandon)
    .catch((error: Error) => connection.socket.destroy(error));
}
