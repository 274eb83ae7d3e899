const NOTES = {
  unclearCurrency: 'A price has a sign that several currencies share. Name its currency with --currency',
  oneOfSeveralCurrencies:
    'There are prices in several currencies, and the first was taken. Choose with --currency',
  withoutTax: 'A price is given without tax, and was imported as it is',
  saleIsDearer: 'The sale price is above the price, and was left out',
  saleIsNoLower: 'The sale price is not below the stored price, so it has no effect',
  saleEndsFirst: 'The sale ends before it starts, so it never opens',
  noCount: 'Stock is tracked, but no count is given, so a new product is sold without a limit',
  unknownAvailability: 'The words on availability are not understood, and were taken as "in stock"',
  severalLocations: 'The stock is the total of several locations. To count only one, give --map stock=COLUMN',
  onePrice: 'The file has one price and one quantity for all of the options, so they share both',
  skusInOrder: 'The SKUs were given to the variants in the order in which both are listed',
  skusLeftOut: 'The SKUs are not one for each variant, and were left out',
  sameOptions: 'Variants have the same options, so their SKU was made an option too',
  noAddress: 'A picture is no web address, and was left out',
  noVisibility: 'The cell that says whether to publish is empty, so a new product is published',
};

export type Assumption = keyof typeof NOTES;

/** The rows that an assumption was made about. */
export interface Lines {
  firstLine: number;
  rows: number;
}

export function describeAssumption(assumption: Assumption, { firstLine, rows }: Lines): string {
  const others = rows > 1 ? ` and ${(rows - 1).toLocaleString('en')} more` : '';
  return `Line ${firstLine}${others}: ${NOTES[assumption]}.`;
}

/** What had to be assumed about a file's rows, for the report. */
export class Assumptions {
  private readonly made = new Map<Assumption, Lines & { lastLine: number }>();

  note(assumption: Assumption, line: number): void {
    const { firstLine = line, lastLine, rows = 0 } = this.made.get(assumption) ?? {};
    if (line !== lastLine) this.made.set(assumption, { firstLine, lastLine: line, rows: rows + 1 });
  }

  get notes(): string[] {
    return [...this.made].map(([assumption, lines]) => describeAssumption(assumption, lines));
  }
}
