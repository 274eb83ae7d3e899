import {
  BadRequestException,
  type CallHandler,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
  ServiceUnavailableException,
} from '@nestjs/common';
import { catchError, type Observable, throwError } from 'rxjs';
import { InvalidKeyError, UnavailableError } from '../errors.js';

/** What Express's response and Fastify's reply have in common. */
export interface Reply {
  header(name: string, value: string): unknown;
}

/** Turns a cache's refusals into Nest's own exceptions, which the application's filters then format. */
@Injectable()
export class HttpErrorsInterceptor implements NestInterceptor {
  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    if (context.getType() !== 'http') return next.handle();
    const reply = context.switchToHttp().getResponse<Reply>();
    return next.handle().pipe(catchError((error: unknown) => throwError(() => httpErrorFor(error, reply))));
  }
}

export function httpErrorFor(cause: unknown, reply: Reply): unknown {
  if (cause instanceof InvalidKeyError) return new BadRequestException(cause.message, { cause });
  if (!(cause instanceof UnavailableError)) return cause;
  reply.header('Retry-After', String(cause.retryAfterSeconds));
  reply.header('Cache-Control', 'no-store');
  // The cause's own message can name a host.
  return new ServiceUnavailableException('Try again in a moment.', { cause });
}
