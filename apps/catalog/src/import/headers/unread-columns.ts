import type { Row } from '../files/table.js';
import { quote } from '../import-error.js';
import { ignoring, mapping, type Question } from '../questions.js';
import { isHidingWord, namesAvailability, saysYes, visibilityIn } from '../values/words.js';
import type { ColumnChoices, Columns } from './columns.js';
import { SALE_PRICES, type Field } from './fields.js';
import { keysOf, type Header } from './header.js';
import {
  ABOUT_STOCK,
  HARMLESS,
  HIDING,
  NEGATIVE,
  PERIOD,
  PRICE,
  REDUCTION,
  START,
  STOCK,
  SWITCH,
} from './telltales.js';

/** With a year, in three parts, or as a spreadsheet's day number. */
const DATE = /\d{4}|\d\W+\w+\W+\d\d/;
const COUNT = /^-?\d{1,6}(?:[.,]\d{1,4})?$/;
/** No switch, price or count is longer. */
const LONGEST_TERM = 40;

const ANYTHING = 'hide a product, decide a price or be the stock';

/** What a column that is left out might have done, and the fields that it could be mapped to. */
const RISKS = {
  'hide a product': ['published', 'hidden', 'status', 'listed'],
  'decide a price': [
    'price',
    'salePrice',
    'compareAtPrice',
    'discountPercent',
    'discountAmount',
    'onSale',
    'saleStarts',
    'saleEnds',
  ],
  'start or end a sale': ['saleStarts', 'saleEnds', 'salePeriod'],
  'be the stock': ['stock', 'inStock', 'soldOut'],
  [ANYTHING]: ['published', 'hidden', 'status', 'listed', 'salePrice', 'stock', 'parent'],
} satisfies Record<string, Field[]>;

interface Suspect {
  header: Header;
  /** Without one, the column is only named in the report. */
  risk?: keyof typeof RISKS;
  /** Whether this cell makes the column matter. */
  matters(text: string): boolean;
}

type Finding = Suspect & { line: number; text: string };

/**
 * A column that is not understood is left out, since it could be a cost or a supplier's note. That is wrong
 * for one that hides a product, decides its price or counts its stock, so such a column is asked about.
 */
export class UnreadColumns {
  private readonly suspects: Set<Suspect>;
  private readonly findings = new Map<Header, Finding>();
  private readonly unread: Header[];
  /** A platform's export has many columns that are left out on purpose. */
  private readonly isWellKnown: boolean;
  /** In a language that we do not know, no header or word shows a column to be harmless. */
  private readonly isForeign: boolean;

  constructor(
    private readonly columns: Columns,
    private readonly choices: ColumnChoices,
  ) {
    const { harmless, facts } = columns.platform;
    this.isWellKnown = columns.format !== 'table' && !choices.map;
    this.isForeign = !isInKnownLanguage(columns, choices);
    this.unread = columns.unread.filter(({ text }) => !facts?.test(text));
    const suspects = columns.unread
      .filter((header) => !columns.passedOver.has(header) && !harmless?.test(header.words))
      .flatMap((header) => [
        ...(HARMLESS.test(header.words) ? [] : this.risksOf(header)),
        ...this.asCount(header),
      ]);
    this.suspects = new Set(suspects);
  }

  check({ line, cells }: Row): void {
    for (const suspect of this.suspects) {
      const { header } = suspect;
      const text = String(cells[header.index] ?? '').trim();
      if (text && !this.findings.get(header)?.risk && suspect.matters(text)) {
        this.findings.set(header, { ...suspect, line, text });
        this.suspects.delete(suspect);
      }
    }
  }

  questions(): Question[] {
    const taken = new Set<Field>();
    return [...this.findings.values()]
      .toSorted((a, b) => a.header.index - b.header.index)
      .flatMap((finding) => {
        const { header, risk, line, text } = finding;
        if (!risk) return [];
        const isFree = (field: Field) => !taken.has(field) && !this.columns.has(field);
        const guess = guessesFor(finding, isFree).find(isFree);
        if (guess) taken.add(guess);
        const answers = [ignoring(header.text), mapping('FIELD', header.text)];
        return {
          text:
            `The column ${quote(header.text)} may ${risk}, and is not understood: line ${line} has ${quote(text)}. ` +
            `FIELD is ${risk === ANYTHING ? 'any field, such as' : 'one of'} ${RISKS[risk].join(', ')}.`,
          answers: guess ? [mapping(guess, header.text), ...answers] : answers,
        };
      });
  }

  /** For the report: all that are left out or, of a platform's export, those that could be a stock. */
  worthNaming(): string[] {
    return this.unread
      .filter((header) => !this.isWellKnown || this.findings.has(header))
      .map(({ text }) => text);
  }

  private risksOf(header: Header): Suspect[] {
    const { columns, choices } = this;
    const { words } = header;
    const risks: Suspect[] = [];
    const add = (risk: Suspect['risk'], matters: Suspect['matters']) => risks.push({ header, risk, matters });

    const hasBothDates = columns.has('salePeriod') || (columns.has('saleStarts') && columns.has('saleEnds'));
    if (columns.has(...SALE_PRICES) && !hasBothDates && PERIOD.test(words))
      add('start or end a sale', (text) => DATE.test(text));
    const lacksStock = !columns.has('stock') && choices.map?.stock === undefined;
    if (lacksStock && STOCK.test(words) && !ABOUT_STOCK.test(words) && !PRICE.test(words))
      add('be the stock', (text) => COUNT.test(text) || namesAvailability(text) !== undefined);

    // Whoever mapped the price has chosen among the prices, so the others are no longer in question.
    if (REDUCTION.test(words) || (PRICE.test(words) && !choices.map?.price))
      add('decide a price', (text) => /\d/.test(text) || isSwitch(text));
    else if (HIDING.test(words)) add('hide a product', () => true);
    else if (SWITCH.test(words) || isHidingWord(header.text)) add('hide a product', isSwitch);
    else if (!this.isWellKnown) add('hide a product', isHidingWord);

    if (this.isForeign && this.unread.includes(header)) add(ANYTHING, (text) => text.length <= LONGEST_TERM);
    return risks;
  }

  /** Where no column gives the stock, any count could be it, in whatever language. */
  private asCount(header: Header): Suspect[] {
    const isPossible =
      STOCK.test(header.words) || (!this.columns.has('stock') && !HARMLESS.test(header.words));
    return this.isWellKnown && isPossible ? [{ header, matters: (text) => COUNT.test(text) }] : [];
  }
}

/** The price tells, since every catalog has one, whereas "SKU", "Status" and "Titel" belong to many languages. */
function isInKnownLanguage(columns: Columns, { map }: ColumnChoices): boolean {
  const [price] = columns.of('price');
  if (!price) return columns.has('salePrice') || columns.givesUpdates;
  const words = [price.key, price.shortKey, ...price.words.split(' ')];
  return !map?.price || keysOf('price', columns.platform.headers).some((key) => words.includes(key));
}

const isSwitch = (text: string) => saysYes(text) !== undefined || visibilityIn(text) !== undefined;

/** The likeliest fields, best first. A bare discount gets none: it may be an amount or a percentage. */
function guessesFor({ header, risk, text }: Finding, isFree: (field: Field) => boolean): Field[] {
  if (risk === ANYTHING)
    return saysYes(text) !== undefined && RISKS['hide a product'].every(isFree) ? ['published'] : [];
  if (risk === 'be the stock') return [COUNT.test(text) ? 'stock' : 'inStock'];
  if (risk === 'start or end a sale') return [START.test(header.words) ? 'saleStarts' : 'saleEnds'];
  if (risk === 'decide a price' && !REDUCTION.test(header.words)) return ['price'];
  if (risk === 'decide a price') return text.endsWith('%') ? ['discountPercent'] : [];
  if (saysYes(text) === undefined) return visibilityIn(text) ? ['status', 'published'] : [];
  return NEGATIVE.test(header.words) || isHidingWord(header.text) ? ['hidden'] : ['published', 'status'];
}
