import bytes from 'bytes';
import { FileTooLargeError } from './import-error.js';

const MB = 2 ** 20;

export const LIMITS = {
  fileBytes: 4096 * MB,
  /** A workbook cannot be streamed, so this bounds what it unpacks to in memory. */
  workbookBytes: 150 * MB,
  rowCharacters: 5 * MB,
  columns: 2_000,
  rowsAboveHeader: 50,
  /** Names, handles, SKUs, ids and categories. */
  labelCharacters: 500,
  categoryDepth: 10,
  /** Of one product. */
  categories: 250,
  /** The variants that one row's lists of values may make. */
  combinations: 5_000,
  xmlDepth: 32,
  listedSkips: 10_000,
} as const;

export const describeSize = (size: number): string => `${bytes.format(size, { unitSeparator: ' ' })}`;

export function checkFileSize(size: number): void {
  if (size <= LIMITS.fileBytes) return;
  throw new FileTooLargeError(`The file is over ${describeSize(LIMITS.fileBytes)}. Import it in parts.`);
}
