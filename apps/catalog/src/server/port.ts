import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type { Config } from '../config.js';
import { describeError } from '../describe-error.js';
import { PAGE_HEADERS, problemPage } from '../storefront/templates.js';

/** Longer than a load balancer's idle timeout (commonly 60 s), which would otherwise reuse a closed socket. */
const KEEP_ALIVE_MS = 72_000;
const LAST_REQUESTS_MS = 15_000;

/** What answers once the application has started. */
export interface Handler {
  listener: RequestListener;
  /** Puts the fast lane in front of the server. */
  attach(server: Server): void;
  /** Sends every request to `listener` from now on. */
  drain(): void;
}

/** The HTTP server. It opens before the application exists, and closes before that stops. */
export class Port {
  /** What the readiness probe says until the application takes over. Anyone can read it, so it quotes no error. */
  startingStep = 'Starting';
  private handler?: Handler;
  private draining = false;
  private readonly server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (this.draining) response.setHeader('Connection', 'close');
    if (this.handler) this.handler.listener(request, response);
    else this.answerWhileStarting(request, response);
  });

  constructor() {
    const sockets = new Set<Socket>();
    this.server.on('connection', (socket: Socket) => {
      sockets.add(socket.once('close', () => sockets.delete(socket)));
    });
    // Node takes a connection for idle once its answer is ended, however much of that is still unsent.
    const closeIdleConnections = this.server.closeIdleConnections.bind(this.server);
    this.server.closeIdleConnections = () => {
      if ([...sockets].every(({ writableLength }) => writableLength === 0)) closeIdleConnections();
    };
  }

  /** Returns the address at which this machine reaches it. */
  async open({ HOST: host, PORT: port }: Config): Promise<string> {
    await once(this.server.listen({ host, port, backlog: 4_096 }), 'listening').catch((error: unknown) => {
      throw new Error(
        `Cannot listen on ${host}:${port} (${describeError(error)}). Set another PORT or HOST.`,
      );
    });
    const bound = this.server.address() as AddressInfo;
    const address = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address;
    return `http://${address.includes(':') ? `[${address}]` : address}:${bound.port}`;
  }

  handOver(handler: Handler): void {
    this.handler = handler;
    handler.attach(this.server);
    if (this.draining) handler.drain();
  }

  /** From now on each answer ends its connection, so no client sends into one that we are closing. */
  drain(): void {
    this.draining = true;
    this.handler?.drain();
  }

  /** Takes no more connections, and waits for the requests under way. */
  async close(): Promise<void> {
    // A request that began before the drain leaves its connection open.
    const sweep = setInterval(() => this.server.closeIdleConnections(), 100);
    const cutOff = setTimeout(() => this.server.closeAllConnections(), LAST_REQUESTS_MS);
    await new Promise((resolve) => this.server.close(resolve));
    clearInterval(sweep);
    clearTimeout(cutOff);
  }

  private answerWhileStarting({ url, headers }: IncomingMessage, response: ServerResponse): void {
    const send = (status: number, type: string, body: object | string, more = {}) =>
      response
        .writeHead(status, { 'Content-Type': type, 'Cache-Control': 'no-store', ...more })
        .end(typeof body === 'string' ? body : JSON.stringify(body));
    const path = url?.split('?')[0];

    if (path === '/health/live') {
      send(200, 'application/json', { status: 'ok' });
    } else if (path === '/health/ready') {
      const details = { startup: { status: 'down', message: this.startingStep } };
      send(503, 'application/json', { status: 'error', info: {}, error: details, details });
    } else {
      response.setHeader('Retry-After', '1');
      const problem = {
        title: 'Service Unavailable',
        status: 503,
        detail: 'The service is starting. Try again shortly.',
      };
      if (headers.accept?.includes('text/html'))
        send(503, 'text/html; charset=utf-8', problemPage(problem), PAGE_HEADERS);
      else send(503, 'application/problem+json', { type: 'about:blank', ...problem });
    }
  }
}
