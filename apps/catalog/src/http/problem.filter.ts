import { type ArgumentsHost, Catch, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { problemFor } from './problem.js';

/** Answers every error that reaches Nest with a problem document. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    const { raw: response } = host.switchToHttp().getResponse<FastifyReply>().hijack();
    const problem = problemFor(error);
    if (response.headersSent) {
      response.destroy();
      return;
    }
    // The rest of a body that is too large is not worth reading.
    if (problem.status === 413) response.setHeader('Connection', 'close');
    problem.send(response);
  }
}
