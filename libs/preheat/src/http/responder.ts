import Negotiator from 'negotiator';
import {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
  validateHeaderName,
  validateHeaderValue,
} from 'node:http';
import type { Source } from '../cache/answer.js';
import { ReadyBody } from '../cache/ready-body.js';
import { type Duration, toMilliseconds } from '../time/duration.js';
import { type FastifyReply, type Head, lastOfEachName, type Outgoing, writeResponse } from './outgoing.js';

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
  /** Sent with every answer but a 404, in place of ours. `Vary` is added to ours, and the `ETag` stays ours. */
  headers?: Readonly<Record<string, string>>;
  /** Request headers that the answer depends on, besides `Accept-Encoding`. */
  vary?: readonly string[];
  /** The body of the 404 for an absent key. */
  absent?: ReadyBody;
}

type Asked = Pick<IncomingHttpHeaders, 'accept-encoding' | 'if-none-match'>;

/** `tombstone` is a 404 for a shared cache that still holds an answer. */
type Form = 'plain' | 'gzip' | 'unchanged' | 'absent' | 'tombstone';

/** A head, and what it was made for. */
interface KnownHead extends Head {
  readonly source: Source;
  readonly form: Form;
  readonly type: string | undefined;
  readonly varyAlso: string | undefined;
  readonly edgeSeconds: number;
}

const MAX_GZIPPED_JOIN = 1024 * 1024;
const MAX_REMEMBERED_HEADERS = 100;
const EDGE_STEPS = 20;
/** These follow from each body, so no fixed value could be right. */
const OF_THE_BODY = /^(etag|content-length|transfer-encoding)$/i;
const EMPTY = new ReadyBody('');

/** As RFC 9211 spells it. */
const CACHE_STATUS: Record<Source, string> = {
  memory: 'preheat; hit; detail=memory',
  redis: 'preheat; hit; detail=redis',
  database: 'preheat; fwd=miss',
  stale: 'preheat; hit; detail=stale',
};

export function isAnswer(answer: unknown): answer is ReadyAnswer {
  const { source, body } = (answer ?? {}) as Partial<ReadyAnswer>;
  return source !== undefined && source in CACHE_STATUS && (body === undefined || body instanceof ReadyBody);
}

/** Decides an answer's status, headers and encoding, for the fast lane and for the frameworks alike. */
export class Responder {
  /** @internal */
  readonly setsConnection: boolean;
  private readonly heads: KnownHead[] = [];
  private readonly vary: string;
  private readonly extraHeaders: [name: string, value: string][];
  private readonly edgeSeconds: number;
  private readonly noStore: boolean;
  private readonly absent: ReadyBody | undefined;

  constructor({ edgeTtl, noStore = false, headers = {}, vary = [], absent }: ResponderOptions = {}) {
    this.extraHeaders = Object.entries(headers).filter(([name]) => !OF_THE_BODY.test(name));
    this.setsConnection = this.extraHeaders.some(([name]) => /^connection$/i.test(name));
    const givenVary = this.extraHeaders.flatMap(([name, value]) => (/^vary$/i.test(name) ? value : []));
    this.vary = ['Accept-Encoding', ...vary, ...givenVary].join(', ');
    for (const [name, value] of Object.entries({ ...headers, Vary: this.vary })) {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    }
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
    const prepared = this.prepare(request.headers, answer, response.getHeader('vary')?.toString());
    if ('head' in prepared) return writeResponse(request.method, response, prepared);
    prepared
      .then((ready) => writeResponse(request.method, response, ready))
      .catch((error: Error) => ('raw' in response ? response.raw : response).destroy(error));
  }

  /** @internal False for an absent key, if the 404 is left to the application's exception filters. */
  canSend({ body }: ReadyAnswer): boolean {
    return (body ?? this.absent) !== undefined;
  }

  /** @internal */
  prepare(asked: Asked, { body, source }: ReadyAnswer, varyAlso?: string): Outgoing | Promise<Outgoing> {
    const known = asked['if-none-match'];
    if (!body) {
      const form = this.edgeSeconds > 0 && known !== undefined ? 'tombstone' : 'absent';
      return outgoing(
        this.headFor(source, form, this.absent?.type, varyAlso),
        undefined,
        this.absent ?? EMPTY,
      );
    }

    const isGzip = acceptsGzip(asked['accept-encoding']);
    const etag = isGzip ? body.gzipEtag : body.etag;
    if (known !== undefined && body.matches(known))
      return outgoing(this.headFor(source, 'unchanged', undefined, varyAlso), etag, undefined);

    const head = this.headFor(source, isGzip ? 'gzip' : 'plain', body.type, varyAlso);
    if (!isGzip) return outgoing(head, etag, body);
    if (body.length > MAX_GZIPPED_JOIN && body.pieces) return outgoing(head, etag, body, true);
    const gzipped = body.gzipped();
    return Buffer.isBuffer(gzipped)
      ? outgoing(head, etag, new ReadyBody(gzipped))
      : gzipped.then((bytes) => outgoing(head, etag, new ReadyBody(bytes)));
  }

  private headFor(source: Source, form: Form, type: string | undefined, varyAlso: string | undefined): Head {
    // A few different lifetimes are enough to keep a shared cache's entries from expiring together.
    const spread = this.edgeSeconds > 0 ? Math.round(Math.random() * EDGE_STEPS) / EDGE_STEPS : 0;
    const edgeSeconds = Math.round(this.edgeSeconds * (1 + spread));
    for (const head of this.heads) {
      const isSameKind = head.source === source && head.form === form && head.edgeSeconds === edgeSeconds;
      if (isSameKind && head.type === type && head.varyAlso === varyAlso) return head;
    }
    const status = form === 'unchanged' ? 304 : form === 'plain' || form === 'gzip' ? 200 : 404;
    const made = { source, form, type, varyAlso, edgeSeconds, status, encoded: undefined } as const;
    const head = { ...made, headers: this.headersOf(made) };
    if (this.heads.length >= MAX_REMEMBERED_HEADERS) this.heads.length = 0;
    this.heads.push(head);
    return head;
  }

  private headersOf({
    status,
    source,
    form,
    type,
    varyAlso,
    edgeSeconds,
  }: Omit<KnownHead, 'headers'>): Head['headers'] {
    const sharing = this.edgeSeconds > 0 ? `max-age=0, s-maxage=${edgeSeconds}` : 'no-cache';
    return lastOfEachName([
      // When a revalidation gives a 404 that may not be stored, nginx keeps the old answer, and serves it
      // in the next outage. A time in the past makes it store the 404 in its place, already expired.
      ['X-Accel-Expires', form === 'tombstone' ? '@1' : undefined],
      ['Cache-Status', CACHE_STATUS[source]],
      ['Cache-Control', status === 404 || this.noStore ? 'no-store' : sharing],
      ['Content-Type', type],
      ...(status === 404 ? [] : this.extraHeaders),
      ['Cache-Control', source === 'stale' ? 'no-store' : undefined],
      ['Vary', status === 404 ? varyAlso : [this.vary, varyAlso ?? []].flat().join(', ')],
      ['Content-Encoding', form === 'gzip' ? 'gzip' : undefined],
    ]);
  }
}

function outgoing(
  head: Head,
  etag: string | undefined,
  body: ReadyBody | undefined,
  needsGzip = false,
): Outgoing {
  return { head, etag, body, length: body?.length ?? 0, needsGzip };
}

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
