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

const READ = ['host', 'connection', 'origin', 'accept-encoding', 'if-none-match'] as const;
const FRAMING = ['content-length', 'transfer-encoding', 'upgrade', 'expect', 'proxy-connection'];

const REQUEST_LINE = /^(GET|HEAD) (\/[\w\-.~%/]*)(?:\?([\w\-.~%/&=+,:*!'()@$[\]]*))? HTTP\/1\.1\r\n/;
const OTHER_LINE = `(?!(?:${[...READ, ...FRAMING].join('|')}):)[\\w-]+: [ -~]*\\r\\n`;
const READ_LINES = READ.map((name) => `${name}: ([!-~](?:[ -~]*[!-~])?)`).join('|');
/** Passes over other headers, up to the next one that is read or the blank line. */
const NEXT_LINE = new RegExp(`(?:${OTHER_LINE}){0,50}(?:${READ_LINES})?\\r\\n`, 'iy');

/**
 * Recognises a whole request in canonical HTTP/1.1, with plain header lines, one `Host` and no body.
 * It refuses nothing and repairs nothing: for all else it gives `undefined`, and Node's parser decides.
 */
export function plainRequestIn(text: string): PlainRequest | undefined {
  const line = REQUEST_LINE.exec(text);
  if (!line) return undefined;
  const values: (string | undefined)[] = [undefined, undefined, undefined, undefined, undefined];
  NEXT_LINE.lastIndex = line[0].length;
  for (;;) {
    const header = NEXT_LINE.exec(text);
    if (!header) return undefined;
    let at = 0;
    while (at < READ.length && header[at + 1] === undefined) at++;
    if (at === READ.length) break;
    if (values[at] !== undefined) return undefined;
    values[at] = header[at + 1];
  }
  const [host, connection = 'keep-alive', origin, encodings, known] = values;
  if (host === undefined || (connection !== 'keep-alive' && connection !== 'Keep-Alive')) return undefined;
  return {
    length: NEXT_LINE.lastIndex,
    method: line[1] as string,
    path: line[2] as string,
    query: line[3],
    origin,
    'accept-encoding': encodings,
    'if-none-match': known,
  };
}
