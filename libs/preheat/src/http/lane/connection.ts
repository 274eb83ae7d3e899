import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { RawSocket } from './raw-socket.js';

/** Answers the request that `bytes` begin with and returns its length, or returns 0 to leave it to Node. */
export type Offer = (bytes: Buffer, connection: Connection) => number;

const BLANK_LINE = Buffer.from('\r\n\r\n');

/**
 * Stands between a socket and `node:http`, and lets one request through at a time. Until its answer
 * is written, nothing more is read, so a client that pipelines and never reads costs one answer.
 *
 * `node:http` keeps the socket, with its timeouts and its place in a drain. Whenever its parser is
 * between two messages, the next request is first offered to the fast lane.
 */
export class Connection {
  /** Gives the request that the lane is working on to Node after all. Set by the lane while it waits. */
  abandon: (() => void) | undefined = undefined;
  readonly raw: RawSocket;
  private held: Buffer | undefined = undefined;
  private hasEnded = false;
  private isPaused = false;
  private isBetweenMessages = false;
  /** Node's newest response, and whether it is written. Those before it are written first. */
  private response: ServerResponse | undefined = undefined;
  private isAnswered = true;
  private wasQueued = false;
  private nodeWantsMore = true;
  private readonly pushToNode: (bytes: Buffer | null) => boolean;
  private readonly startReading: () => void;

  constructor(
    readonly socket: Socket,
    private readonly offer: Offer,
  ) {
    this.pushToNode = socket.push.bind(socket);
    this.startReading = socket._read.bind(socket, 0);
    socket._read = () => {
      if (!this.held) this.startReading();
    };
    // Node's parser reads straight from the kernel until someone else listens for data.
    const listener = () => {};
    socket.on('data', listener).off('data', listener);
    this.raw = new RawSocket(socket, (bytes) => this.receive(bytes));
    this.startReading();
  }

  /** Must hear of each request that Node parses. */
  follow(response: ServerResponse): void {
    this.response = response;
    this.isAnswered = false;
    this.wasQueued = !response.socket;
    response.once('socket', () => this.proceedSoon());
    response.once('finish', () => {
      if (this.response !== response) return;
      this.isAnswered = true;
      this.proceedSoon();
    });
  }

  /** The lane is not done with its request yet. */
  pause(): void {
    this.isPaused = true;
  }

  resume(): void {
    this.isPaused = false;
    this.proceedSoon();
  }

  /**
   * Only Node's parser knows where a message ends. The last byte goes in on its own: if that very byte
   * completes a request, the parser holds nothing of the next one.
   */
  giveToNode(bytes: Buffer): void {
    if (bytes.length > 1) this.pushToNode(bytes.subarray(0, -1));
    const completed = this.completed;
    this.nodeWantsMore = this.pushToNode(bytes.subarray(-1));
    this.isBetweenMessages = this.completed !== undefined && this.completed !== completed;
  }

  private get completed(): ServerResponse | undefined {
    return this.response?.req.complete ? this.response : undefined;
  }

  /** Node gets the body of the request that it is answering, and nothing else until it has answered. */
  private get mustWait(): boolean {
    return this.isPaused || (!this.isAnswered && (this.completed !== undefined || !this.response?.socket));
  }

  /** Returns whether to read on. */
  private receive(bytes: Buffer | null): boolean {
    // With no parser, the socket has been upgraded to another protocol.
    const isHttp = (this.socket as { parser?: unknown }).parser != null;
    // The end of input makes Node drop what it has not answered, so the end waits behind pipelined requests.
    const mustHold = bytes ? isHttp : this.isPaused || (this.wasQueued && this.mustWait);
    if (!this.held && !mustHold) return this.pushToNode(bytes);

    if (!bytes) this.hasEnded = true;
    else this.held = this.held ? Buffer.concat([this.held, bytes]) : bytes;
    this.takeNext();
    return !this.held && this.nodeWantsMore;
  }

  private takeNext(): void {
    const { held } = this;
    if (!held || this.mustWait) return;
    this.nodeWantsMore = true;
    let length = this.isBetweenMessages && this.socket.writable ? this.offer(held, this) : 0;
    if (length === 0) {
      length = this.lengthForNode(held);
      this.giveToNode(held.subarray(0, length));
    }
    this.held = length < held.length ? held.subarray(length) : undefined;
    if (this.held) this.proceedSoon();
  }

  /** Up to where a request is likely to end. A wrong guess costs only time. */
  private lengthForNode(bytes: Buffer): number {
    if (this.response?.req.complete === false) return bytes.length;
    // The blank line may have begun in the chunk before.
    const lineEnd = bytes.subarray(0, 2).indexOf('\n');
    if (lineEnd >= 0) return lineEnd + 1;
    const headEnd = bytes.indexOf(BLANK_LINE);
    return headEnd < 0 ? bytes.length : headEnd + BLANK_LINE.length;
  }

  /** After the other connections have had their turn. */
  private proceedSoon(): void {
    if (!this.held && !this.hasEnded) return;
    setImmediate(() => {
      if (this.socket.destroyed) return;
      const hadRequests = this.held !== undefined;
      this.takeNext();
      this.wasQueued ||= hadRequests;
      if (this.held) return;
      if (!this.hasEnded) return this.startReading();
      if (this.mustWait) return;
      this.hasEnded = false;
      this.pushToNode(null);
    });
  }
}
