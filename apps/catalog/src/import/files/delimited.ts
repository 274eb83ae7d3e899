import Papa from 'papaparse';
import { ImportError } from '../import-error.js';
import { LIMITS } from '../limits.js';
import type { HeaderTest, Row } from './table.js';
import { checkRowLength, countLineBreaks, type TextFile } from './text-file.js';

const SEPARATORS = [',', ';', '\t', '|'];

export async function* delimitedRows(
  file: TextFile,
  start: string,
  isHeader: HeaderTest,
): AsyncGenerator<Row[]> {
  const splitter = new RowSplitter(separatorOf(start, isHeader));
  for await (const chunk of file.chunks()) yield splitter.push(chunk);
  yield splitter.end();
}

/** Papa Parse is shown the header alone: titles above it and decimal commas below would mislead it. */
function separatorOf(start: string, isHeader: HeaderTest): string {
  // In `a, "b"` the space is part of the separator, or the quotes would count as text.
  const spaced = SEPARATORS.map((mark) => `${mark} `).filter((mark) => start.includes(`${mark}"`));
  const guesses = start
    .split('\n', LIMITS.rowsAboveHeader + 1)
    .map((line) => Papa.parse<string[]>(line, { delimitersToGuess: [...spaced, ...SEPARATORS] }))
    .map(({ data: [cells = []], meta }) => ({ cells, separator: meta.delimiter }));
  const header = guesses.find(({ cells }) => isHeader(cells));
  return header?.separator ?? Papa.parse(start, { preview: 1, skipEmptyLines: true }).meta.delimiter;
}

/** Feeds Papa Parse's core, as its streams neither number lines nor bound a row's length. */
class RowSplitter {
  private unfinished = '';
  private line = 1;
  private lastWidths = [0, 0];

  constructor(private readonly separator: string) {}

  push(chunk: string): Row[] {
    const rows = this.split(this.unfinished + chunk, true);
    checkRowLength(this.line, this.unfinished.length);
    return rows;
  }

  /** A download that stopped within "19.99" must not sell the product for 1. */
  end(): Row[] {
    const [before = 0, last = 0] = this.lastWidths;
    const rows = this.split(this.unfinished.trimEnd() && this.unfinished, false);
    const [row] = rows;
    if (row && row.cells.length < last && (last === before || before === 0)) {
      throw new ImportError(
        `The file seems cut off: it ends within line ${row.line}, after ${row.cells.length} of ${last} cells. ` +
          'Export it again or, if it is whole, end it with a line break.',
      );
    }
    return rows;
  }

  private split(text: string, moreFollows: boolean): Row[] {
    const rows: Row[] = [];
    let cursor = 0;
    const step = ({ data: [cells = []], errors, meta }: Papa.ParseStepResult<string[][]>) => {
      if (errors.length > 0) {
        throw new ImportError(
          `Line ${this.line} has a quote that is not closed, or text after a closing quote. ` +
            'Inside a quoted cell, write a quote as "".',
        );
      }
      rows.push({ line: this.line, cells });
      this.lastWidths = [this.lastWidths[1] ?? 0, cells.length];
      this.line += countLineBreaks(text.slice(cursor, meta.cursor));
      cursor = meta.cursor;
    };
    new Papa.Parser({ delimiter: this.separator, newline: '\n', fastMode: false, step }).parse(
      text,
      0,
      moreFollows,
    );
    this.unfinished = text.slice(cursor);
    return rows;
  }
}
