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
  readonly layout: Layout;
  private readonly reading: Reading;

  private constructor(
    readonly table: Table,
    readonly columns: Columns,
    private readonly headerLine: number,
    private readonly options: ImportOptions,
  ) {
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
    const { line, columns } = await findHeader(table, options);
    return new ProductFile(table, columns, line, options);
  }

  async *batches(): AsyncGenerator<Entries> {
    const unread = new UnreadColumns(this.columns, this.options);
    for await (const rows of this.table.rows()) {
      const entries = new Entries();
      for (const cells of rows) {
        if (cells.line <= this.headerLine || cells.cells.every(isBlank)) continue;
        const row = new ProductRow(cells, this.reading);
        if (isTotal(row)) row.skip('It is a row of totals.');
        else unread.check(cells);
        this.layout.read(row, entries);
      }
      yield entries;
    }
  }

  /** Once all is read: a new reading, if the file's numbers or dates proved to be written in the other way. */
  corrected(): ProductFile | undefined {
    const [decimal, dates] = [this.reading.amounts.mark.verdict(), this.reading.dates.order.verdict()];
    if (!decimal && !dates) return undefined;
    const options = { decimal, dates, ...this.options };
    return new ProductFile(this.table, this.columns, this.headerLine, options);
  }

  /** A platform's export has many columns that are left out on purpose, which need no note. */
  get notes(): string[] {
    const { columns, options, reading } = this;
    const leftOut = columns.format === 'table' || options.map ? columns.unread.map(({ text }) => text) : [];
    return [
      leftOut.length > 0 && `Columns left out, which --map can name: ${quoteAll(leftOut)}.`,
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

async function findHeader(table: Table, options: ImportOptions): Promise<{ line: number; columns: Columns }> {
  const candidates: Row[] = [];
  search: for await (const rows of table.rows()) {
    for (const row of rows) {
      if (row.cells.length > LIMITS.columns)
        throw new ImportError(`The file has over ${LIMITS.columns} columns.`);
      const columns = new Columns(row.cells, options);
      if (rankOf(columns) > 0) {
        columns.check();
        return { line: row.line, columns };
      }
      if (candidates.push(row) > LIMITS.rowsAboveHeader) break search;
    }
  }
  const filled = (row: Row) => row.cells.filter((cell) => !isBlank(cell)).length;
  const [widest] = candidates.toSorted((a, b) => filled(b) - filled(a));
  const likeliest = new Columns(widest?.cells ?? [], options);
  likeliest.check();
  throw likeliest.refusal();
}
