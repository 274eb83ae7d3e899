import { openTable, type Table } from './files/open-table.js';
import { isBlank, type HeaderTest, type Row } from './files/table.js';
import { Columns } from './headers/columns.js';
import { guessColumn, missingColumns, rivalPrices } from './headers/needed-columns.js';
import { UnreadColumns } from './headers/unread-columns.js';
import { ImportError, quoteAll } from './import-error.js';
import { withAnswer, type ImportOptions } from './import-options.js';
import { LIMITS } from './limits.js';
import { OpenQuestions, type Question } from './questions.js';
import { Assumptions } from './rows/assumptions.js';
import { Entries } from './rows/entries.js';
import { layoutOf, type Layout } from './rows/layout.js';
import { ProductRow, type Reading } from './rows/product-row.js';
import { AmountReader } from './values/amounts.js';
import { DateReader } from './values/dates.js';

const TOTAL = /^(?:(?:grand |sub-?)?totals?|summe|gesamt|合计|总计|合計):?$/i;
const TICK = /^[x✓]$/i;

/**
 * One reading of a file, from its bytes to entries that are ready to stage. An answer can raise the next
 * question, as a column of dates does that of their order. So a file that leaves something open is read again
 * with the likeliest answers, until all its questions are known. Nothing is imported on those guesses.
 */
export class ProductFile {
  readonly columns: Columns;
  readonly layout: Layout;
  readonly rows = { total: 0, titles: 0 };
  private readonly reading: Reading;
  private readonly unread: UnreadColumns;
  private countsUnder?: string;

  private constructor(
    readonly table: Table,
    private readonly header: Row,
    private readonly options: ImportOptions,
    /** The questions of earlier readings, whose first answers are among the options. */
    readonly asked: Question[] = [],
    private hasTicks = false,
  ) {
    const columns = (this.columns = new Columns(header.cells, options));
    columns.check();
    this.layout = layoutOf(columns);
    this.unread = new UnreadColumns(columns, options);
    this.reading = {
      columns,
      amounts: new AmountReader(options.decimal),
      dates: new DateReader(options.timeZone, options.dates),
      assumptions: new Assumptions(),
      currency: options.currency,
      hasTicks,
    };
  }

  static async open(path: string, options: ImportOptions): Promise<ProductFile> {
    const isHeader: HeaderTest = (cells) =>
      cells.length <= LIMITS.columns && rankOf(new Columns(cells, options));
    const table = await openTable(path, isHeader, options.encoding);
    const file = new ProductFile(table, await findHeader(table, options), options);
    return file.assuming([...guessColumn(file.columns), ...rivalPrices(file.columns, options)]) ?? file;
  }

  async *batches(): AsyncGenerator<Entries> {
    for await (const rows of this.table.rows()) {
      const entries = new Entries();
      for (const row of rows)
        if (row.line !== this.header.line && !row.cells.every(isBlank)) this.read(row, entries);
      yield entries;
      // With no price it may be no catalog at all, and its start is enough to ask about.
      if (this.rows.total > 0 && !this.columns.has('price', 'salePrice') && rankOf(this.columns) === 0)
        return;
    }
  }

  private read(raw: Row, into: Entries): void {
    this.rows.total++;
    if (raw.line < this.header.line) {
      this.rows.titles++;
      return;
    }
    const [row, { size }] = [new ProductRow(raw, this.reading), into];
    if (isTotal(row)) row.skip('It is a row of totals.');
    else this.unread.check(raw);
    this.noticeCounts(row);
    this.hasTicks ||= TICK.test(row.text('published') ?? '');
    this.layout.read(row, into);
    if (into.size > size) return;
    into.skips.push({ line: row.line, problem: row.problem ?? 'It gives no product, variant or picture.' });
  }

  /** Once all is read: a new reading, if the file left something open or proved to be written otherwise. */
  corrected(): ProductFile | undefined {
    const { amounts, dates } = this.reading;
    const next =
      this.assuming(this.unread.questions()) ??
      this.assuming([amounts.mark.question(), dates.order.question()].flatMap((question) => question ?? []));
    if (next) return next;
    if (rankOf(this.columns) === 0) throw new OpenQuestions([...missingColumns(this.columns), ...this.asked]);

    const verdicts = { decimal: amounts.mark.verdict(), dates: dates.order.verdict() };
    const foundTicks = this.hasTicks !== this.reading.hasTicks;
    if (!verdicts.decimal && !verdicts.dates && !this.countsUnder && !foundTicks) return undefined;
    const options = { ...verdicts, ...this.options };
    if (this.countsUnder) options.map = { stock: this.countsUnder, ...options.map };
    return new ProductFile(this.table, this.header, options, this.asked, this.hasTicks);
  }

  private assuming(questions: Question[]): ProductFile | undefined {
    const open = questions.filter(({ text }) => !this.asked.some((asked) => asked.text === text));
    if (open.length === 0) return undefined;
    const options = open.flatMap(({ answers }) => answers.slice(0, 1)).reduce(withAnswer, this.options);
    return new ProductFile(this.table, this.header, options, [...this.asked, ...open], this.hasTicks);
  }

  /** "In stock" and "Available" are the headers of a count if a row has a number other than 0 and 1 there. */
  private noticeCounts(row: ProductRow): void {
    if (this.columns.has('stock') || this.options.map?.stock !== undefined) return;
    if (/^(?:[2-9]|[1-9]\d+)$/.test(row.text('inStock') ?? ''))
      this.countsUnder ??= row.column('inStock')?.text;
  }

  get notes(): string[] {
    const { columns, options, reading } = this;
    const { otherSheets = [] } = this.table;
    const leftOut = this.unread.worthNaming();
    return [
      otherSheets.length > 0 &&
        `Sheets left out, which each need a file of their own: ${quoteAll(otherSheets)}.`,
      leftOut.length > 0 && `Columns left out, which --map can name: ${quoteAll(leftOut)}.`,
      columns.givesUpdates &&
        columns.has('description', 'category', 'pictures') &&
        'An update changes only prices, stock and visibility. To change more, give a name and a price too.',
      reading.dates.assumedZone &&
        !options.timeZone &&
        "The sale dates name no time zone, and were taken as UTC. Name the shop's with --time-zone.",
      ...reading.assumptions.notes,
    ].filter((note) => note !== false);
  }
}

/** Of a workbook's sheets, one with products is taken before one with updates. */
const rankOf = (columns: Columns) => (columns.givesProducts ? 2 : Number(columns.givesUpdates));

/** "Total" may also be the name of a product, which then has a code. */
const isTotal = (row: ProductRow) =>
  TOTAL.test(row.firstText) &&
  !(row.text('name') && (row.text('sku') ?? row.text('id') ?? row.text('handle')));

/** The first row that names enough columns, or else the widest, whose columns are then asked about. */
async function findHeader(table: Table, options: ImportOptions): Promise<Row> {
  const candidates: Row[] = [];
  search: for await (const rows of table.rows()) {
    for (const row of rows) {
      if (row.cells.length > LIMITS.columns)
        throw new ImportError(`The file has over ${LIMITS.columns} columns.`);
      if (rankOf(new Columns(row.cells, options)) > 0) return row;
      if (candidates.push(row) > LIMITS.rowsAboveHeader) break search;
    }
  }
  const filled = (row: Row) => row.cells.filter((cell) => !isBlank(cell)).length;
  const [widest] = candidates.toSorted((a, b) => filled(b) - filled(a));
  return widest ?? { line: 0, cells: [] };
}
