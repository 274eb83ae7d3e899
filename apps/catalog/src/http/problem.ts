import { type ServerResponse, STATUS_CODES } from 'node:http';
import { HttpException, Logger } from '@nestjs/common';
import { InvalidKeyError, isOutage, UnavailableError } from 'nestjs-preheat';
import { z } from 'zod';
import { OpenQuestions, type Question, questionSchema } from '../import/questions.js';
import {
  ConflictError,
  type FieldFault,
  InvalidInputError,
  NoSuchRecordError,
  OutdatedError,
  ReusedKeyError,
  ShortageError,
  WriteOutageError,
} from './faults.js';

export const PROBLEM_TYPE = 'application/problem+json';

export const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    errors: z.array(z.object({ field: z.string(), message: z.string() })).optional(),
    questions: z.array(questionSchema).optional().describe('What the file of an import leaves open.'),
  })
  .describe('An RFC 9457 problem document.');

type Headers = Record<string, string>;

/** An RFC 9457 problem document, serialized once so that a common one can be kept and sent again. */
export class Problem {
  readonly title: string;
  readonly bytes: Buffer;
  readonly headers: Headers;

  constructor(
    readonly status: number,
    readonly detail: string,
    {
      headers,
      ...members
    }: { errors?: readonly FieldFault[]; questions?: Question[]; headers?: Headers } = {},
  ) {
    this.title = STATUS_CODES[status] ?? 'Error';
    this.bytes = Buffer.from(
      JSON.stringify({ type: 'about:blank', title: this.title, status, detail, ...members }),
    );
    this.headers = { 'Content-Type': PROBLEM_TYPE, 'Cache-Control': 'no-store', ...headers };
  }

  send(response: ServerResponse): void {
    response.writeHead(this.status, { ...this.headers, 'Content-Length': this.bytes.length }).end(this.bytes);
  }
}

const logger = new Logger('Http');

/** Only messages written for callers get through: a driver's may hold SQL or a connection string. */
export function problemFor(error: unknown): Problem {
  if (error instanceof InvalidInputError) return new Problem(400, error.message, { errors: error.faults });
  if (error instanceof OpenQuestions) return new Problem(400, error.message, { questions: error.questions });
  if (error instanceof InvalidKeyError) return new Problem(400, error.message);
  if (error instanceof NoSuchRecordError) return new Problem(404, error.message);
  if (error instanceof ConflictError) return new Problem(409, error.message);
  if (error instanceof ShortageError) return new Problem(409, error.message, { errors: error.faults });
  if (error instanceof ReusedKeyError) return new Problem(422, error.message);
  if (error instanceof OutdatedError) return new Problem(412, error.message);
  if (error instanceof WriteOutageError) return unavailable(1, error.message);
  if (error instanceof UnavailableError) return unavailable(error.retryAfterSeconds);
  if (error instanceof HttpException && error.cause instanceof UnavailableError)
    return problemFor(error.cause);
  if (error instanceof HttpException) return refusal(error.getStatus(), error.message);
  if (isOutage(error)) return unavailable(1);

  // The stack alone: a failed query also carries its SQL and parameters.
  logger.error('A request failed', error instanceof Error ? error.stack : String(error));
  return new Problem(500, 'The request failed. The cause is in the service’s log.');
}

function unavailable(
  retryAfterSeconds: number,
  detail = 'The database is busy or out of reach. Try again shortly.',
): Problem {
  return new Problem(503, detail, {
    headers: { 'Retry-After': String(retryAfterSeconds) },
  });
}

function refusal(status: number, detail: string): Problem {
  return new Problem(status, detail, { headers: status === 401 ? { 'WWW-Authenticate': 'Bearer' } : {} });
}
