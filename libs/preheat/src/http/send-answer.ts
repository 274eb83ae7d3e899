import { Inject, NotFoundException, Optional, Res } from '@nestjs/common';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { ReadyBody } from '../cache/ready-body.js';
import { Settings } from '../settings.js';
import { httpErrorFor, type Reply } from './http-errors.interceptor.js';
import {
  cacheStatus,
  type FastifyReply,
  type ReadyAnswer,
  Responder,
  type ResponderOptions,
} from './responder.js';

export interface SendAnswerOptions extends Omit<ResponderOptions, 'absent'> {
  /** For a public route: answer it straight from the socket, as long as nothing else would run for it. */
  lane?: boolean;
  /** For an absent key: the message of the `NotFoundException`, or the whole body of the 404. */
  absent?: string | ReadyBody;
}

type Handler = (this: object, ...parameters: unknown[]) => unknown;
type Response = Reply & (ServerResponse | (FastifyReply & { request: IncomingMessage }));

const SETTINGS = Symbol('preheat settings');

/**
 * For a route that returns `cache.read(key)`, on Express or Fastify. The answer goes out as its ready
 * bytes, past any serializer. An absent key is a 404, a malformed one a 400, and an outage a 503.
 */
export function SendAnswer(options: SendAnswerOptions = {}): MethodDecorator {
  return (controller, name, descriptor: PropertyDescriptor) => {
    const handler = descriptor.value as Handler;
    const types = Reflect.getMetadata('design:paramtypes', controller, name) as unknown[] | undefined;
    // Nest leaves the response to a route that takes @Res(), so the route gets it as one more parameter.
    const responseAt = (types ?? handler).length;
    Res()(controller, name, responseAt);
    Inject(Settings)(controller, SETTINGS);
    Optional()(controller, SETTINGS);

    const absent = options.absent instanceof ReadyBody ? options.absent : undefined;
    const responders = new WeakMap<object, Responder>();
    const responderFor = (settings?: Settings) => {
      let responder = responders.get(settings ?? options);
      if (!responder) {
        const { edgeTtl = settings?.http.edgeTtl, vary = [] } = options;
        responder = new Responder({
          ...options,
          absent,
          edgeTtl,
          vary: [...vary, ...(settings?.http.vary ?? [])],
        });
        responders.set(settings ?? options, responder);
      }
      return responder;
    };

    async function send(instance: { [SETTINGS]?: Settings }, parameters: unknown[], response: Response) {
      let answer: unknown;
      try {
        answer = await handler.apply(instance, parameters);
      } catch (error) {
        throw httpErrorFor(error, response);
      }
      if (!isAnswer(answer)) {
        throw new TypeError(
          `${instance.constructor.name}.${String(name)} has @SendAnswer(), so it must return what cache.read() gives.`,
        );
      }
      if (!answer.body && !absent) {
        response.header('Cache-Status', cacheStatus(answer.source));
        response.header('Cache-Control', 'no-store');
        throw new NotFoundException(options.absent);
      }
      responderFor(instance[SETTINGS]).send(
        'raw' in response ? response.request : response.req,
        response,
        answer,
      );
      // Fastify's reply is a thenable, and a route that ends before it settles is answered twice.
      return 'raw' in response && !response.sent ? response : undefined;
    }

    descriptor.value = standIn(handler, function (...parameters) {
      const response = parameters[responseAt] as Response | undefined;
      return response
        ? send(this, parameters.slice(0, responseAt), response)
        : handler.apply(this, parameters);
    });
  };
}

function isAnswer(answer: unknown): answer is ReadyAnswer {
  const { source, body } = (answer ?? {}) as Partial<ReadyAnswer>;
  return (
    source !== undefined &&
    cacheStatus(source) !== undefined &&
    (body === undefined || body instanceof ReadyBody)
  );
}

/** Other decorators keep their metadata on the method itself, so its replacement takes that over. */
function standIn(original: Handler, replacement: Handler): Handler {
  for (const key of Reflect.getOwnMetadataKeys(original)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, original), replacement);
  }
  return Object.defineProperty(replacement, 'name', { value: original.name });
}
