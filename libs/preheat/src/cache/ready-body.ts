import { validateHeaderValue } from 'node:http';
import { promisify } from 'node:util';
import { gzip, gzipSync } from 'node:zlib';
import { etagOf, etagOfJoin } from './etag.js';

/** A Buffer costs about this much beyond its bytes. */
export const BUFFER_OVERHEAD = 300;
/** Larger bodies are compressed off the event loop. */
const MAX_INLINE_GZIP = 64 * 1024;
/** The most that gzip adds to those. Room for just that, since zlib would leave 16 kB of garbage for each. */
const GZIP_GROWTH = 64;
/** As many as Node has threads for. */
const GZIPS_AT_ONCE = 4;
const JSON_TYPE = 'application/json; charset=utf-8';

/** Small Buffers share slabs, and one survivor would keep a whole slab alive. */
export function unpooled(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  bytes.copy(copy);
  return copy;
}

/** A range of the bytes of a body that was not itself joined. */
export interface Piece<Of = ReadyBody> {
  readonly of: Of;
  readonly start: number;
  readonly end: number;
}

/** What is worked out from a body at most once. Joins of the same pieces can share it. */
export interface Derived {
  tag: string | undefined;
  compressed: Buffer | Promise<Buffer> | undefined;
  /** Set by whoever accounts for the body's memory. */
  onGrow: ((bytes: number) => void) | undefined;
}

/** The bytes of an HTTP answer, which are hashed and compressed at most once. */
export class ReadyBody implements Derived {
  /** In bytes. */
  readonly length: number;
  /** @internal */
  tag: string | undefined;
  /** @internal */
  compressed: Derived['compressed'] = undefined;
  /** @internal */
  onGrow: Derived['onGrow'] = undefined;
  /** @internal */
  derived: Derived = this;
  /** What it was joined from. */
  private members: readonly (ReadyBody | string)[] | undefined = undefined;
  private readonly content: Buffer | readonly Piece[];

  constructor(
    content: string | Buffer | readonly Piece[],
    readonly type = JSON_TYPE,
    etag?: string,
  ) {
    if (type !== JSON_TYPE) validateHeaderValue('Content-Type', type);
    this.content = typeof content === 'string' ? Buffer.from(content) : content;
    const { pieces } = this;
    this.length = pieces ? lengthOf(pieces) : this.content.length;
    this.tag = etag;
  }

  /** Joins bodies and the text between them into JSON. No body is copied, parsed or hashed again. */
  static join(parts: readonly (ReadyBody | string)[]): ReadyBody {
    const pieces: Piece[] = [];
    for (const part of parts) {
      if (typeof part === 'string') pieces.push(pieceOfText(part));
      else if (part.pieces) for (const piece of part.pieces) pieces.push(piece);
      else pieces.push({ of: part, start: 0, end: part.length });
    }
    const joined = new ReadyBody(pieces);
    joined.members = parts;
    return joined;
  }

  /** @internal What a joined body is made of. */
  get pieces(): readonly Piece[] | undefined {
    return Array.isArray(this.content) ? (this.content as Piece[]) : undefined;
  }

  /** For a joined body, a new copy each time. */
  get bytes(): Buffer {
    if (!this.pieces) return this.content as Buffer;
    const copy = Buffer.allocUnsafe(this.length);
    this.copyTo(copy, 0);
    return copy;
  }

  /** The bytes in order, with no copy. */
  get chunks(): Buffer[] {
    const { pieces } = this;
    if (!pieces) return [this.bytes];
    return pieces.map(({ of, start, end }) =>
      end - start === of.length ? of.bytes : of.bytes.subarray(start, end),
    );
  }

  /** @internal Returns where the copy ends. */
  copyTo(target: Buffer, at: number): number {
    const { pieces } = this;
    if (!pieces) {
      target.set(this.bytes, at);
      return at + this.length;
    }
    for (const { of, start, end } of pieces) {
      const bytes = of.content as Buffer;
      if (end - start === 1) target[at] = bytes[start] as number;
      else target.set(end - start === of.length ? bytes : bytes.subarray(start, end), at);
      at += end - start;
    }
    return at;
  }

  /** From the content alone, so that all instances agree. */
  get etag(): string {
    return (this.derived.tag ??= this.members
      ? etagOfJoin(ReadyBody.outline(this.members))
      : etagOf(this.bytes));
  }

  get gzipEtag(): string {
    return `${this.etag.slice(0, -1)}-gzip"`;
  }

  /** A range of the bytes, to be joined. A negative offset counts from the end. */
  slice(start = 0, end = this.length): ReadyBody {
    const of = this.pieces ? new ReadyBody(this.bytes, this.type, this.etag) : this;
    const from = offsetIn(this.length, start);
    return new ReadyBody([{ of, start: from, end: Math.max(from, offsetIn(this.length, end)) }], this.type);
  }

  /**
   * Whether a conditional header names these bytes, in either encoding. `If-None-Match` compares weakly.
   * `If-Match` must compare strongly, which no ETag that is marked `W/` passes.
   */
  matches(header: string, comparison: 'weak' | 'strong' = 'weak'): boolean {
    const { etag } = this;
    if (header === etag || header === '*') return true;
    const tags = comparison === 'weak' ? header : header.replaceAll(/W\/"[^"]*"/gi, '');
    return tags.includes(this.gzipEtag) || tags.includes(etag);
  }

  gzipped(): Buffer | Promise<Buffer> {
    return (this.derived.compressed ??=
      this.length <= MAX_INLINE_GZIP
        ? this.keep(gzipSync(this.bytes, { chunkSize: this.length + GZIP_GROWTH }))
        : inGzipQueue(() => this.bytes).then((bytes) => this.keep(bytes)));
  }

  /** Stands for the members' bytes, and is far shorter. */
  private static outline(members: readonly (ReadyBody | string)[]): string[] {
    const texts: string[] = [];
    for (const member of members) {
      if (typeof member === 'string') {
        texts.push(member);
        continue;
      }
      const slice = member.members || member.derived !== member ? undefined : member.pieces?.[0];
      texts.push('', (slice?.of ?? member).etag);
      if (slice) texts.push(String(slice.start), String(slice.end));
    }
    return texts;
  }

  private keep(compressed: Buffer): Buffer {
    this.derived.onGrow?.(compressed.length + BUFFER_OVERHEAD);
    return (this.derived.compressed = unpooled(compressed));
  }
}

const gzipQueues: Promise<unknown>[] = Array.from({ length: GZIPS_AT_ONCE }, () => Promise.resolve());

/** Each one that has begun holds a copy of its body and a quarter of a megabyte of zlib's. */
function inGzipQueue(bytesOf: () => Buffer): Promise<Buffer> {
  const compressed = (gzipQueues.shift() as Promise<unknown>).then(() => promisify(gzip)(bytesOf()));
  gzipQueues.push(
    compressed.then(
      () => {},
      () => {},
    ),
  );
  return compressed;
}

function lengthOf(pieces: readonly Piece[]): number {
  let length = 0;
  for (const { start, end } of pieces) length += end - start;
  return length;
}

const offsetIn = (length: number, offset: number) =>
  offset < 0 ? Math.max(length + offset, 0) : Math.min(offset, length);

const MAX_GLUE_LENGTH = 16;
const MAX_GLUES = 1_000;
/** The commas, brackets and field names between parts, which all joins share. */
const glues = new Map<string, Piece>();

export const isGlue = ({ length }: ReadyBody) => length <= MAX_GLUE_LENGTH;

function pieceOfText(text: string): Piece {
  const known = text.length <= MAX_GLUE_LENGTH ? glues.get(text) : undefined;
  if (known) return known;
  const of = new ReadyBody(unpooled(Buffer.from(text)));
  const piece = { of, start: 0, end: of.length };
  if (glues.size >= MAX_GLUES) glues.clear();
  if (isGlue(of)) glues.set(text, piece);
  return piece;
}
