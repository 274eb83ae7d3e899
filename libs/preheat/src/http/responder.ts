import Negotiator from 'negotiator';
import {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
  validateHeaderName,
  validateHeaderValue,
} from 'node:http';
import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import type { Source } from '../cache/answer.js';
import { ReadyBody } from '../cache/ready-body.js';
import { type Duration, toMilliseconds } from '../time/duration.js';

/** What a cache's `read` or the `Composer` gives, or any other ready bytes. No body is a 404. */
export interface ReadyAnswer {
  readonly body: ReadyBody | undefined;
  readonly source: Source;
}

export interface ResponderOptions {
  /**
   * Lets shared caches keep an answer for between one and two times this long, which adds to the
   * freshness bound. By default, or with `false`, they must revalidate every time.
   */
  edgeTtl?: Duration | false;
  /** For answers that are personal, or must never be reused. */
  noStore?: boolean;
  /** Sent with every answer. */
  headers?: Readonly<Record<string, string>>;
  /** Request headers that the answer depends on, besides `Accept-Encoding`. */
  vary?: readonly string[];
  /** The body of the 404 for an absent key. */
  absent?: ReadyBody;
}

type Asked = Pick<IncomingHttpHeaders, 'accept-encoding' | 'if-none-match'>;

/** An answer as it goes out to one request. */
export interface Outgoing {
  readonly status: 200 | 304 | 404;
  /** Names and values in turn. */
  readonly headers: string[];
  readonly chunks: readonly Buffer[];
  /** Of the chunks together. */
  readonly length: number;
  /** The chunks are too long to compress and keep, so they are compressed as the client reads. */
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
const MAX_GZIPPED_JOIN = 1024 * 1024;
const STREAM_SLICE = 64 * 1024;

const CACHE_STATUS: Record<Source, string> = {
  memory: 'preheat; hit; detail=memory',
  redis: 'preheat; hit; detail=redis',
  database: 'preheat; fwd=miss',
  stale: 'preheat; hit; detail=stale',
};

/** The RFC 9211 `Cache-Status` of an answer. */
export const cacheStatus = (source: Source): string => CACHE_STATUS[source];

export function isAnswer(answer: unknown): answer is ReadyAnswer {
  const { source, body } = (answer ?? {}) as Partial<ReadyAnswer>;
  return source !== undefined && source in CACHE_STATUS && (body === undefined || body instanceof ReadyBody);
}

/** Decides an answer's status, headers and encoding, for the fast lane and for the frameworks alike. */
export class Responder {
  private readonly vary: string;
  private readonly extraHeaders: string[];
  private readonly edgeSeconds: number;
  private readonly noStore: boolean;
  private readonly absent: ReadyBody | undefined;

  constructor({ edgeTtl, noStore = false, headers = {}, vary = [], absent }: ResponderOptions = {}) {
    this.vary = ['Accept-Encoding', ...vary].join(', ');
    for (const [name, value] of Object.entries({ ...headers, Vary: this.vary })) {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    }
    this.extraHeaders = Object.entries(headers).flat();
    this.edgeSeconds = edgeTtl ? toMilliseconds(edgeTtl) / 1_000 : 0;
    this.noStore = noStore;
    this.absent = absent;
  }

  /** Takes Node's or Express's response, or Fastify's reply, whose plugins then see the answer go out. */
  send(
    request: Pick<IncomingMessage, 'headers' | 'method'>,
    response: ServerResponse | FastifyReply,
    answer: ReadyAnswer,
  ): void {
    // Middleware such as CORS may have said what else the answer varies by.
    const outgoing = this.prepare(request.headers, answer, response.getHeader('vary')?.toString());
    if ('status' in outgoing) return write(request.method, response, outgoing);
    outgoing
      .then((ready) => write(request.method, response, ready))
      .catch((error: Error) => ('raw' in response ? response.raw : response).destroy(error));
  }

  /** @internal False for an absent key, if the 404 is left to the application's exception filters. */
  canSend({ body }: ReadyAnswer): boolean {
    return (body ?? this.absent) !== undefined;
  }

  /** @internal */
  prepare(asked: Asked, { body, source }: ReadyAnswer, varyAlso?: string): Outgoing | Promise<Outgoing> {
    if (!body) return this.notFound(asked, source, varyAlso);

    const isGzip = acceptsGzip(asked['accept-encoding']);
    // prettier-ignore
    const headers = [
      'ETag', isGzip ? body.gzipEtag : body.etag,
      'Cache-Status', CACHE_STATUS[source],
      'Cache-Control', this.cacheControl(source),
      'Vary', varyAlso === undefined ? this.vary : `${this.vary}, ${varyAlso}`,
    ];
    for (const header of this.extraHeaders) headers.push(header);
    const known = asked['if-none-match'];
    if (known !== undefined && body.matches(known))
      return { status: 304, headers, chunks: [], length: 0, needsGzip: false };

    headers.push('Content-Type', body.type);
    if (!isGzip) return sized(200, headers, body.chunks, body.length);
    headers.push('Content-Encoding', 'gzip');
    if (body.pieces && body.length > MAX_GZIPPED_JOIN)
      return { status: 200, headers, chunks: body.chunks, length: body.length, needsGzip: true };
    const gzipped = body.gzipped();
    return Buffer.isBuffer(gzipped)
      ? sized(200, headers, [gzipped], gzipped.length)
      : gzipped.then((bytes) => sized(200, headers, [bytes], bytes.length));
  }

  /**
   * @internal When a revalidation gives a 404 that may not be stored, nginx keeps the old answer, and serves
   * it in the next outage. A time in the past makes it store the 404 in its place, already expired.
   */
  headersOfAbsence(asked: Asked, source: Source): string[] {
    const isRevalidation = this.edgeSeconds > 0 && asked['if-none-match'] !== undefined;
    const tombstone = isRevalidation ? ['X-Accel-Expires', '@1'] : [];
    return [...tombstone, 'Cache-Status', CACHE_STATUS[source], 'Cache-Control', 'no-store'];
  }

  private notFound(asked: Asked, source: Source, vary: string | undefined): Outgoing {
    const { absent } = this;
    const headers = this.headersOfAbsence(asked, source);
    if (vary !== undefined) headers.push('Vary', vary);
    if (absent) headers.push('Content-Type', absent.type);
    return sized(404, headers, absent?.chunks ?? [], absent?.length ?? 0);
  }

  private cacheControl(source: Source): string {
    if (this.noStore || source === 'stale') return 'no-store';
    if (this.edgeSeconds === 0) return 'no-cache';
    return `max-age=0, s-maxage=${Math.round(this.edgeSeconds * (1 + Math.random()))}`;
  }
}

function sized(status: 200 | 404, headers: string[], chunks: readonly Buffer[], length: number): Outgoing {
  headers.push('Content-Length', String(length));
  return { status, headers, chunks, length, needsGzip: false };
}

function write(
  method: string | undefined,
  response: ServerResponse | FastifyReply,
  outgoing: Outgoing,
): void {
  const { status, headers } = outgoing;
  const content = contentOf(method, outgoing);
  setHeaders(response, headers);
  if ('raw' in response) return void response.status(status).send(content);
  response.statusCode = status;
  if (content instanceof Readable) pipeline(content, response, () => {});
  else response.end(content);
}

export function setHeaders(response: ServerResponse | FastifyReply, headers: readonly string[]): void {
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at] as string;
    const value = headers[at + 1] as string;
    if ('raw' in response) response.header(name, value);
    else response.setHeader(name, value);
  }
}

function contentOf(
  method: string | undefined,
  { chunks, length, needsGzip }: Outgoing,
): Buffer | Readable | undefined {
  // Fastify measures whatever else a HEAD is given, and would give a 304 a length of 0.
  if (method === 'HEAD') return Readable.from([]);
  if (length <= MAX_SINGLE_WRITE) return chunks.length > 1 ? Buffer.concat(chunks, length) : chunks[0];
  const stream = Readable.from(slicesOf(chunks), { objectMode: false });
  return needsGzip ? pipeline(stream, createGzip(), () => {}) : stream;
}

/** Short writes show whether a slow client is still reading. */
function* slicesOf(chunks: readonly Buffer[]): Generator<Buffer> {
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += STREAM_SLICE) yield chunk.subarray(at, at + STREAM_SLICE);
  }
}

const MAX_REMEMBERED_HEADERS = 100;
/** Clients send only a handful of different `Accept-Encoding` headers. */
const negotiated = new Map<string, boolean>();

function acceptsGzip(header: string | string[] | undefined): boolean {
  if (typeof header !== 'string') return false;
  let accepts = negotiated.get(header);
  if (accepts === undefined) {
    accepts =
      new Negotiator({ headers: { 'accept-encoding': header } }).encoding(['gzip', 'identity']) === 'gzip';
    if (negotiated.size >= MAX_REMEMBERED_HEADERS) negotiated.clear();
    negotiated.set(header, accepts);
  }
  return accepts;
}
