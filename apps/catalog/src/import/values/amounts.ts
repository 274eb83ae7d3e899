import type { Cell } from '../files/table.js';
import { quote } from '../import-error.js';
import type { Question } from '../questions.js';
import { Convention } from './convention.js';
import { currencyOf } from './currencies.js';

export const DECIMAL_MARKS = ['point', 'comma'] as const;
export type DecimalMark = (typeof DECIMAL_MARKS)[number];

export interface Amount {
  /** Digits, with a point if there is a fraction. Never a float, so that it stays exact. */
  value: string;
  currency?: string;
}

const MAX_DECIMALS = 8;
const WHOLE = /^\d{1,15}$/;
const WITH_SIGNS = /^([^\d.,]+\.?(?=\s*\d)|[^\d.,]*)\s*([\d.,][\d.,' ’]*?)(?:[.,][-–]+)?\s*([^\d.,' ’]\D*)?$/;
const EXPONENT = /^\d(?:[.,]\d+)?e[+-]?\d{1,2}$/i;
const SPELLINGS = {
  point: /^(\d*|[1-9]\d{0,2}([,' ’])(?:\d{3}\2)*\d{3}|[1-9]\d?,(?:\d\d,)+\d{3})(?:\.(\d{1,20}))?$/,
  comma: /^(\d*|[1-9]\d{0,2}([.' ’])(?:\d{3}\2)*\d{3})(?:,(\d{1,20}))?$/,
};

/** Reads one file's numbers. */
export class AmountReader {
  readonly mark: Convention<DecimalMark>;

  constructor(givenMark?: DecimalMark) {
    this.mark = new Convention(DECIMAL_MARKS, givenMark);
  }

  /** Undefined for anything but one amount of zero or more. */
  read(cell: Cell, line: number): Amount | undefined {
    if (typeof cell === 'number') return fromNumber(cell);
    if (WHOLE.test(cell)) return { value: cell };
    if (cell.length > 60) return undefined;

    const text = cell.normalize('NFKC');
    if (EXPONENT.test(text)) return fromNumber(Number(text.replace(',', '.')));
    const [, before = '', digits = '', after = ''] = WITH_SIGNS.exec(text) ?? [];
    const currencies = [before, after].filter(Boolean).map(currencyOf);
    if (!digits || currencies.includes(undefined)) return undefined;

    const value = this.mark.choose(
      (mark) => spell(digits, mark),
      () => twoNumbers(digits, line),
    );
    return value === undefined ? undefined : { value, currency: currencies.findLast(Boolean) };
  }
}

function twoNumbers(text: string, line: number): Question {
  // Three digits after a mark are more often thousands than decimals.
  const marks: DecimalMark[] = text.includes(',') ? ['point', 'comma'] : ['comma', 'point'];
  const readings = marks.map((mark) => `${spell(text, mark)} with a decimal ${mark}`);
  return {
    text: `Line ${line}: ${quote(text)} is ${readings.join(' and ')}, and the file's other numbers do not settle it.`,
    answers: marks.map((value) => ({ option: 'decimal', value })),
  };
}

function spell(digits: string, mark: DecimalMark): string | undefined {
  const match = SPELLINGS[mark].exec(digits);
  if (!match) return undefined;
  const [, grouped = '', , fraction] = match;
  const whole = grouped.replace(/\D/g, '') || '0';
  if (whole.length > 15) return undefined;
  if (!fraction) return whole;
  const value = `${whole}.${fraction}`;
  return fraction.length > MAX_DECIMALS ? fromNumber(Number(value))?.value : value;
}

/** Far decimals are noise from a spreadsheet's arithmetic: 89.98999999999999 was typed as 89.99. */
function fromNumber(number: number): Amount | undefined {
  const value = String(Number(number.toFixed(MAX_DECIMALS)));
  return /^\d{1,15}(\.\d+)?$/.test(value) ? { value } : undefined;
}
