import { ImportError } from '../import-error.js';
import type { NamedValues } from './records.js';
import { checkRowLength, type TextFile } from './text-file.js';

export async function* jsonLines(file: TextFile): AsyncGenerator<NamedValues[]> {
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

function parseLine(text: string, line: number): NamedValues[] {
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
