/** A GET or HEAD in the one form that the fast lane takes. */
export interface PlainRequest {
  /** In bytes. */
  readonly length: number;
  readonly method: string;
  readonly path: string;
  readonly query: string | undefined;
  readonly origin: string | undefined;
  readonly 'accept-encoding': string | undefined;
  readonly 'if-none-match': string | undefined;
}

const READ = ['host', 'origin', 'connection', 'if-none-match', 'accept-encoding'] as const;
const FRAMING = ['content-length', 'transfer-encoding', 'upgrade', 'expect', 'proxy-connection'];
/** The names in `READ` all differ in length, so a name that is known to be one of them needs no second look. */
const PLACE_BY_LENGTH: number[] = [];
READ.forEach(({ length }, place) => (PLACE_BY_LENGTH[length] = place));

// These capture nothing: the lists of matches would be a tenth of a hit's garbage.
const REQUEST_LINE = /(?:GET|HEAD) \/[\w\-.~%/]*(?:\?[\w\-.~%/&=+,:*!'()@$[\]]*)? HTTP\/1\.1\r\n/y;
const OTHER_LINE = `(?!(?:${[...READ, ...FRAMING].join('|')}):)[\\w-]+: [ -~]*\\r\\n`;
const OTHER_LINES = new RegExp(`(?:${OTHER_LINE}){0,50}`, 'iy');
const READ_LINE = new RegExp(`(?:${READ.join('|')}): [!-~](?:[ -~]*[!-~])?\\r\\n`, 'iy');

/**
 * Recognises a whole request in canonical HTTP/1.1, with plain header lines, one `Host` and no body.
 * It refuses nothing and repairs nothing: for all else it gives `undefined`, and Node's parser decides.
 */
export function plainRequestIn(text: string): PlainRequest | undefined {
  const lineEnd = endOf(REQUEST_LINE, text, 0);
  if (lineEnd === 0) return undefined;
  const values: (string | undefined)[] = [undefined, undefined, undefined, undefined, undefined];
  let at = endOf(OTHER_LINES, text, lineEnd);
  while (!text.startsWith('\r\n', at)) {
    const end = endOf(READ_LINE, text, at);
    if (end === 0) return undefined;
    const colon = text.indexOf(':', at);
    const place = PLACE_BY_LENGTH[colon - at] as number;
    if (values[place] !== undefined) return undefined;
    values[place] = text.slice(colon + ': '.length, end - '\r\n'.length);
    at = endOf(OTHER_LINES, text, end);
  }
  const [host, origin, connection = 'keep-alive', known, encodings] = values;
  if (host === undefined || (connection !== 'keep-alive' && connection !== 'Keep-Alive')) return undefined;

  const method = text.startsWith('GET') ? 'GET' : 'HEAD';
  const target = text.slice(method.length + 1, lineEnd - ' HTTP/1.1\r\n'.length);
  const mark = target.indexOf('?');
  return {
    length: at + '\r\n'.length,
    method,
    path: mark < 0 ? target : target.slice(0, mark),
    query: mark < 0 ? undefined : target.slice(mark + 1),
    origin,
    'accept-encoding': encodings,
    'if-none-match': known,
  };
}

/** Where the sticky pattern's match from `start` ends, or 0 if there is none. */
function endOf(pattern: RegExp, text: string, start: number): number {
  pattern.lastIndex = start;
  return pattern.test(text) ? pattern.lastIndex : 0;
}
