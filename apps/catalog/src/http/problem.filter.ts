import { type ArgumentsHost, Catch, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { CONTENT_TYPES } from './content-types.js';
import { type Problem, problemFor } from './problem.js';

export interface PageStyle {
  headers?: Record<string, string>;
  /** Shows a problem to a browser as HTML. */
  problemPage?: (problem: Problem) => string;
}

/** Answers every error that reaches Nest with a problem document, or with a page where a browser expects one. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  /** `styleOfUnknownPaths` is for an address that no route has, which a person may have typed. */
  constructor(
    private readonly style: PageStyle = {},
    private readonly styleOfUnknownPaths = style,
  ) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    const problem = problemFor(error);
    if (reply.raw.headersSent) return void reply.raw.destroy();
    // The rest of a body that is too large is not worth reading.
    if (problem.status === 413) reply.header('Connection', 'close');
    reply.status(problem.status).headers(problem.headers);

    const { problemPage, headers } = reply.request.is404 ? this.styleOfUnknownPaths : this.style;
    if (problemPage && reply.request.headers.accept?.includes('text/html')) {
      reply.headers({ ...headers, 'Content-Type': CONTENT_TYPES['.html'] }).send(problemPage(problem));
    } else {
      reply.send(problem.bytes);
    }
  }
}
