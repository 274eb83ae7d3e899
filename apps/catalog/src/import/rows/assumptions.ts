const NOTES = {
  unclearCurrency: 'A price has a sign that several currencies share. Name its currency with --currency',
  oneOfSeveralCurrencies:
    'There are prices in several currencies, and the first was taken. Choose with --currency',
  withoutTax: 'A price is given without tax, and was imported as it is',
  saleIsDearer: 'The sale price is above the price, and was left out',
  noCount: 'Stock is tracked, but no count is given, so a new product is sold without a limit',
  unknownAvailability: 'The words on availability are not understood, and were taken as "in stock"',
  noVisibility: 'The cell that says whether to publish is empty, so a new product is published',
};

/** What had to be assumed about a file's rows, for the report. */
export class Assumptions {
  private readonly made = new Map<keyof typeof NOTES, { firstLine: number; rows: number }>();

  note(assumption: keyof typeof NOTES, line: number): void {
    const { firstLine = line, rows = 0 } = this.made.get(assumption) ?? {};
    this.made.set(assumption, { firstLine, rows: rows + 1 });
  }

  get notes(): string[] {
    return [...this.made].map(([assumption, { firstLine, rows }]) => {
      const others = rows > 1 ? ` and ${(rows - 1).toLocaleString('en')} more` : '';
      return `Line ${firstLine}${others}: ${NOTES[assumption]}.`;
    });
  }
}
