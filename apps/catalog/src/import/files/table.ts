/** Workbooks and JSON know which cells are numbers, and those need no decimal mark to be read. */
export type Cell = string | number;

export interface Row {
  /** Where the row starts, as an editor or a spreadsheet numbers it. */
  line: number;
  cells: readonly Cell[];
}

/** A file's rows, a batch at a time, with the header and whatever stands above it. */
export type Rows = AsyncIterable<Row[]> | Iterable<Row[]>;

/** Only the header shows which separator, or which sheet, holds the products. */
export type HeaderTest = (cells: readonly Cell[]) => boolean;

export const isBlank = (cell: Cell): boolean => typeof cell === 'string' && cell.trim() === '';

export function toCell(value: unknown): Cell {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (value === null || value === undefined) return '';
  if (value instanceof Date) return value.toJSON() ?? '';
  return Array.isArray(value) ? value.map(toCell).join('|') : JSON.stringify(value);
}
