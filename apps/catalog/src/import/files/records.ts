import { LIMITS } from '../limits.js';
import { toCell, type Row, type Rows } from './table.js';

/** A product whose values carry their own names, as in JSON or XML. */
export interface NamedValues {
  line: number;
  values: Map<string, unknown>;
}

/** Makes a table of such records. It reads them twice, since any one may bring a name that the header needs. */
export async function tabulate(read: () => AsyncIterable<NamedValues[]>): Promise<() => Rows> {
  const names = new Set<string>();
  for await (const records of read()) {
    for (const { values } of records) for (const name of values.keys()) names.add(name);
    if (names.size > LIMITS.columns) break;
  }
  const header = [...names];
  return async function* (): AsyncGenerator<Row[]> {
    yield [{ line: 0, cells: header }];
    for await (const records of read()) {
      yield records.map(({ line, values }) => ({
        line,
        cells: header.map((name) => toCell(values.get(name))),
      }));
    }
  };
}
