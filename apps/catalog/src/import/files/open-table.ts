import { stat } from 'node:fs/promises';
import { ImportError } from '../import-error.js';
import { checkFileSize } from '../limits.js';
import { delimitedRows } from './delimited.js';
import { jsonLines } from './json-lines.js';
import { tabulate } from './records.js';
import type { HeaderTest, Rows } from './table.js';
import { readBytes, TextFile } from './text-file.js';
import { workbookRows } from './workbook.js';
import { feedItems } from './xml-feed.js';

export interface Table {
  rows(): Rows;
  encoding: string | null;
  /** A workbook's other sheets that could be imported too. */
  otherSheets?: string[];
  /** From 0 to 1. */
  shareRead(): number;
}

const ZIP = '504b0304';
const OLD_EXCEL = 'd0cf11e0';
const GZIP = '1f8b';

/** Goes by the content, since an upload has no name and a name may lie. */
export async function openTable(path: string, isHeader: HeaderTest, encoding?: string): Promise<Table> {
  const size = await sizeOfFile(path);
  const signature = (await readBytes(path, 0, 4)).toString('hex');
  if (signature === ZIP)
    return { ...(await workbookRows(path, isHeader)), encoding: null, shareRead: () => 1 };
  if (signature === OLD_EXCEL) {
    throw new ImportError(
      'This is an old or password-protected Excel workbook. Save it as plain .xlsx or CSV.',
    );
  }
  if (signature.startsWith(GZIP)) throw new ImportError('The file is compressed. Unpack it first.');

  const text = await TextFile.open(path, encoding);
  const start = await text.start();
  if (/^\s*\[\s*[{\]]/.test(start)) {
    throw new ImportError("This is a JSON array. Give one object a line instead: jq -c '.[]' FILE");
  }
  const isMarkup = /^\s*<(?:[?!]|[a-z][^>]*>\s*(?:<|$))/i.test(start);
  if (isMarkup && /<(?:!doctype html|html|table)\b/i.test(start.slice(0, 200)))
    throw new ImportError('This is HTML, which cannot be imported. Export the products as CSV, TSV or xlsx.');
  const records = isMarkup ? feedItems : /^\s*\{/.test(start) && jsonLines;
  return {
    rows: records ? await tabulate(() => records(text)) : () => delimitedRows(text, start, isHeader),
    encoding: text.encoding,
    shareRead: () => text.bytesRead / size,
  };
}

export async function sizeOfFile(path: string): Promise<number> {
  const file = await stat(path).catch((cause: NodeJS.ErrnoException) => {
    const fault = cause.code === 'ENOENT' ? 'there is no such file' : cause.message;
    throw new ImportError(`Cannot read ${path}: ${fault}.`, { cause });
  });
  if (!file.isFile()) throw new ImportError(`${path} is a folder or a pipe. Give the path of a file.`);
  if (file.size === 0) throw new ImportError('The file is empty.');
  checkFileSize(file.size);
  return file.size;
}
