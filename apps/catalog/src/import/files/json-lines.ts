import { ImportError } from '../import-error.js';
import { LIMITS } from '../limits.js';
import { toCell, type Row, type Rows } from './table.js';
import { checkRowLength, type TextFile } from './text-file.js';

interface Line {
  line: number;
  values: Map<string, unknown>;
}

/** Reads the file twice, since any line may bring a key that the header needs. */
export async function jsonLinesRows(file: TextFile): Promise<() => Rows> {
  const keys = new Set<string>();
  for await (const lines of parsedLines(file)) {
    for (const { values } of lines) for (const key of values.keys()) keys.add(key);
    if (keys.size > LIMITS.columns) break;
  }
  return () => rowsUnder([...keys], file);
}

async function* rowsUnder(header: string[], file: TextFile): AsyncGenerator<Row[]> {
  yield [{ line: 0, cells: header }];
  for await (const lines of parsedLines(file)) {
    yield lines.map(({ line, values }) => ({ line, cells: header.map((key) => toCell(values.get(key))) }));
  }
}

async function* parsedLines(file: TextFile): AsyncGenerator<Line[]> {
  let unfinished = '';
  let line = 1;
  for await (const chunk of file.chunks()) {
    const texts = (unfinished + chunk).split('\n');
    unfinished = texts.pop() ?? '';
    yield texts.flatMap((text) => parseLine(text, line++));
    checkRowLength(line, unfinished.length);
  }
  yield parseLine(unfinished, line);
}

function parseLine(text: string, line: number): Line[] {
  if (text.trim() === '') return [];
  const fault = `Line ${line} is not a JSON object. Give one whole object a line`;
  let value: unknown;
  try {
    value = JSON.parse(text, /\\u[0d]/i.test(text) ? storable : undefined);
  } catch (cause) {
    throw new ImportError(`${fault}.`, { cause });
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw new ImportError(`${fault}.`);
  return [{ line, values: new Map(Object.entries(value)) }];
}

/** JSON can spell NUL and half a surrogate pair, which Postgres refuses. */
const storable = (_key: string, value: unknown) =>
  typeof value === 'string' ? value.replaceAll('\0', '').replace(/\p{Cs}/gu, '') : value;
