import type { Cell } from '../files/table.js';
import { ImportError, quote, quoteAll } from '../import-error.js';
import { currencyOf } from './currencies.js';
import { FIELDS, headersOf, normalizeHeader, type ColumnMap, type Field } from './fields.js';

/** Shopify's `Option1 Name` and `Option1 Value`, or WooCommerce's `Attribute 1 name` and its kin. */
export interface OptionColumns {
  name: number;
  value: number;
  /** -1 if there is none. */
  visible: number;
}

/** WooCommerce translates its headers, and `--map` cannot name these, as their number varies. */
const OPTION = /^(?!meta)\D*(?:option|att?ribut|属性|атрибут)\D*(\d+)\D*$/;
const OPTION_PARTS = {
  name: /name|nom|naam|名|назван|имя/,
  value: /val|wert|waarde|值|значен/,
  visible: /vis[ií]|[sz]icht|可见|видим/,
};

/** A price's header with its currency, as in `Price (EUR)`, `price_usd` or `Price €`. */
const PRICE_IN = /^(.*(?:price|msrp|rrp))[\s_,([]*(?:in )?([^\s)\]]+)[)\]]?$/i;

/** What one row of a file means if it is the header. */
export class Columns {
  readonly headers: readonly string[];
  /** Where each field is. */
  readonly at: Partial<Record<Field, number>> = {};
  private readonly keys: readonly string[];

  constructor(
    cells: readonly Cell[],
    private readonly map: ColumnMap = {},
  ) {
    this.headers = cells.map((cell) => String(cell).normalize('NFKC').trim());
    this.keys = this.headers.map((header) => normalizeHeader(splitCurrency(header).label));
    for (const field of FIELDS) if (map[field]) this.claim(field, [this.find(map[field])]);
    for (const field of FIELDS) {
      const candidates = headersOf(field).map((key) => this.keys.indexOf(key));
      if (map[field] === undefined) this.claim(field, candidates);
    }
  }

  get isHeader(): boolean {
    return this.has('name') && this.has('price', 'salePrice');
  }

  has(...fields: Field[]): boolean {
    return fields.some((field) => this.at[field] !== undefined);
  }

  hasHeader(...keys: string[]): boolean {
    return keys.some((key) => this.keys.includes(key));
  }

  headerOf(field: Field): string {
    return this.headers[this.at[field] ?? -1] ?? field;
  }

  /** The currency that the price's header names. */
  currency(): string | undefined {
    const header = this.headerOf(this.has('price') ? 'price' : 'salePrice');
    return splitCurrency(header).currency ?? currencyOf(/\(([^()]+)\)$/.exec(header)?.[1] ?? '');
  }

  options(): OptionColumns[] {
    const numbers = this.keys.map((key) => OPTION.exec(key)?.[1]);
    return [...new Set(numbers.filter(Boolean))].flatMap((number) => {
      const find = (part: RegExp) =>
        this.keys.findIndex((key, index) => numbers[index] === number && part.test(key));
      const [name, value] = [find(OPTION_PARTS.name), find(OPTION_PARTS.value)];
      return name === -1 || value === -1 ? [] : [{ name, value, visible: find(OPTION_PARTS.visible) }];
    });
  }

  /** The headers that give no field and no option. */
  unknown(): string[] {
    const known = new Set(Object.values(this.at));
    return this.headers.filter(
      (header, index) => header && !known.has(index) && !OPTION.test(this.keys[index] ?? ''),
    );
  }

  /** The columns whose header matches, each with the label that the pattern captures. */
  matching(pattern: RegExp): { label: string; index: number }[] {
    return this.headers.flatMap((header, index) => {
      const label = pattern.exec(header)?.[1];
      return label ? [{ label, index }] : [];
    });
  }

  /** Refuses a header that could be read in two ways, or not as `--map` says. */
  check(): void {
    for (const field of FIELDS) {
      const wanted = this.map[field];
      if (!wanted || this.has(field)) continue;
      throw new ImportError(`--map names the column ${quote(wanted)}, but the file has ${this.list()}.`);
    }
    const chosen = this.at.price ?? -1;
    const rivals = this.map.price
      ? this.headers.filter((header) => header === this.headers[chosen])
      : this.headers.filter((_, index) => this.keys[index] === this.keys[chosen]);
    if (rivals.length < 2) return;
    throw new ImportError(
      `Several columns give the price: ${quoteAll(rivals)}. ` +
        'Give them different headers, and choose one with --map "price=COLUMN".',
    );
  }

  /** Why this is no header, and how `--map` makes it one. */
  refusal(): ImportError {
    const missing = [!this.has('name') && 'name', !this.has('price', 'salePrice') && 'price'].filter(Boolean);
    const example = missing.map((field) => `${field}=COLUMN`).join(',');
    return new ImportError(
      `No column gives the product's ${missing.join(' or ')}. The file has ${this.list()}. ` +
        `Say which to use: --map "${example}". The fields are ${FIELDS.join(', ')}.`,
    );
  }

  private list(): string {
    return quoteAll(this.headers.filter(Boolean)) || 'no columns';
  }

  private find(header: string): number {
    const exact = this.headers.indexOf(header.normalize('NFKC'));
    if (exact !== -1) return exact;
    const key = normalizeHeader(header);
    return key ? this.headers.findIndex((other) => normalizeHeader(other) === key) : -1;
  }

  private claim(field: Field, candidates: number[]): void {
    const taken = this.map[field] ? [] : Object.values(this.at);
    const index = candidates.find((candidate) => candidate !== -1 && !taken.includes(candidate));
    if (index !== undefined) this.at[field] = index;
  }
}

function splitCurrency(header: string): { label: string; currency?: string } {
  const [, label = '', sign = ''] = (header.length < 100 && PRICE_IN.exec(header)) || [];
  const currency = currencyOf(sign);
  return currency === undefined ? { label: header } : { label, currency };
}
