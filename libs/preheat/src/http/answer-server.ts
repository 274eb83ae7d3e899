import {
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleDestroy,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import { Http2ServerResponse } from 'node:http2';
import type { Socket } from 'node:net';
import type { ReadyBody } from '../cache/ready-body.js';
import { UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import { Connection } from './lane/connection.js';
import { FastLane } from './lane/fast-lane.js';
import { type AnswerRoute, LaneRoutes } from './lane/lane-routes.js';
import { type CorsHeaders, LaneWriter } from './lane/lane-writer.js';
import { MAX_SINGLE_WRITE } from './outgoing.js';
import type { Responder } from './responder.js';
import { UnreadAnswers } from './unread-answers.js';

/** How long a request may wait on the lane: less than the shortest keep-alive timeout. */
const LONGEST_WAIT_MS = 500;
/** About what Node's objects for one request take. */
const REQUEST_BYTES = 3_000;

interface Attachment {
  readonly lane: FastLane | undefined;
  readonly listener: RequestListener;
}

/**
 * Puts the fast lane, and the limits on clients that do not read, in front of an HTTP server. It does so
 * for Nest's own server by itself, if the application has a `@SendAnswer` route.
 */
@Injectable()
export class AnswerServer implements OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown {
  private readonly servers = new Map<Server | undefined, Attachment>();
  private readonly connections = new Map<Socket, Connection>();
  private waitTimer: NodeJS.Timeout | undefined;

  constructor(
    /** @internal */ readonly settings: Settings,
    private readonly unread: UnreadAnswers,
    private readonly routes: LaneRoutes,
    private readonly host: HttpAdapterHost,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const server = this.host.httpAdapter?.getHttpServer() as Server | undefined;
    // A server for HTTP/2 alone has no such method, no pipelining and no lane.
    if (!server?.closeIdleConnections || !this.routes.sendsAnswers) return;
    if (this.settings.http.lane) await this.routes.learnNestsOwn();
    const { router } = this.routes;
    const intercept = (one: Server) => {
      const [first, ...others] = one.listeners('request');
      this.intercept(one, others.length === 0 && first === router?.listener);
    };
    intercept(server);
    router?.onOtherServer?.(intercept);
  }

  onModuleDestroy(): void {
    this.closeLane();
  }

  onApplicationShutdown(): void {
    clearInterval(this.waitTimer);
  }

  /**
   * For a server of your own that passes its requests to the application. The lane skips its listener, so
   * that may add nothing to an answer but `cors`. On this server, a client that stalls on any route is cut off.
   */
  attach(server: Server, { cors }: { cors?: CorsHeaders } = {}): void {
    this.intercept(server, true, cors);
    server.on('connection', (socket: Socket) => this.unread.hold(socket, [], 0));
  }

  /** From now on every request goes through `node:http`, those that the lane is waiting on included. */
  closeLane(): void {
    for (const { lane } of this.servers.values()) if (lane) lane.isOpen = false;
    this.abandonWaits();
  }

  /** @internal Called as a route that asks for the lane is reached. Gives its result, if the lane has called it already. */
  reach(
    request: object,
    response: ServerResponse,
    controller: object,
    route: AnswerRoute,
    responder: Responder,
  ) {
    const { socket, method } = response.req;
    const server = serverOf(socket);
    const { lane, listener } = this.servers.get(server) ?? {};
    if (!lane || response instanceof Http2ServerResponse || (method !== 'GET' && method !== 'HEAD'))
      return undefined;

    const result = lane.resultFor(response.req, route);
    if (result) return result;
    // The lane would skip a listener that was added since, and Node's limits on requests and headers.
    const isPlain = server?.listenerCount('request', listener) === 1 && server.listenerCount('request') === 1;
    if (!isPlain || server.maxRequestsPerSocket || server.maxHeadersCount) lane.isOpen = false;
    else if (this.routes.admit(request, controller, route, responder) && response.shouldKeepAlive)
      this.adopt(response);
    return undefined;
  }

  /** @internal Refuses a long body if there is no room for it. Otherwise counts it for as long as it is unread. */
  send(response: ServerResponse, body: ReadyBody | undefined, write: () => void): void {
    const { socket } = response.req;
    const stream = response instanceof Http2ServerResponse ? response.stream : undefined;
    if (!body || !(stream ?? this.servers.has(serverOf(socket)))) return write();
    const streamed = body.length > MAX_SINGLE_WRITE ? body.chunks : [];
    if (streamed.length > 0 && !this.unread.makeRoom(streamed))
      throw new UnavailableError('Too many long answers are still being read.');
    write();
    if (response.writableFinished) return;
    const release = this.unread.hold(stream ?? socket, streamed, Math.min(body.length, MAX_SINGLE_WRITE));
    response.once('close', release);
  }

  private intercept(server: Server, mayHaveLane: boolean, cors?: CorsHeaders): void {
    const { router } = this.routes;
    const hasLane = mayHaveLane && this.settings.http.lane && router;
    const lane = hasLane
      ? new FastLane(server, router, new LaneWriter(server, router.headers, this.unread, cors))
      : undefined;
    const listeners = server.listeners('request') as RequestListener[];
    const dispatch = (request: IncomingMessage, response: ServerResponse) => {
      for (const each of listeners) each.call(server, request, response);
    };
    const listener: RequestListener = (request, response) => {
      const connection = this.connections.get(request.socket);
      connection?.follow(response);
      if (connection) lane?.follow(request);
      if (response.socket) dispatch(request, response);
      else this.queue(response, () => dispatch(request, response));
    };
    server.removeAllListeners('request').on('request', listener);
    this.servers.set(server, { lane, listener });

    // A drain begins with this, and Node takes a connection that waits on the lane for idle.
    const closeIdleConnections = server.closeIdleConnections.bind(server);
    server.closeIdleConnections = () => {
      this.abandonWaits();
      closeIdleConnections();
    };
    this.waitTimer ??= setInterval(() => this.abandonWaits(), LONGEST_WAIT_MS).unref();
  }

  /** Node hands over pipelined requests all at once. Each waits here until the answers before it are written. */
  private queue(response: ServerResponse, dispatch: () => void): void {
    const { socket } = response.req;
    if (socket.destroyed) return;
    if (!this.unread.makeRoom()) return void socket.destroy();
    this.adopt(response);
    const release = this.unread.hold(socket, [], REQUEST_BYTES);
    response.once('socket', () => {
      release();
      setImmediate(dispatch);
    });
  }

  /** Only a connection that has used the lane's routes or has pipelined pays for being looked at. */
  private adopt(response: ServerResponse): void {
    const { socket } = response.req;
    if (this.connections.has(socket) || socket.destroyed) return;
    const lane = this.servers.get(serverOf(socket))?.lane;
    const connection: Connection = new Connection(socket, (bytes) => lane?.take(bytes, connection) ?? 0);
    connection.follow(response);
    this.connections.set(socket, connection);
    socket.once('close', () => this.connections.delete(socket));
  }

  /** Node's timeouts know only of requests that Node has. */
  private abandonWaits(): void {
    for (const { lane } of this.servers.values()) lane?.writer.flush();
    for (const connection of this.connections.values()) connection.abandon?.();
  }
}

const serverOf = (socket: Socket) => (socket as { server?: Server }).server;
