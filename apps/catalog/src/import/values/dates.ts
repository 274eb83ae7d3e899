import { DateTime, Info, type DateObjectUnits } from 'luxon';
import { quote } from '../import-error.js';
import type { Question } from '../questions.js';
import { Convention } from './convention.js';
import { toKey } from './words.js';

export const DATE_ORDERS = ['day-first', 'month-first'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

export type Edge = 'start' | 'end';

/** A date as it was written. */
interface Written {
  day(order: DateOrder): DateObjectUnits;
  time?: DateObjectUnits;
  zone?: string;
}

const TIME =
  /[t\s,]*(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*(z|utc|gmt)?\s*([+-]\d\d?(?::?\d\d)?)?$/i;
const DAY_NUMBER = /^\d{5}(?:[.,]\d+)?$/;
const SPREADSHEET_DAY_ZERO = DateTime.utc(1899, 12, 30);
const MAX_REMEMBERED = 10_000;

let monthNames: [name: string, month: number][] | undefined;

/** By its name, or the start of it, in English, German, French, Spanish or Portuguese. */
function monthNamed(word: string): number | undefined {
  monthNames ??= ['en', 'de', 'fr', 'es', 'pt'].flatMap((locale) =>
    Info.months('long', { locale }).map((name, index): [string, number] => [toKey(name), index + 1]),
  );
  const start = toKey(word);
  return start.length < 3 ? undefined : monthNames.find(([name]) => name.startsWith(start))?.[1];
}

/** Reads one file's dates, as the instants at which a sale starts or is over. */
export class DateReader {
  /** Whether a date that is yet to come named no zone, so that the choice of one matters. */
  assumedZone = false;
  readonly order: Convention<DateOrder>;
  private readonly remembered = new Map<string, string | undefined>();

  constructor(
    private readonly zone = 'UTC',
    givenOrder?: DateOrder,
  ) {
    this.order = new Convention(DATE_ORDERS, givenOrder);
  }

  /** In ISO 8601. Undefined for anything but one date. */
  read(text: string, edge: Edge, line: number): string | undefined {
    const key = `${edge} ${text}`;
    if (!this.remembered.has(key)) {
      if (this.remembered.size === MAX_REMEMBERED) this.remembered.clear();
      this.remembered.set(key, text.length > 60 ? undefined : this.resolve(text, edge, line));
    }
    return this.remembered.get(key);
  }

  private resolve(text: string, edge: Edge, line: number): string | undefined {
    const written = parse(text.normalize('NFKC'));
    if (!written) return undefined;
    const read = (order: DateOrder) => instantOf(written, order, edge, this.zone);
    const isToCome = DATE_ORDERS.some((order) => Date.parse(read(order) ?? '') > Date.now());
    this.assumedZone ||= isToCome && !written.zone;
    // Which of two days in the past it was changes no price.
    return this.order.choose(read, () => (isToCome ? twoDays(text, line) : undefined));
  }
}

const twoDays = (text: string, line: number): Question => ({
  text: `Line ${line}: ${quote(text)} can be two different days, and the file's other dates do not settle it.`,
  answers: DATE_ORDERS.map((value) => ({ option: 'dates', value })),
});

/** A sale's last day is part of it, and so is the last minute of "until 23:59". */
function instantOf(written: Written, order: DateOrder, edge: Edge, defaultZone: string): string | undefined {
  const { time, zone = defaultZone } = written;
  const moment = DateTime.fromObject({ ...written.day(order), ...time }, { zone });
  const endsWithDay = edge === 'end' && (!time || (time.hour === 23 && time.minute === 59));
  const instant = endsWithDay ? moment.plus({ days: 1 }).startOf('day') : moment;
  return instant.year >= 1900 && instant.year <= 9999 ? (instant.toUTC().toISO() ?? undefined) : undefined;
}

function parse(text: string): Written | undefined {
  if (DAY_NUMBER.test(text)) {
    const days = Number(text.replace(',', '.'));
    const moment = SPREADSHEET_DAY_ZERO.plus({ seconds: Math.round(days * 86_400) });
    const { year, month, day, ...time } = moment.toObject();
    return { day: () => ({ year, month, day }), time: Number.isInteger(days) ? undefined : time };
  }

  const match = TIME.exec(text);
  const day = parseDay(text.slice(0, match?.index));
  if (!day || !match) return day && { day };

  const [clock, hours, minutes, seconds = '0', fraction = '0', half, utc, offset] = match;
  const zone = (utc ?? offset) && `UTC${offset?.replace(/(\d\d)(\d\d)$/, '$1:$2') ?? ''}`;
  // This is how programs write a day that has no time.
  if (!zone && /\b0?0:00:00$|t00:00:00$/i.test(clock)) return { day };
  const time = {
    hour: half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours),
    minute: Number(minutes),
    second: Number(seconds),
    millisecond: Number(fraction.padEnd(3, '0').slice(0, 3)),
  };
  return { day, time, zone };
}

/** `2030-12-31`, `20301231`, `2030年12月31日`, `31.12.30`, `12/31/2030`, `31 Dec 2030`, `December 31st, 2030` */
function parseDay(text: string): Written['day'] | undefined {
  const numbers = /^(\d{4})(\d\d)(\d\d)$/.exec(text)?.slice(1) ?? text.match(/\d+/g) ?? [];
  const [a = 0, b = 0, c = 0] = numbers.map(Number);
  const isYearFirst = numbers[0]?.length === 4;
  const inFull = (year: number) => (year < 100 ? 2000 + year : year);

  if (numbers.length === 2) {
    // The last, since a weekday may come first, and the Spanish "mar" is both a Tuesday and March.
    const month = text
      .match(/\p{L}+/gu)
      ?.map(monthNamed)
      .findLast(Boolean);
    if (!month) return undefined;
    return () => (isYearFirst ? { year: a, month, day: b } : { year: inFull(b), month, day: a });
  }
  if (numbers.length !== 3) return undefined;
  if (isYearFirst) return () => ({ year: a, month: b, day: c });
  // Nobody writes the month first with points.
  return (order) =>
    order === 'day-first' || text.includes('.')
      ? { year: inFull(c), month: b, day: a }
      : { year: inFull(c), month: a, day: b };
}
