import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { gzip, gzipSync } from 'node:zlib';

/** A Buffer costs about this much beyond its bytes. */
export const BUFFER_OVERHEAD = 300;
/** Larger bodies are compressed off the event loop. */
const MAX_INLINE_GZIP = 64 * 1024;

/** Small Buffers share slabs, and one survivor would keep a whole slab alive. */
export function unpooled(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  bytes.copy(copy);
  return copy;
}

const etagOf = (content: string | Buffer) => JSON.stringify(hash('sha1', content, 'base64url').slice(0, 20));

/** The bytes of an HTTP answer, which are hashed and compressed at most once. */
export class ReadyBody {
  readonly bytes: Buffer;
  /** Set by whoever accounts for this body's memory. */
  onGrow: ((bytes: number) => void) | undefined = undefined;
  /** Made by `join`, and so cheap to make again. */
  isJoined = false;
  private tag: string | undefined = undefined;
  private gzipTag: string | undefined = undefined;
  private compressed: Buffer | Promise<Buffer> | undefined = undefined;

  constructor(
    content: string | Buffer,
    readonly type = 'application/json; charset=utf-8',
  ) {
    this.bytes = typeof content === 'string' ? Buffer.from(content) : content;
  }

  /** Joins bodies and fixed text into JSON. Its ETag comes from the parts' own, so their bytes are not hashed again. */
  static join(parts: readonly (ReadyBody | string)[]): ReadyBody {
    const size = parts.reduce(
      (sum, part) => sum + (typeof part === 'string' ? Buffer.byteLength(part) : part.bytes.length),
      0,
    );
    const bytes = Buffer.allocUnsafeSlow(size);
    let at = 0;
    let outline = '';
    for (const part of parts) {
      if (typeof part === 'string') {
        at += bytes.write(part, at);
        outline += part;
      } else {
        bytes.set(part.bytes, at);
        at += part.bytes.length;
        outline += `\0${part.etag}`;
      }
    }
    const body = new ReadyBody(bytes);
    body.tag = etagOf(outline);
    body.isJoined = true;
    return body;
  }

  /** From the content alone, so that all instances agree. */
  get etag(): string {
    return (this.tag ??= etagOf(this.bytes));
  }

  get gzipEtag(): string {
    return (this.gzipTag ??= `${this.etag.slice(0, -1)}-gzip"`);
  }

  /** Whether an `If-Match` or `If-None-Match` header names these bytes, in either encoding. */
  matches(header: string): boolean {
    return header === '*' || header.includes(this.etag) || header.includes(this.gzipEtag);
  }

  gzipped(): Buffer | Promise<Buffer> {
    return (this.compressed ??=
      this.bytes.length <= MAX_INLINE_GZIP
        ? this.keep(gzipSync(this.bytes))
        : promisify(gzip)(this.bytes).then((bytes) => this.keep(bytes)));
  }

  private keep(compressed: Buffer): Buffer {
    this.onGrow?.(compressed.length + BUFFER_OVERHEAD);
    return (this.compressed = unpooled(compressed));
  }
}
