import { openTable, type Table } from './files/open-table.js';
import { isBlank, type Row } from './files/table.js';
import { AmountReader } from './formats/amounts.js';
import { Columns } from './formats/columns.js';
import { UNCLEAR_CURRENCY } from './formats/currencies.js';
import { Entries, type Format } from './formats/entries.js';
import { PlainTable } from './formats/plain-table.js';
import { ProductRow } from './formats/product-row.js';
import { Shopify } from './formats/shopify.js';
import { WooCommerce } from './formats/woocommerce.js';
import { ImportError, quoteAll } from './import-error.js';
import type { ImportOptions } from './import-options.js';
import { LIMITS } from './limits.js';

/** One reading of a file, from its bytes to entries that are ready to stage. */
export class ProductFile {
  readonly format: Format;
  readonly amounts: AmountReader;
  private hasUnclearCurrency = false;

  private constructor(
    readonly table: Table,
    private readonly columns: Columns,
    private readonly headerLine: number,
    private readonly options: ImportOptions,
  ) {
    this.amounts = new AmountReader(options.decimal);
    if (Shopify.recognises(columns)) this.format = new Shopify(columns);
    else if (WooCommerce.recognises(columns)) this.format = new WooCommerce(columns);
    else this.format = new PlainTable(columns);
  }

  static async open(path: string, options: ImportOptions): Promise<ProductFile> {
    const table = await openTable(
      path,
      (cells) => new Columns(cells, options.map).isHeader,
      options.encoding,
    );
    const { line, columns } = await findHeader(table, options);
    return new ProductFile(table, columns, line, options);
  }

  /** An export in English has many columns that are left out on purpose, which need no note. */
  get notes(): string[] {
    const leftOut = this.format.name === 'table' || this.options.map ? this.columns.unknown() : [];
    const mayHaveVariations = this.format.name === 'table' && this.columns.options().length > 0;
    return [
      leftOut.length > 0 && `Columns left out, which --map can name: ${quoteAll(leftOut)}.`,
      mayHaveVariations && 'Each row became a product. For variants, --map the parent or the handle.',
      this.hasUnclearCurrency &&
        'Some prices have a sign that several currencies share. Name theirs with --currency.',
    ].filter((note) => note !== false);
  }

  async *batches(): AsyncGenerator<Entries> {
    const inHeader = this.columns.currency() || undefined;
    for await (const rows of this.table.rows()) {
      const entries = new Entries();
      for (const row of rows) {
        if (row.line <= this.headerLine || row.cells.every(isBlank)) continue;
        this.format.read(new ProductRow(row, this.columns, this.amounts), entries);
      }
      for (const offer of [...entries.products, ...entries.variants]) {
        if (offer.price)
          offer.currency = this.chooseCurrency([offer.currency, inHeader, this.options.currency]);
      }
      yield entries;
    }
  }

  private chooseCurrency(hints: (string | undefined)[]): string | undefined {
    const code = hints.find((hint) => hint && hint !== UNCLEAR_CURRENCY) ?? hints.find(Boolean);
    this.hasUnclearCurrency ||= code === UNCLEAR_CURRENCY;
    return code;
  }
}

async function findHeader(table: Table, { map }: ImportOptions): Promise<{ line: number; columns: Columns }> {
  const candidates: Row[] = [];
  search: for await (const rows of table.rows()) {
    for (const row of rows) {
      if (row.cells.length > LIMITS.columns)
        throw new ImportError(`The file has over ${LIMITS.columns} columns.`);
      const columns = new Columns(row.cells, map);
      if (columns.isHeader) {
        columns.check();
        return { line: row.line, columns };
      }
      if (candidates.push(row) > LIMITS.rowsAboveHeader) break search;
    }
  }
  const filled = (row: Row) => row.cells.filter((cell) => !isBlank(cell)).length;
  const [widest] = candidates.toSorted((a, b) => filled(b) - filled(a));
  const likeliest = new Columns(widest?.cells ?? [], map);
  likeliest.check();
  throw likeliest.refusal();
}
