import {
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
  NotFoundException,
  Res,
  UseInterceptors,
} from '@nestjs/common';
import type { IncomingMessage } from 'node:http';
import { mergeMap, type Observable } from 'rxjs';
import { Answer } from '../cache/answer.js';
import { HttpErrorsInterceptor } from './http-errors.interceptor.js';
import { cacheStatus, type Reply, Responder, type ResponderOptions } from './responder.js';

/**
 * For a route that returns `cache.read(key)`, on Express or Fastify. The answer goes out as its ready
 * bytes, past any serializer. An absent key is a 404, a malformed one a 400, and an outage a 503.
 */
export function SendAnswer(options?: ResponderOptions): MethodDecorator {
  return (controller, route, descriptor) => {
    // Nest leaves the response to a route that takes @Res(), so the route gets it as one more parameter.
    const parameters = Reflect.getMetadata('design:paramtypes', controller, route) as unknown[];
    Res()(controller, route, parameters.length);
    const sender = new AnswerSender(new Responder(options));
    UseInterceptors(new HttpErrorsInterceptor(), sender)(controller, route, descriptor);
  };
}

class AnswerSender implements NestInterceptor {
  constructor(private readonly responder: Responder) {}

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<void> {
    return next.handle().pipe(mergeMap((answer) => this.send(context, answer)));
  }

  private send(context: ExecutionContext, answer: unknown): Promise<void> {
    if (!(answer instanceof Answer)) {
      throw new TypeError(
        `${context.getClass().name}.${context.getHandler().name} has @SendAnswer(), so it must return what cache.read() gives.`,
      );
    }
    const http = context.switchToHttp();
    const reply = http.getResponse<Reply>();
    const { body, source } = answer;
    if (body) return this.responder.reply(http.getRequest<IncomingMessage>(), reply, { body, source });
    reply.header('Cache-Status', cacheStatus(source));
    reply.header('Cache-Control', 'no-store');
    throw new NotFoundException();
  }
}
