import { type IncomingMessage, maxHeaderSize, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Connection } from './connection.js';
import type { LaneRouter, Match } from './lane-router.js';
import type { AnswerRoute, LaneRoute } from './lane-routes.js';
import type { LaneWriter } from './lane-writer.js';
import { type PlainRequest, plainRequestIn } from './plain-request.js';
import { MAX_SINGLE_WRITE, type Outgoing } from '../outgoing.js';
import { isAnswer } from '../responder.js';

/** A request that the lane has taken. */
interface Exchange {
  readonly connection: Connection;
  /** Begins with the request, a character for each byte. */
  readonly text: string;
  readonly request: PlainRequest;
  readonly route: LaneRoute;
  /** What the route's method gave, or a promise of it. */
  result: unknown;
}

const MAX_HEAD = 8 * 1024;

/**
 * Answers a server's public reads straight from the socket: on a hit, `node:http` and the framework
 * would cost more than all the rest. It calls the route's own method, and sends what the route's
 * `Responder` prepares. An error, a long body or a long wait goes to Node after all, together with what
 * the method gave, so that the method runs once and exception filters apply as usual.
 */
export class FastLane {
  isOpen = true;
  /** What was left to Node: by socket until Node has parsed the request, and then by request. */
  private readonly left = new WeakMap<Socket | IncomingMessage, Exchange>();
  private readonly maxHead: number;

  constructor(
    server: Server,
    private readonly router: LaneRouter<LaneRoute>,
    readonly writer: LaneWriter,
  ) {
    this.maxHead = Math.min(MAX_HEAD, (server as { maxHeaderSize?: number }).maxHeaderSize ?? maxHeaderSize);
  }

  /** Answers the request that `bytes` begin with and returns its length, or returns 0 to leave it to Node. */
  take(bytes: Buffer, connection: Connection): number {
    if (!this.isOpen) return 0;
    const text = bytes.toString('latin1', 0, this.maxHead);
    const request = plainRequestIn(text);
    const match = request && this.find(request);
    if (!match) return 0;

    const exchange: Exchange = { connection, text, request, route: match.route, result: undefined };
    try {
      const result = (exchange.result = match.route.call(match));
      if (isAnswer(result)) this.answer(exchange, result);
      else this.wait(exchange, Promise.resolve(result), (answer) => this.answer(exchange, answer));
    } catch (error) {
      this.fail(exchange, error);
    }
    return request.length;
  }

  /** Must hear of each request that Node parses on a connection that the lane serves. */
  follow(request: IncomingMessage): void {
    const exchange = this.left.get(request.socket);
    if (exchange && this.left.delete(request.socket)) this.left.set(request, exchange);
  }

  /** What the route's method gave, if the lane has called it for this request. */
  resultFor(request: IncomingMessage, route: AnswerRoute): Promise<unknown> | undefined {
    const exchange = this.left.get(request);
    return exchange?.route.declared === route ? Promise.resolve(exchange.result) : undefined;
  }

  private find({ method, path, query }: PlainRequest): Match<LaneRoute> | undefined {
    try {
      return this.router.find(method, path, query);
    } catch {
      return undefined; // A malformed escape, which the framework refuses in its own words.
    }
  }

  private answer(exchange: Exchange, answer: unknown): void {
    const { request, route } = exchange;
    if (!isAnswer(answer) || !route.responder.canSend(answer)) return this.leave(exchange);
    const outgoing = route.responder.prepare(request, answer, this.writer.corsFor(request.origin).vary);
    if ('head' in outgoing) this.send(exchange, outgoing);
    else this.wait(exchange, outgoing, (ready) => this.send(exchange, ready));
  }

  private send(exchange: Exchange, outgoing: Outgoing): void {
    if (outgoing.length > MAX_SINGLE_WRITE) this.leave(exchange);
    else this.writer.write(exchange.connection, exchange.request, outgoing);
  }

  private leave(exchange: Exchange): void {
    const { connection, text, request } = exchange;
    this.left.set(connection.socket, exchange);
    connection.giveToNode(Buffer.from(text.slice(0, request.length), 'latin1'));
  }

  /** Calls `onValue`, unless the promise rejects or the wait is abandoned first. */
  private wait<T>(exchange: Exchange, promise: Promise<T>, onValue: (value: T) => void): void {
    const { connection } = exchange;
    const stopWaiting = () => {
      if (connection.abandon !== abandon) return false;
      connection.abandon = undefined;
      connection.resume();
      return true;
    };
    const abandon = () => {
      if (stopWaiting()) this.leave(exchange);
    };
    connection.abandon = abandon;
    connection.pause();
    promise.then((value) => {
      try {
        if (stopWaiting()) onValue(value);
      } catch (error) {
        this.fail(exchange, error);
      }
    }, abandon);
  }

  private fail(exchange: Exchange, error: unknown): void {
    const failure = Promise.reject(error);
    this.wait({ ...exchange, result: failure }, failure, () => {});
  }
}
