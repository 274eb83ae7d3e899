import Negotiator from 'negotiator';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Answer, Source } from '../cache/answer.js';
import type { ReadyBody } from '../cache/ready-body.js';
import { type Duration, toMilliseconds } from '../time/duration.js';

export interface ResponderOptions {
  /**
   * Lets shared caches keep an answer for between one and two times this long, which adds to the
   * freshness bound. By default they must revalidate every time.
   */
  edgeTtl?: Duration;
  /** For answers that are personal, or must never be reused. */
  noStore?: boolean;
  /** Sent with every answer. */
  headers?: Readonly<Record<string, string>>;
  /** Request headers that the answer depends on, besides `Accept-Encoding`. */
  vary?: readonly string[];
}

type Request = Pick<IncomingMessage, 'headers'>;

/** What Express's response and Fastify's reply have in common. */
export interface Reply {
  getHeader(name: string): string | number | string[] | undefined;
  header(name: string, value: string): unknown;
  status(code: number): { send(bytes?: Buffer): unknown };
}

const CACHE_STATUS: Record<Source, string> = {
  memory: 'preheat; hit; detail=memory',
  redis: 'preheat; hit; detail=redis',
  database: 'preheat; fwd=miss',
  stale: 'preheat; hit; detail=stale',
};

/** The RFC 9211 `Cache-Status` of an answer. */
export const cacheStatus = (source: Source): string => CACHE_STATUS[source];

/** Writes cached answers on Node's own request and response, which Express and Fastify both expose. */
export class Responder {
  private readonly vary: string;
  private readonly extraHeaders: string[];
  private readonly edgeSeconds: number;
  private readonly noStore: boolean;

  constructor({ edgeTtl, noStore = false, headers = {}, vary = [] }: ResponderOptions = {}) {
    this.vary = ['Accept-Encoding', ...vary].join(', ');
    this.extraHeaders = Object.entries(headers).flat();
    this.edgeSeconds = edgeTtl === undefined ? 0 : toMilliseconds(edgeTtl) / 1_000;
    this.noStore = noStore;
  }

  /** An answer with no body is a bare 404. */
  send(
    request: IncomingMessage,
    response: ServerResponse,
    { body, source }: Pick<Answer<unknown>, 'body' | 'source'>,
  ): void {
    if (!body)
      return void response
        .writeHead(404, ['Cache-Status', CACHE_STATUS[source], 'Cache-Control', 'no-store'])
        .end();

    const isGzip = acceptsGzip(request);
    const headers = this.headersOf(body, source, isGzip, response);
    if (isKnown(request, body)) return void response.writeHead(304, headers).end();
    if (!isGzip) return write(response, headers, body, body.bytes);

    headers.push('Content-Encoding', 'gzip');
    const gzipped = body.gzipped();
    if (Buffer.isBuffer(gzipped)) return write(response, headers, body, gzipped);
    gzipped
      .then((bytes) => write(response, headers, body, bytes))
      .catch((error: Error) => response.destroy(error));
  }

  /** The same answer through the framework's own reply, so that its plugins see it go out. */
  async reply(
    request: Request,
    reply: Reply,
    { body, source }: { body: ReadyBody; source: Source },
  ): Promise<void> {
    const isGzip = acceptsGzip(request);
    const headers = this.headersOf(body, source, isGzip, reply);
    const bytes = isKnown(request, body) ? undefined : isGzip ? await body.gzipped() : body.bytes;
    if (bytes) headers.push('Content-Type', body.type);
    if (bytes && isGzip) headers.push('Content-Encoding', 'gzip');
    for (let at = 0; at < headers.length; at += 2) reply.header(String(headers[at]), String(headers[at + 1]));
    // Fastify's reply is a thenable, and a route that ends before it settles is answered twice.
    await reply.status(bytes ? 200 : 304).send(bytes);
  }

  /** Names and values in turn, which is the quickest form for Node to write. */
  private headersOf(
    body: ReadyBody,
    source: Source,
    isGzip: boolean,
    earlier: Pick<Reply, 'getHeader'>,
  ): string[] {
    // Middleware such as CORS may have said what else the answer varies by.
    const varyAlso = earlier.getHeader('vary');
    // prettier-ignore
    const headers = [
      'ETag', isGzip ? body.gzipEtag : body.etag,
      'Cache-Status', CACHE_STATUS[source],
      'Cache-Control', this.cacheControl(source),
      'Vary', varyAlso === undefined ? this.vary : `${this.vary}, ${String(varyAlso)}`,
    ];
    for (const header of this.extraHeaders) headers.push(header);
    return headers;
  }

  private cacheControl(source: Source): string {
    if (this.noStore || source === 'stale') return 'no-store';
    if (this.edgeSeconds === 0) return 'no-cache';
    return `max-age=0, s-maxage=${Math.round(this.edgeSeconds * (1 + Math.random()))}`;
  }
}

function isKnown({ headers: { 'if-none-match': known } }: Request, body: ReadyBody): boolean {
  return known !== undefined && body.matches(known);
}

function write(response: ServerResponse, headers: string[], { type }: ReadyBody, bytes: Buffer): void {
  headers.push('Content-Type', type, 'Content-Length', String(bytes.length));
  response.writeHead(200, headers).end(bytes);
}

const MAX_REMEMBERED_HEADERS = 100;
/** Clients send only a handful of different `Accept-Encoding` headers. */
const negotiated = new Map<string, boolean>();

function acceptsGzip({ headers: { 'accept-encoding': header } }: Request): boolean {
  if (header === undefined) return false;
  let accepts = negotiated.get(header);
  if (accepts === undefined) {
    accepts =
      new Negotiator({ headers: { 'accept-encoding': header } }).encoding(['gzip', 'identity']) === 'gzip';
    if (negotiated.size >= MAX_REMEMBERED_HEADERS) negotiated.clear();
    negotiated.set(header, accepts);
  }
  return accepts;
}
