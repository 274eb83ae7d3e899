import type pg from 'pg';
import { Format, type ValueCodec } from '../cache/codec.js';
import type { TextRow } from '../postgres/driver.js';
import type { WatchedClient } from '../postgres/watched-client.js';

/** In characters. A larger result is not kept, since it would push many others out. */
const LARGEST_RESULT = 1_000_000;

type Parser = (text: string) => unknown;
type ResultClass = new (rowMode: string | undefined) => pg.QueryResult;
type FieldClass = new (...parts: FieldParts) => pg.FieldDef;
type FieldParts = [
  name: string,
  table?: number,
  column?: number,
  type?: number,
  size?: number,
  modifier?: number,
  format?: string,
];

export type ResultOptions = Pick<pg.QueryConfig, 'types'> & { readonly rowMode?: string };

/** pg's classes for a result and its fields. It exports them only in its latest versions, and pg-native has its own. */
export interface ResultClasses {
  readonly Result: ResultClass;
  readonly Field: FieldClass | undefined;
}

export function classesOf(result: pg.QueryResult, { driver }: WatchedClient): ResultClasses {
  const Field = driver.name === 'pg' ? (result.fields[0]?.constructor as FieldClass) : undefined;
  return { Result: result.constructor as ResultClass, Field };
}

/**
 * A statement's result as Postgres spelled it. Each hit runs the caller's own type parsers over it, so no two
 * callers share an object, no class needs a codec, and an entry outlives a deploy.
 */
export class Rows {
  /** Once a hit has needed it: a row with every field null, which V8 copies quicker than it builds one. */
  private emptyRow: Record<string, unknown> | undefined = undefined;

  constructor(
    private readonly fields: readonly FieldParts[],
    private readonly rows: readonly TextRow[],
    /** How long Postgres took. */
    readonly milliseconds: number,
    /** Its entry depends on all the rows of a joined table, until a look-up finds which of them matter. */
    public needsLookUp = false,
  ) {}

  /** `undefined` if they are too many to keep. */
  static of(fields: readonly pg.FieldDef[], rows: readonly TextRow[], startedAt: number): Rows | undefined {
    const milliseconds = Math.round((performance.now() - startedAt) * 1_000) / 1_000;
    const size = rows.reduce((sum, row) => sum + sizeOf(row), 0);
    return size > LARGEST_RESULT ? undefined : new Rows(fields.map(partsOf), rows, milliseconds);
  }

  /** Runs a statement on an idle connection, and copies its rows as they arrive. The result is pg's own. */
  static async record({ driver }: WatchedClient, send: () => Promise<pg.QueryResult>) {
    const rows: TextRow[] = [];
    let size = 0;
    const stop = driver.tap((row) => {
      if (size > LARGEST_RESULT) return;
      size += sizeOf(row);
      rows.push(row);
    });
    const startedAt = performance.now();
    try {
      const result = await send();
      // In a pipeline, pg-native tells of no row.
      const isWhole = rows.length === result.rows.length;
      return { result, rows: isWhole ? Rows.of(result.fields, rows, startedAt) : undefined };
    } finally {
      stop();
    }
  }

  /** Without an ORDER BY, Postgres may give the same rows in another order. */
  equals(other: Rows): boolean {
    const textOf = ({ fields, rows }: Rows) =>
      JSON.stringify([fields, rows.map((row) => JSON.stringify(row)).sort()]);
    return textOf(this) === textOf(other);
  }

  toResult(client: pg.ClientBase, { Result, Field }: ResultClasses, { types, rowMode }: ResultOptions) {
    const parserSource = (Field && types) ?? client;
    const fields = this.fields.map((parts) =>
      Field ? new Field(...parts) : ({ name: parts[0], dataTypeID: parts[3] } as pg.FieldDef),
    );
    const parsers = fields.map(({ dataTypeID }) => parserSource.getTypeParser(dataTypeID, 'text') as Parser);
    // It must not hold the client, since applications log whole results and send them as JSON.
    const result = new Result(rowMode);
    result.command = 'SELECT';
    result.rowCount = this.rows.length;
    result.fields = fields;
    result.rows = this.rows.map((row) =>
      rowMode === 'array' ? asArray(row, parsers) : this.asObject(row, parsers),
    );
    return result;
  }

  toJSON(): ConstructorParameters<typeof Rows> {
    return [this.fields, this.rows, this.milliseconds, this.needsLookUp];
  }

  private asObject(row: TextRow, parsers: readonly Parser[]): Record<string, unknown> {
    const { fields } = this;
    const object = { ...(this.emptyRow ??= Object.fromEntries(fields.map(([name]) => [name, null]))) };
    for (let at = 0; at < row.length; at++) {
      const text = row[at] as string | null;
      object[(fields[at] as FieldParts)[0]] = text === null ? null : (parsers[at] as Parser)(text);
    }
    return object;
  }
}

const sizeOf = (row: TextRow) => row.reduce((sum, text) => sum + 4 + (text?.length ?? 0), 4);

const asArray = (row: TextRow, parsers: readonly Parser[]) =>
  row.map((text, at) => (text === null ? null : (parsers[at] as Parser)(text)));

const partsOf = (field: pg.FieldDef): FieldParts => [
  field.name,
  field.tableID,
  field.columnID,
  field.dataTypeID,
  field.dataTypeSize,
  field.dataTypeModifier,
  field.format,
];

export const ROWS_CODEC: ValueCodec = {
  encode: (rows) => ({ format: rows ? Format.rich : Format.absent, text: JSON.stringify(rows) ?? '' }),
  decode: (_, text) =>
    text ? new Rows(...(JSON.parse(text) as ConstructorParameters<typeof Rows>)) : undefined,
  // Rows hold tokens and hashes, which no status page should show.
  toJson: () => 'null',
};
