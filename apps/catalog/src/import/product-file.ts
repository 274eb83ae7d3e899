import { openTable, type Table } from './files/open-table.js';
import { isBlank, type Row } from './files/table.js';
import { Columns } from './headers/columns.js';
import { UnreadColumns } from './headers/unread-columns.js';
import { ImportError, quoteAll } from './import-error.js';
import type { ImportOptions } from './import-options.js';
import { LIMITS } from './limits.js';
import { Assumptions } from './rows/assumptions.js';
import { Entries } from './rows/entries.js';
import { layoutOf, type Layout } from './rows/layout.js';
import { ProductRow, type Reading } from './rows/product-row.js';
import { AmountReader } from './values/amounts.js';
import { DateReader } from './values/dates.js';

const TOTAL = /^(?:(?:grand |sub-?)?totals?|summe|gesamt|合计|总计|合計):?$/i;

/** One reading of a file, from its bytes to entries that are ready to stage. */
export class ProductFile {
  readonly columns: Columns;
  readonly layout: Layout;
  private readonly reading: Reading;
  private countsUnder?: string;

  private constructor(
    readonly table: Table,
    private readonly header: Row,
    private readonly options: ImportOptions,
  ) {
    const columns = (this.columns = new Columns(header.cells, options));
    columns.check();
    this.layout = layoutOf(columns);
    this.reading = {
      columns,
      amounts: new AmountReader(options.decimal),
      dates: new DateReader(options.timeZone, options.dates),
      assumptions: new Assumptions(),
      currency: options.currency,
    };
  }

  static async open(path: string, options: ImportOptions): Promise<ProductFile> {
    const table = await openTable(path, (cells) => rankOf(new Columns(cells, options)), options.encoding);
    return new ProductFile(table, await findHeader(table, options), options);
  }

  async *batches(): AsyncGenerator<Entries> {
    const unread = new UnreadColumns(this.columns, this.options);
    for await (const rows of this.table.rows()) {
      const entries = new Entries();
      for (const raw of rows) {
        if (raw.line <= this.header.line || raw.cells.every(isBlank)) continue;
        const row = new ProductRow(raw, this.reading);
        if (isTotal(row)) row.skip('It is a row of totals.');
        else unread.check(raw);
        this.noticeCounts(row);
        this.layout.read(row, entries);
      }
      yield entries;
    }
  }

  /** Once all is read: a new reading, if the file's values proved to be written otherwise than was assumed. */
  corrected(): ProductFile | undefined {
    const [decimal, dates] = [this.reading.amounts.mark.verdict(), this.reading.dates.order.verdict()];
    if (!decimal && !dates && !this.countsUnder) return undefined;
    const options = { decimal, dates, ...this.options };
    if (this.countsUnder) options.map = { stock: this.countsUnder, ...options.map };
    return new ProductFile(this.table, this.header, options);
  }

  /** "In stock" and "Available" are the headers of a count if a row has a number other than 0 and 1 there. */
  private noticeCounts(row: ProductRow): void {
    if (this.columns.has('stock') || this.options.map?.stock !== undefined) return;
    if (/^(?:[2-9]|[1-9]\d+)$/.test(row.text('inStock') ?? ''))
      this.countsUnder ??= row.column('inStock')?.text;
  }

  /** A platform's export has many columns that are left out on purpose, which need no note. */
  get notes(): string[] {
    const { columns, options, reading } = this;
    const unread = columns.format === 'table' || options.map ? columns.unread.map(({ text }) => text) : [];
    const leftOut = unread.filter((text) => !columns.platform.facts?.test(text));
    return [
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
  const likeliest = new Columns(widest?.cells ?? [], options);
  likeliest.check();
  throw likeliest.refusal();
}
