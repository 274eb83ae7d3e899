import { isAscii } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import iconv from 'iconv-lite';
import { detect } from 'jschardet';
import { ImportError } from '../import-error.js';
import { describeSize, LIMITS } from '../limits.js';

const CHUNK_BYTES = 256 * 1024;

/** What spreadsheets save. Any other encoding needs `--encoding`. */
const ENCODINGS =
  'utf-8 utf-8-sig utf-16 utf-16-le utf-16-be windows-1250 windows-1251 windows-1252 gb18030 big5 cp932 cp949';

const XML_DECLARATION = /^\s*<\?xml[^>]*encoding=["'](?!utf)([\w-]+)/i;

export const readBytes = (path: string, start: number, length: number): Promise<Buffer> =>
  buffer(createReadStream(path, { start, end: start + length - 1 }));

/** A file as text in which every line ends with `\n`. */
export class TextFile {
  bytesRead = 0;

  private constructor(
    private readonly path: string,
    readonly encoding: string,
  ) {}

  static async open(path: string, given?: string): Promise<TextFile> {
    return new TextFile(path, given ?? (await detectEncoding(path)));
  }

  async start(): Promise<string> {
    return tidy(iconv.decode(await readBytes(this.path, 0, CHUNK_BYTES), this.encoding));
  }

  async *chunks(): AsyncGenerator<string> {
    const decoder = iconv.getDecoder(this.encoding, { fatal: true });
    const file: AsyncIterable<Buffer> = createReadStream(this.path, { highWaterMark: CHUNK_BYTES });
    let held = ''; // A chunk may end between \r and \n.
    this.bytesRead = 0;
    for await (const bytes of file) {
      const text = held + this.decode(() => decoder.write(bytes));
      held = text.endsWith('\r') ? '\r' : '';
      this.bytesRead += bytes.length;
      yield tidy(held ? text.slice(0, -1) : text);
    }
    yield tidy(held + this.decode(() => decoder.end() ?? ''));
  }

  private decode(step: () => string): string {
    try {
      return step();
    } catch (cause) {
      const fix = 'Name its encoding with --encoding, or save it as UTF-8.';
      throw new ImportError(`The file is not all valid ${this.encoding}. ${fix}`, { cause });
    }
  }
}

export function checkRowLength(line: number, length: number): void {
  if (length <= LIMITS.rowCharacters) return;
  const limit = describeSize(LIMITS.rowCharacters);
  throw new ImportError(`Line ${line} starts a row of over ${limit}. Shorten it, or close its open quote.`);
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** Postgres cannot store NUL. */
const tidy = (text: string) => text.replaceAll('\0', '').replace(/\r\n?/g, '\n');

async function detectEncoding(path: string): Promise<string> {
  const sample = await tellingBytes(path);
  const { encoding } = detect(sample, { detectEncodings: ENCODINGS.split(' ') });
  if (!encoding)
    throw new ImportError('The file is not text. Give a CSV, TSV, xlsx, XML or JSON Lines file.');
  // The decoder has other names for text that starts with a byte order mark.
  if (encoding === 'UTF-16' && sample[0] === 0xfe) return 'utf-16be';
  if (/^(?:utf|ascii)/i.test(encoding)) return encoding.toLowerCase().replace('-sig', '');
  // XML names its own. That may be stale in a file that was saved again as Unicode, so it comes second.
  const [, declared = ''] = XML_DECLARATION.exec((await readBytes(path, 0, 200)).toString('latin1')) ?? [];
  return (iconv.encodingExists(declared) ? declared : encoding).toLowerCase();
}

/** The cells that are not ASCII. They can be few and far down, and the rest would drown them. */
async function tellingBytes(path: string): Promise<Buffer> {
  let offset = 0;
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    const isWide = offset === 0 && chunk.subarray(0, 32).includes(0);
    if (isWide) return chunk;
    if (!isAscii(chunk)) {
      const cells = (await readBytes(path, offset, CHUNK_BYTES)).toString('latin1').split(/[,;"\t\r\n\0]/);
      return Buffer.from(cells.filter((cell) => /[\x80-\xff]/.test(cell)).join(' '), 'latin1');
    }
    offset += chunk.length;
  }
  return Buffer.alloc(0);
}
