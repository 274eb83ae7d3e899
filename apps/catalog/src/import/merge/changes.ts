import type { Part, Parts } from '../rows/entries.js';
import type { Session } from './session.js';

/** Column by column, the SQL of the value to write. */
export type Values = Record<string, string>;

export type ValuesByPart = Partial<Record<Part, Values>>;

/** The values of the parts that the file gives, or of all. */
export const valuesOf = (parts: ValuesByPart, gives?: Parts): Values =>
  Object.fromEntries(
    Object.entries(parts).flatMap(([part, values]) =>
      !gives || gives[part as Part] ? Object.entries(values) : [],
    ),
  );

/** What products and variants have alike, taken from the staged `row`. */
export const termsOf = (row: string): ValuesByPart => ({
  compareAtPrice: { compare_at_price: `${row}.compare_at_price` },
  sale: {
    sale_price: `${row}.sale_price`,
    sale_starts_at: `${row}.sale_starts_at`,
    sale_ends_at: `${row}.sale_ends_at`,
  },
  soldOut: { sold_out: `coalesce(${row}.sold_out, false)` },
  stock: { stock: `${row}.stock` },
});

export const columnsOf = (values: Values, prefix = ''): string =>
  Object.keys(values)
    .map((column) => prefix + column)
    .join(', ');

export const sqlOf = (values: Values): string => Object.values(values).join(', ');

/** Runs a write, and notes in `changed_products` the products that it returns. */
export const noteChanges = (session: Session, write: string): Promise<number> =>
  session.run(`WITH written (id) AS (${write}) INSERT INTO changed_products SELECT id FROM written`);

/** Writes only the rows that differ, so that the caches lose only what changed. The table's alias is `stored`. */
export function updateDiffering(
  session: Session,
  table: 'products' | 'product_variants',
  values: Values,
  { from, where }: { from: string; where: string },
): Promise<number> {
  return noteChanges(
    session,
    `UPDATE ${table} stored SET (${columnsOf(values)}) = ROW(${sqlOf(values)})
     FROM ${from}
     WHERE ${where} AND (${columnsOf(values, 'stored.')}) IS DISTINCT FROM (${sqlOf(values)})
     RETURNING stored.${table === 'products' ? 'id' : 'product_id'}`,
  );
}

export const countChanged = (session: Session): Promise<number> =>
  session.count('(SELECT DISTINCT id FROM changed_products) changed');
