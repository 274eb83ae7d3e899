import { readFile, stat } from 'node:fs/promises';
import { unzipSync } from 'fflate';
import readWorkbook from 'read-excel-file/node';
import { FileTooLargeError, ImportError } from '../import-error.js';
import { describeSize, LIMITS } from '../limits.js';
import { toCell, type HeaderTest, type Row, type Rows } from './table.js';

const BATCH_ROWS = 1_000;

/** The first sheet with the best header; failing that the longest, whose columns the error will list. */
export async function workbookRows(
  path: string,
  isHeader: HeaderTest,
): Promise<{ rows: () => Rows; otherSheets: string[] }> {
  const sheets = await readSheets(path);
  const ranks = sheets.map(({ data }) =>
    Math.max(
      0,
      ...data.slice(0, LIMITS.rowsAboveHeader + 1).map((cells) => Number(isHeader(cells.map(toCell)))),
    ),
  );
  const best = Math.max(...ranks);
  const sheet =
    best > 0 ? sheets[ranks.indexOf(best)] : sheets.toSorted((a, b) => b.data.length - a.data.length)[0];
  const others = sheets.filter((other, index) => other !== sheet && ranks[index]);
  return { rows: () => inBatches(sheet?.data ?? []), otherSheets: others.map((other) => other.sheet) };
}

async function readSheets(path: string): Promise<{ sheet: string; data: unknown[][] }[]> {
  checkSize((await stat(path)).size);
  const archive = await readFile(path);
  try {
    checkSize(unpackedSize(archive));
    return await readWorkbook(archive);
  } catch (cause) {
    if (cause instanceof ImportError) throw cause;
    const fix = 'If it is an archive, unpack it; otherwise save it again as .xlsx or CSV.';
    throw new ImportError(`The file is not a readable .xlsx workbook. ${fix}`, { cause });
  }
}

function unpackedSize(archive: Buffer): number {
  let size = 0;
  unzipSync(archive, {
    filter: ({ originalSize }) => {
      size += originalSize;
      return false;
    },
  });
  return size;
}

function checkSize(size: number): void {
  if (size <= LIMITS.workbookBytes) return;
  const limit = describeSize(LIMITS.workbookBytes);
  throw new FileTooLargeError(
    `The workbook unpacks to over ${limit}. Save it as CSV, which can be far larger.`,
  );
}

function* inBatches(sheet: unknown[][]): Generator<Row[]> {
  for (let first = 0; first < sheet.length; first += BATCH_ROWS) {
    const batch = sheet.slice(first, first + BATCH_ROWS);
    yield batch.map((cells, index) => ({ line: first + index + 1, cells: cells.map(toCell) }));
  }
}
