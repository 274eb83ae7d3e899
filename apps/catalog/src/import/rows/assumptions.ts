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
  noVisibility: 'The cell that says whether to publish is empty, so a new product is published',
};

type Assumption = keyof typeof NOTES;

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
  private readonly made = new Map<Assumption, Lines>();

  note(assumption: Assumption, line: number): void {
    const { firstLine = line, rows = 0 } = this.made.get(assumption) ?? {};
    this.made.set(assumption, { firstLine, rows: rows + 1 });
  }

  get notes(): string[] {
    return [...this.made].map(([assumption, lines]) => describeAssumption(assumption, lines));
  }
}
