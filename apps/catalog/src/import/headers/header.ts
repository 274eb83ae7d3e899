import { currencyOf } from '../values/currencies.js';
import { plainLetters, toKey } from '../values/words.js';
import { ENGLISH, FIELDS, MONEY, type Field, type HeaderTable } from './fields.js';
import { TRANSLATIONS } from './translations.js';

export interface Header {
  index: number;
  /** As it was typed. */
  text: string;
  /** In lower case, without accents, spaces, punctuation, hints or a currency. */
  key: string;
  /** The key, less a word such as "product". */
  shortKey: string;
  /** The words of the text, in lower case and with one space between them. */
  words: string;
  currency?: string;
}

/** Google's `g:`, and advice to whoever fills in the column. */
const HINTS =
  /^g:|[([](?:0\/1|0 ?= ?no\W{1,3}1 ?= ?yes|y(?:es)?\/no?|x\Wy\Wz[.…]*|yyyy\Wmm\Wdd|non editable|required)[)\]]/gi;
const FILLER =
  /^(?:product|item|article|artikel|produkt|is|商品|产品|產品)|(?:d[eu]produit|del?producto|doproduto)$/g;
/** `Price (EUR)`, `price_usd`, `Price in €`, `价格(元)` */
const WITH_CURRENCY = /^(.+?)(?:(?<![\s_,([])[\s_,([]+(?:in |en )?([^\s_()[\]]+)[)\]]?|(\p{Sc}))$/u;
const MAX_LENGTH = 200;

const keysIn = (table: HeaderTable, field: Field): string[] => table[field]?.split(',').map(toKey) ?? [];

const KEYS = new Map(
  FIELDS.map((field) => [field, [ENGLISH, ...TRANSLATIONS].flatMap((table) => keysIn(table, field))]),
);
const MONEY_KEYS = new Set([...MONEY].flatMap((field) => keysOf(field)));

/** The keys of the headers that give a field, best first. A platform's own come before the common ones. */
export function keysOf(field: Field, own: HeaderTable = {}): string[] {
  return [...keysIn(own, field), ...(KEYS.get(field) ?? [])];
}

export const headerText = (typed: string): string =>
  typed.trim().slice(0, MAX_LENGTH).normalize('NFKC').trim();

/** An unquoted `(0 = No; 1 = Yes)` is split by the file's separator, which would shift every header after it. */
export function rejoinHints(cells: readonly string[]): string[] {
  const joined: string[] = [];
  const endsHint = (text: string) => text.replace(HINTS, '') !== text;
  for (const cell of cells) {
    const back =
      /^[^(]*\)\s*$/.test(cell) &&
      [1, 2].find(
        (count) => endsHint([...joined.slice(-count), cell].join()) && !endsHint(joined.slice(-count).join()),
      );
    joined.push(back ? [...joined.splice(-back), cell].join() : cell);
  }
  return cells.map((_, index) => joined[index] ?? '');
}

export function parseHeader(typed: string, index: number): Header {
  const text = headerText(typed);
  const label = text.replace(HINTS, '').replace('%', ' percent ').trim();
  const words = plainLetters(label.replace(/(?<=[a-z])(?=[A-Z])/g, ' '))
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim();

  const [, before = '', word, sign] = WITH_CURRENCY.exec(label) ?? [];
  const currency = MONEY_KEYS.has(shorten(toKey(before))) ? currencyOf(word ?? sign ?? '') : undefined;
  const key = toKey(currency === undefined ? label : before);
  return { index, text, key, shortKey: shorten(key), words, currency: currency || undefined };
}

const shorten = (key: string) => key.replace(FILLER, '') || key;

/** A field by its own name, in any case, or by a header that gives it: `title` is `name`. */
export function fieldNamed(name: string): Field | undefined {
  const { key, shortKey } = parseHeader(name, 0);
  return (
    FIELDS.find((field) => field.toLowerCase() === key) ??
    FIELDS.find((field) => keysOf(field).some((known) => known === key || known === shortKey))
  );
}
