import { Inject, NotFoundException, Optional, Res } from '@nestjs/common';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ReadyBody } from '../cache/ready-body.js';
import type { Settings } from '../settings.js';
import { AnswerServer } from './answer-server.js';
import { httpErrorFor, type Reply } from './http-errors.interceptor.js';
import { type AnswerRoute, SENDS_ANSWERS } from './lane/lane-routes.js';
import { inTurn } from './long-body.js';
import { type FastifyReply, MAX_SINGLE_WRITE, type Outgoing, setHeaders } from './outgoing.js';
import { isAnswer, Responder, type ResponderOptions } from './responder.js';

export interface SendAnswerOptions extends Omit<ResponderOptions, 'absent'> {
  /** For a public route: answer it straight from the socket, as long as nothing else would run for it. */
  lane?: boolean;
  /** For an absent key: the message of the `NotFoundException`, or the whole body of the 404. */
  absent?: string | ReadyBody;
}

type Handler = (this: Controller, ...parameters: unknown[]) => unknown;
type Response = Reply & (ServerResponse | (FastifyReply & { request: IncomingMessage }));
/** Nest injects the server, except in a test that leaves `PreheatModule` out. */
type Controller = { [SENDS_ANSWERS]?: AnswerServer };

/**
 * For a route that returns `cache.read(key)`, on Express or Fastify. The answer goes out as its ready
 * bytes, past any serializer. An absent key is a 404, a malformed one a 400, and an outage a 503.
 */
export function SendAnswer(options: SendAnswerOptions = {}): MethodDecorator {
  return (prototype: Controller, name, descriptor: PropertyDescriptor) => {
    const handler = descriptor.value as Handler;
    const types = Reflect.getMetadata('design:paramtypes', prototype, name) as unknown[] | undefined;
    const route = new SendingRoute(name, handler, (types ?? handler).length, options);
    // Nest leaves the response to a route that takes @Res(), so the route gets it as one more parameter.
    Res()(prototype, name, route.responseAt);
    prototype[SENDS_ANSWERS] = undefined;
    Inject(AnswerServer)(prototype, SENDS_ANSWERS);
    Optional()(prototype, SENDS_ANSWERS);
    descriptor.value = route.method;
  };
}

let turn: Promise<void> | undefined;
/** Answers that go out one after another cost the kernel, and the client, far less than ones spread over a turn. */
const endOfTurn = () => (turn ??= nextTurn().then(() => (turn = undefined)));

class SendingRoute implements AnswerRoute {
  /** Takes the handler's place. Called with no response, by the lane or a test, it just gives the answer. */
  readonly method: Handler;
  /** One for each application, whose settings are its defaults. */
  private readonly responders = new WeakMap<object, Responder>();

  constructor(
    readonly name: string | symbol,
    private readonly handler: Handler,
    readonly responseAt: number,
    private readonly options: SendAnswerOptions,
  ) {
    const send = this.send.bind(this);
    this.method = function (...parameters) {
      const response = parameters[responseAt] as Response | undefined;
      return response
        ? send(this, parameters.slice(0, responseAt), response)
        : handler.apply(this, parameters);
    };
    Object.defineProperty(this.method, 'name', { value: handler.name });
    // Other decorators keep their metadata on the method itself.
    for (const key of Reflect.getOwnMetadataKeys(handler)) {
      Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, handler), this.method);
    }
  }

  private async send(controller: Controller, parameters: unknown[], response: Response): Promise<unknown> {
    const server = controller[SENDS_ANSWERS];
    const responder = this.responderFor(server?.settings);
    const [request, raw] = 'raw' in response ? [response.request, response.raw] : [response.req, response];
    try {
      const begun = this.options.lane ? server?.reach(request, raw, controller, this, responder) : undefined;
      const answer = await (begun ?? this.handler.apply(controller, parameters));
      if (!isAnswer(answer)) {
        throw new TypeError(
          `${controller.constructor.name}.${String(this.name)} has @SendAnswer(), so it must return what cache.read() gives.`,
        );
      }
      if (!responder.canSend(answer)) {
        setHeaders(response, (responder.prepare(request.headers, answer) as Outgoing).head);
        throw new NotFoundException(this.options.absent);
      }
      await ((answer.body?.length ?? 0) > MAX_SINGLE_WRITE ? inTurn() : endOfTurn());
      const write = () => responder.send(request, response, answer);
      if (server) server.send(raw, answer.body, write);
      else write();
    } catch (error) {
      throw httpErrorFor(error, response);
    }
    // Fastify's reply is a thenable, and a route that ends before it settles is answered twice.
    return 'raw' in response && !response.sent ? response : undefined;
  }

  private responderFor(settings: Settings | undefined): Responder {
    let responder = this.responders.get(settings ?? this);
    if (!responder) {
      const { edgeTtl = settings?.http.edgeTtl, vary = [], absent } = this.options;
      responder = new Responder({
        ...this.options,
        edgeTtl,
        vary: [...vary, ...(settings?.http.vary ?? [])],
        absent: absent instanceof ReadyBody ? absent : undefined,
      });
      this.responders.set(settings ?? this, responder);
    }
    return responder;
  }
}
