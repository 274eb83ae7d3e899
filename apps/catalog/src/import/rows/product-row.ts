import { stripVTControlCharacters } from 'node:util';
import { isBlank, type Row } from '../files/table.js';
import type { Columns } from '../headers/columns.js';
import type { Field } from '../headers/fields.js';
import type { Header } from '../headers/header.js';
import { UNESCAPED_COMMA } from '../headers/platforms.js';
import { quote } from '../import-error.js';
import { LIMITS } from '../limits.js';
import type { Amount, AmountReader } from '../values/amounts.js';
import type { DateReader, Edge } from '../values/dates.js';
import { saysInStock, saysYes } from '../values/words.js';
import type { Assumption, Assumptions } from './assumptions.js';

export const NO_VALUE = /^(?:[-–—]|n\/?a|null|none|nan|parent|unlimited|0000-00-00.*)$/i;
const ROUNDED = /^\d[.,]\d+E\+\d+$/;

/** What the rows of one file share. */
export interface Reading {
  columns: Columns;
  amounts: AmountReader;
  dates: DateReader;
  assumptions: Assumptions;
  /** From `--currency`. */
  currency?: string;
  /** Published products are marked with a tick, so an empty cell is a no. */
  hasTicks: boolean;
}

/** One row, read by field. A cell that cannot be read gives undefined, and the row a problem. */
export class ProductRow {
  problem?: string;
  readonly columns: Columns;

  constructor(
    private readonly row: Row,
    readonly reading: Reading,
  ) {
    this.columns = reading.columns;
    if (this.isShifted()) {
      const widths = `${row.cells.length} cells, and the header ${this.columns.headers.length}`;
      this.skip(`It has ${widths}. Put quotes around a value that holds the separator.`);
    }
  }

  get line(): number {
    return this.row.line;
  }

  get firstText(): string {
    return String(this.row.cells.find((cell) => !isBlank(cell)) ?? '').trim();
  }

  skip(reason: string): undefined {
    this.problem ??= reason;
  }

  assume(assumption: Assumption): void {
    this.reading.assumptions.note(assumption, this.line);
  }

  refuse(column: Header | undefined, fault: string): undefined {
    return this.skip(`${quote(this.textIn(column) ?? '')} in ${quote(column?.text ?? '')} ${fault}.`);
  }

  textIn(column: Header | undefined): string | undefined {
    if (!column) return undefined;
    let text = String(this.row.cells[column.index] ?? '').trim();
    for (const [key, found, replacement] of this.columns.platform.rewrites ?? []) {
      if (text && key.test(column.key)) text = text.replace(found, replacement);
    }
    return text || undefined;
  }

  /** The first of the field's columns that this row fills. */
  column(field: Field): Header | undefined {
    return this.columns.of(field).find((column) => this.textIn(column) !== undefined);
  }

  text(field: Field): string | undefined {
    return this.textIn(this.column(field));
  }

  /** The text, unless it only says that there is none. */
  value(field: Field): string | undefined {
    const text = this.text(field);
    return text === undefined || NO_VALUE.test(text) ? undefined : text;
  }

  /** A short text that names something, in one spelling however it was typed. */
  label(field: Field): string | undefined {
    const text = this.text(field);
    if (text === undefined) return undefined;
    if (text.length <= LIMITS.labelCharacters) return this.toLabel(text);
    return this.refuse(this.column(field), `is over ${LIMITS.labelCharacters} characters long`);
  }

  /** The labels in a cell that lists several. */
  list(text = '', between: string | RegExp = UNESCAPED_COMMA): string[] {
    return text
      .split(between)
      .map((item) => this.toLabel(item.trim()))
      .filter(Boolean);
  }

  toLabel(text: string): string {
    const label = /[^ -~]/.test(text) ? inOneLine(text) : text;
    const { escapesText, betweenCategories } = this.columns.platform;
    const unescaped = betweenCategories === UNESCAPED_COMMA ? label.replaceAll('\\,', ',') : label;
    if (!escapesText) return unescaped;
    return unescaped.replaceAll('&amp;', '&').replace(/^'(?=[-+=@])/, '');
  }

  /** An id or a SKU. */
  code(field: Field): string | undefined {
    const label = this.label(field);
    if (label === undefined || NO_VALUE.test(label)) return undefined;
    if (!ROUNDED.test(label)) return toCode(label) || undefined;
    return this.refuse(this.column(field), 'was rounded by a spreadsheet. Format the column as text');
  }

  yesOrNo(column: Header | undefined): boolean | undefined {
    const text = this.textIn(column);
    return text === undefined ? undefined : (saysYes(text) ?? this.refuse(column, 'is neither yes nor no'));
  }

  amount(field: Field): Amount | undefined {
    const text = field === 'price' ? this.text(field) : this.value(field);
    if (text === undefined) return undefined;
    const column = this.column(field);
    const isPercent = field === 'discountPercent' || field === 'discountValue';
    const number = isPercent ? text.replace(/^-|%$/g, '').trim() : text;
    return this.parse(column, number) ?? this.refuse(column, 'is not a price');
  }

  /** Digits, with a minus before them if the amount is below 0. */
  signedAmount(field: Field): string | undefined {
    const [, minus, text] = /^'?(?:([-−])|\+)?(.+)$/s.exec(this.value(field) ?? '') ?? [];
    if (text === undefined) return undefined;
    const cell = this.row.cells[this.column(field)?.index ?? -1];
    const amount = this.reading.amounts.read(typeof cell === 'number' ? Math.abs(cell) : text, this.line);
    return amount
      ? `${minus ? '-' : ''}${amount.value}`
      : this.refuse(this.column(field), 'is not an amount');
  }

  /** Oversold stock is negative, and counts as none. */
  count(field: Field, column = this.column(field)): number | undefined {
    const text = this.textIn(column);
    if (text === undefined || NO_VALUE.test(text)) return undefined;
    if (/^'?[-−]\d/.test(text)) return 0;
    const count = Number(this.parse(column, text)?.value);
    if (Number.isInteger(count)) return count;
    const isInWords = field === 'stock' && saysInStock(text) !== undefined;
    return isInWords ? undefined : this.refuse(column, 'is not a whole number');
  }

  /** `text` is the field's value, or a part of it. */
  instant(field: Field, edge: Edge, text = this.value(field)): string | undefined {
    if (!text) return undefined;
    return (
      this.reading.dates.read(text, edge, this.line) ??
      this.refuse(this.column(field), 'is not a date such as 2030-12-31 or 2030-12-31 18:00')
    );
  }

  private parse(column: Header | undefined, text: string): Amount | undefined {
    const cell = column && this.row.cells[column.index];
    return this.reading.amounts.read(typeof cell === 'number' ? cell : text, this.line);
  }

  /** An unquoted `12,50` makes two cells, and would give the price 12. */
  private isShifted(): boolean {
    const { cells } = this.row;
    const { length } = this.columns.headers;
    if (cells.length <= length) return false;
    if (!cells.slice(length).every(isBlank)) return true;
    const at = (this.column('price') ?? this.column('salePrice'))?.index;
    return at !== undefined && /^\D*\d+,\d{1,3}(?:\.\d+)?\D*$/.test(`${cells[at]},${cells[at + 1] ?? ''}`);
  }
}

const inOneLine = (text: string) =>
  normalize(stripVTControlCharacters(text)).replace(/[\s\p{Cc}]+/gu, (gap) =>
    /[\p{Cc}\u00a0]/u.test(gap) ? ' ' : gap,
  );

/** Sorting a run of accents takes the square of its length, so an endless one is taken in parts. */
const normalize = (text: string) => text.replace(/.{1,500}/gsu, (part) => part.normalize());

/** Undoes what spreadsheets do to a code that looks like a number: `'0042`, `="0042"`, `42.0`. */
export const toCode = (text: string): string =>
  text.replace(/^'|^="(.*)"$/, '$1').replace(/^(\d+)[.,]00?$/, '$1');
