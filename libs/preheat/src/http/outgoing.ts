import type { ServerResponse } from 'node:http';
import { pipeline, Readable } from 'node:stream';
import type { ReadyBody } from '../cache/ready-body.js';
import { streamOf } from './long-body.js';

type Header = readonly [name: string, value: string];

/** The status and the headers that many answers of a route share. */
export interface Head {
  readonly status: 200 | 304 | 404;
  readonly headers: readonly Header[];
  /** The fast lane keeps the head's bytes here. */
  encoded?: { second: number; cors: object; bytes: Buffer };
}

/** An answer as it goes out to one request. */
export interface Outgoing {
  readonly head: Head;
  readonly etag: string | undefined;
  /** A 304 has none. */
  readonly body: ReadyBody | undefined;
  readonly length: number;
  /** The body is too long to compress and keep, so it is compressed as the client reads. */
  readonly needsGzip: boolean;
}

/** The part of Fastify's reply that is used here. */
export interface FastifyReply {
  readonly raw: ServerResponse;
  readonly sent: boolean;
  getHeader(name: string): string | number | string[] | undefined;
  header(name: string, value: string): unknown;
  status(code: number): { send(content?: Buffer | Readable): unknown };
}

/** A longer body is streamed from its parts, so that a client that reads slowly holds no copy of it. */
export const MAX_SINGLE_WRITE = 256 * 1024;

export function writeResponse(
  method: string | undefined,
  response: ServerResponse | FastifyReply,
  outgoing: Outgoing,
): void {
  const { head, etag, body, length, needsGzip } = outgoing;
  const content = contentOf(method, outgoing);
  setHeaders(response, head);
  if (etag !== undefined) setHeader(response, 'ETag', etag);
  if (body && !needsGzip) setHeader(response, 'Content-Length', String(length));
  if ('raw' in response) return void response.status(head.status).send(content);
  response.statusCode = head.status;
  if (content instanceof Readable) pipeline(content, response, () => {});
  else response.end(content);
}

export function setHeaders(response: ServerResponse | FastifyReply, { headers }: Head): void {
  for (const [name, value] of headers) setHeader(response, name, value);
}

/** As Node's `setHeader` would leave them. Those with no value are skipped. */
export function lastOfEachName(headers: readonly (readonly [string, string | undefined])[]): Header[] {
  const byName = new Map<string, Header>();
  for (const [name, value] of headers) if (value !== undefined) byName.set(name.toLowerCase(), [name, value]);
  return [...byName.values()];
}

function setHeader(response: ServerResponse | FastifyReply, name: string, value: string): void {
  if ('raw' in response) response.header(name, value);
  else response.setHeader(name, value);
}

function contentOf(
  method: string | undefined,
  { body, length, needsGzip }: Outgoing,
): Buffer | Readable | undefined {
  // Fastify measures whatever else a HEAD is given, and would give a 304 a length of 0.
  if (method === 'HEAD') return Readable.from([]);
  if (!body || length <= MAX_SINGLE_WRITE) return body?.bytes;
  return streamOf(body.chunks, needsGzip);
}
