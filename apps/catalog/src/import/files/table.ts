/** Workbooks and JSON know which cells are numbers, and those need no decimal mark to be read. */
export type Cell = string | number;

export interface Row {
  /** Where the row starts, as an editor or a spreadsheet numbers it. */
  line: number;
  cells: readonly Cell[];
}

/** A file's rows, a batch at a time, with the header and whatever stands above it. */
export type Rows = AsyncIterable<Row[]> | Iterable<Row[]>;

/** Only the header shows which separator, or which sheet, holds the products. A number also says how good it is. */
export type HeaderTest = (cells: readonly Cell[]) => boolean | number;

export const isBlank = (cell: Cell): boolean => typeof cell === 'string' && cell.trim() === '';

export function toCell(value: unknown): Cell {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (value === null || value === undefined) return '';
  // A workbook's dates have no zone, and its days no time.
  if (value instanceof Date) return value.toJSON()?.replace(/(?:T00:00:00\.000)?Z$/, '') ?? '';
  return Array.isArray(value) ? value.map(toCell).join('|') : JSON.stringify(value);
}
