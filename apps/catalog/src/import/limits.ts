import bytes from 'bytes';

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
  listedSkips: 10_000,
} as const;

export const describeSize = (size: number): string => `${bytes.format(size, { unitSeparator: ' ' })}`;
