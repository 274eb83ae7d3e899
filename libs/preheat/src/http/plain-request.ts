/** A GET or HEAD in the one form that the fast lane takes. */
export interface PlainRequest {
  /** In bytes. */
  length: number;
  readonly method: string;
  readonly path: string;
  readonly query: string | undefined;
  host: string | undefined;
  connection: string | undefined;
  origin: string | undefined;
  'accept-encoding': string | undefined;
  'if-none-match': string | undefined;
}

const READ = ['host', 'connection', 'origin', 'accept-encoding', 'if-none-match'] as const;
const FRAMING = ['content-length', 'transfer-encoding', 'upgrade', 'expect', 'proxy-connection'];

const REQUEST_LINE = /^(GET|HEAD) (\/[\w\-.~%/]*)(?:\?([\w\-.~%/&=+,:*!'()@$[\]]*))? HTTP\/1\.1\r\n/;
const OTHER_LINE = `(?!(?:${[...READ, ...FRAMING].join('|')}):)[\\w-]+: [ -~]*\\r\\n`;
/** Passes over other headers, up to the next one that is read or the blank line. */
const NEXT_LINE = new RegExp(
  `(?:${OTHER_LINE}){0,50}(?:(${READ.join('|')}): ([!-~](?:[ -~]*[!-~])?))?\\r\\n`,
  'iy',
);

/**
 * Recognises a whole request in canonical HTTP/1.1, with plain header lines, one `Host` and no body.
 * It refuses nothing and repairs nothing: for all else it gives `undefined`, and Node's parser decides.
 */
export function plainRequestIn(text: string): PlainRequest | undefined {
  const line = REQUEST_LINE.exec(text);
  if (!line) return undefined;
  const request: PlainRequest = {
    length: line[0].length,
    method: line[1] as string,
    path: line[2] as string,
    query: line[3],
    host: undefined,
    connection: undefined,
    origin: undefined,
    'accept-encoding': undefined,
    'if-none-match': undefined,
  };
  NEXT_LINE.lastIndex = request.length;
  for (let header = NEXT_LINE.exec(text); header; header = NEXT_LINE.exec(text)) {
    const name = header[1]?.toLowerCase() as (typeof READ)[number] | undefined;
    if (name === undefined) {
      request.length = NEXT_LINE.lastIndex;
      const staysOpen = request.connection === undefined || request.connection.toLowerCase() === 'keep-alive';
      return request.host !== undefined && staysOpen ? request : undefined;
    }
    if (request[name] !== undefined) return undefined;
    request[name] = header[2];
  }
  return undefined;
}
