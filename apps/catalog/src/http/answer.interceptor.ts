import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyReply } from 'fastify';
import { catchError, map, type Observable, of } from 'rxjs';
import { AnswerWriters, DeliveryOf, type ReadyAnswer } from './answer-writer.js';

/** Sends a read route's answer when the request came through the router, as with `app.inject()`. */
@Injectable()
export class AnswerInterceptor implements NestInterceptor {
  constructor(
    private readonly reflector: Reflector,
    private readonly writers: AnswerWriters,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler<ReadyAnswer>): Observable<void> {
    const writer = this.writers.of(this.reflector.get(DeliveryOf, context.getHandler()));
    const { request, raw: response } = context.switchToHttp().getResponse<FastifyReply>().hijack();
    return next.handle().pipe(
      map((answer) => writer.send(request.raw, response, answer)),
      catchError((error) => of(writer.fail(request.raw, response, error))),
    );
  }
}
