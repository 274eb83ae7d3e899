import type { Cell } from '../files/table.js';
import { ImportError, quote, quoteAll } from '../import-error.js';
import { toKey } from '../values/words.js';
import { FIELDS, MANY_COLUMNS, MONEY, NEEDS, UPDATABLE, type ColumnMap, type Field } from './fields.js';
import { headerText, keysOf, parseHeader, rejoinHints, type Header } from './header.js';
import { optionColumnsIn, type OptionColumns } from './option-columns.js';
import { PLATFORMS, recognisePlatform, type Platform, type PlatformName } from './platforms.js';

/** What the user said of the columns. */
export interface ColumnChoices {
  map?: ColumnMap;
  ignore?: string[];
  currency?: string;
}

const NONE: readonly Header[] = [];

const numberIn = ({ key }: Header) => Number(/\d+/.exec(key)?.[0] ?? 0);

/** What one row of a file means if it is the header. */
export class Columns {
  readonly headers: readonly Header[];
  readonly format: PlatformName;
  readonly platform: Platform;
  readonly options: readonly OptionColumns[];
  /** A name and a price make a product. */
  readonly givesProducts: boolean;
  /** Such as `SKU,Stock`, which can only change products that are there. */
  readonly givesUpdates: boolean;
  /** The columns that were weighed for a field, by the user or by a rule, and left out. */
  readonly passedOver = new Set<Header>();
  private readonly map: ColumnMap;
  private readonly byField: Partial<Record<Field, readonly Header[]>> = {};
  private readonly free: Set<Header>;

  constructor(
    cells: readonly Cell[],
    private readonly choices: ColumnChoices = {},
  ) {
    this.headers = rejoinHints(cells.map(String)).map(parseHeader);
    this.map = choices.map ?? {};
    this.free = new Set(this.headers.filter(({ text }) => text));
    for (const text of choices.ignore ?? []) this.take(this.find(text));
    this.options = optionColumnsIn([...this.free]);
    for (const { all } of this.options) this.take(all);

    const hasParent = this.map.parent ?? this.candidates('parent', keysOf('parent')).length > 0;
    this.format = hasParent ? 'woocommerce' : recognisePlatform(new Set(this.headers.map(({ key }) => key)));
    this.platform = PLATFORMS[this.format];

    for (const field of FIELDS) {
      if (this.map[field]) this.byField[field] = this.take(this.find(this.map[field]).slice(0, 1));
    }
    for (const field of FIELDS) this.claim(field);
    this.givesProducts = this.has('name') && this.has('price', 'salePrice');
    this.givesUpdates = !this.givesProducts && this.has('sku', 'id', 'handle') && this.has(...UPDATABLE);
  }

  /** The columns that give no field and no option, and that the user did not ask to ignore. */
  get unread(): Header[] {
    return [...this.free];
  }

  of(field: Field): readonly Header[] {
    return this.byField[field] ?? NONE;
  }

  has(...fields: Field[]): boolean {
    return fields.some((field) => this.of(field).length > 0);
  }

  /** Refuses a header that cannot be read as the options say. */
  check(): void {
    const named = { '--map': Object.values(this.map), '--ignore': this.choices.ignore ?? [] };
    for (const [flag, texts] of Object.entries(named)) {
      const missing = texts.find((text) => text && this.find(text).length === 0);
      if (missing) throw new ImportError(`${flag} names the column ${quote(missing)}, but ${this.list()}.`);
    }

    if (this.has('surcharge') && !this.platform.betweenChoices)
      throw new ImportError('Only a Wix export can have surcharges. Give each variant its whole price.');

    const [price] = this.of('price');
    if (price && this.unread.some(({ text }) => text === price.text))
      throw new ImportError(
        `Several columns give the price as ${quote(price.text)}. Give them different headers.`,
      );
  }

  list(): string {
    return `the file has ${quoteAll(this.headers.map(({ text }) => text).filter(Boolean)) || 'no columns'}`;
  }

  private find(typed: string): Header[] {
    const [text, key] = [headerText(typed), toKey(typed)];
    const exact = this.headers.filter((header) => header.text === text);
    return exact.length > 0 ? exact : this.headers.filter((header) => key && toKey(header.text) === key);
  }

  private claim(field: Field): void {
    const { headers: own = {}, pricesInEveryCurrency, stockByLocation } = this.platform;
    const isUnused = own[field] === '' || (field === 'surcharge' && !this.platform.betweenChoices);
    let found = isUnused ? [] : this.candidates(field, keysOf(field, own));
    if (MONEY.has(field)) found = this.inWantedCurrency(found);
    const locations =
      field === 'stock' ? this.unread.filter(({ words }) => stockByLocation?.test(words)) : [];
    if (locations.length > 0) found = locations;

    if (this.map[field] !== undefined) {
      for (const header of found) this.passedOver.add(header);
    } else if (!NEEDS[field] || this.has(...NEEDS[field])) {
      const takesAll =
        MANY_COLUMNS.has(field) || locations.length > 0 || (field === 'price' && pricesInEveryCurrency);
      this.byField[field] = this.take(takesAll ? found : found.slice(0, 1));
    }
  }

  /** The free columns that have one of the keys, best first. */
  private candidates(field: Field, keys: readonly string[]): Header[] {
    // Pictures come as "Image 1", "Image 2" and so on.
    const spell = (key: string) => (field === 'pictures' ? key.replace(/\d+/, '') : key);
    const ranked = this.unread.flatMap((header) => {
      const [exact = -1, short = -1] = [header.key, header.shortKey].map((key) => keys.indexOf(spell(key)));
      const rank = exact === -1 ? short + 0.5 : exact;
      return rank < 0 ? [] : [{ header, rank }];
    });
    return ranked
      .toSorted((a, b) => a.rank - b.rank || numberIn(a.header) - numberIn(b.header))
      .map(({ header }) => header);
  }

  /** Of amounts in several currencies, only those in the price's count, or else those in `--currency`. */
  private inWantedCurrency(found: Header[]): Header[] {
    const ofPrice = this.of('price')[0]?.currency;
    const wanted = ofPrice ?? found.find(({ currency }) => currency === this.choices.currency)?.currency;
    if (!wanted) return found;
    const others = found.filter(({ currency }) => currency && currency !== wanted);
    for (const header of others) this.passedOver.add(header);
    return found.filter((header) => !others.includes(header));
  }

  private take(headers: readonly Header[]): readonly Header[] {
    for (const header of headers) this.free.delete(header);
    return headers;
  }
}
