import { stripVTControlCharacters } from 'node:util';
import { isBlank, type Row } from '../files/table.js';
import { quote } from '../import-error.js';
import { LIMITS } from '../limits.js';
import type { Amount, AmountReader } from './amounts.js';
import type { Columns } from './columns.js';
import type { Field } from './fields.js';
import { namesAvailability, saysInStock, saysPublished } from './words.js';

const NO_VALUE = /^(?:[-–—]|n\/?a|null|none|nan|parent|unlimited)$/i;

/** One row, read by field. A cell that cannot be read gives undefined, and the row a problem. */
export class ProductRow {
  problem?: string;

  constructor(
    private readonly row: Row,
    private readonly columns: Columns,
    private readonly amounts: AmountReader,
  ) {
    if (this.isShifted()) {
      const widths = `${row.cells.length} cells, and the header ${columns.headers.length}`;
      this.skip(`It has ${widths}. Put quotes around a value that holds the separator.`);
    }
  }

  get line(): number {
    return this.row.line;
  }

  get firstText(): string {
    return this.textAt(this.row.cells.findIndex((cell) => !isBlank(cell))) ?? '';
  }

  skip(reason: string): undefined {
    this.problem ??= reason;
  }

  refuse(field: Field, fault: string): undefined {
    return this.skip(`${quote(this.text(field) ?? '')} in ${quote(this.columns.headerOf(field))} ${fault}.`);
  }

  textAt(index: number | undefined): string | undefined {
    return index === undefined ? undefined : String(this.row.cells[index] ?? '').trim() || undefined;
  }

  text(field: Field): string | undefined {
    return this.textAt(this.columns.at[field]);
  }

  /** The file has the column, and this row leaves it blank. */
  isEmpty(field: Field): boolean {
    return this.columns.has(field) && this.text(field) === undefined;
  }

  /** A short text that names something, in one spelling however it was typed. */
  label(field: Field): string | undefined {
    const text = this.text(field);
    if (text === undefined) return undefined;
    if (text.length <= LIMITS.labelCharacters) return toLabel(text);
    return this.refuse(field, `is over ${LIMITS.labelCharacters} characters long`);
  }

  /** An id or a SKU, less the apostrophe that keeps a spreadsheet from taking it for a number. */
  code(field: Field): string | undefined {
    const code = this.label(field)?.replace(/^'/, '');
    return code && !NO_VALUE.test(code) ? code : undefined;
  }

  /** A word that is not understood must not publish what was meant to be hidden. */
  isPublished(field: 'published' | 'status'): boolean | undefined {
    const text = this.text(field);
    if (text === undefined || namesAvailability(text) !== undefined) return undefined;
    return saysPublished(text) ?? this.refuse(field, 'does not say whether the product is published');
  }

  amount(field: Field): Amount | undefined {
    const text = this.text(field);
    if (text === undefined || (field !== 'price' && NO_VALUE.test(text))) return undefined;
    return this.parse(field, text) ?? this.refuse(field, 'is not a price');
  }

  /** Oversold stock is negative, and counts as none. */
  count(field: Field): number | undefined {
    const text = this.text(field);
    if (text === undefined || NO_VALUE.test(text)) return undefined;
    if (/^'?[-−]\d/.test(text)) return 0;
    const count = Number(this.parse(field, text)?.value);
    if (Number.isInteger(count)) return count;
    const isAvailable = field === 'stock' ? saysInStock(text) : undefined;
    if (isAvailable === undefined) this.refuse(field, 'is not a whole number');
    return isAvailable === false ? 0 : undefined;
  }

  private parse(field: Field, text: string): Amount | undefined {
    const cell = this.row.cells[this.columns.at[field] ?? -1];
    return this.amounts.read(typeof cell === 'number' ? cell : text, this.line);
  }

  /** An unquoted `12,50` makes two cells, and would give the price 12. */
  private isShifted(): boolean {
    const { headers, at } = this.columns;
    if (this.row.cells.length <= headers.length) return false;
    if (!this.row.cells.slice(headers.length).every(isBlank)) return true;
    const price = at.price ?? at.salePrice ?? 0;
    return /^\D*\d+,\d{1,3}(?:\.\d+)?\D*$/.test(`${this.textAt(price)},${this.textAt(price + 1) ?? ''}`);
  }
}

export const toLabel = (text: string): string =>
  /[^ -~]/.test(text)
    ? stripVTControlCharacters(text)
        .normalize()
        .replace(/\s*[\p{Cc}\u00a0][\p{Cc}\s]*/gu, ' ')
    : text;
