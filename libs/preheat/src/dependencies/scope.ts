import type { Alias, Node } from 'libpg-query';
import type { Relation, RelationColumn } from './relations.js';
import { partsOf } from './syntax.js';

/** One mention of a table in a statement. */
export interface Scan {
  readonly table: Relation;
  /** Each of these holds for all of its rows that can affect the result. */
  readonly restrictions: Restriction[];
  /** The statement does not name it: a view or a policy does. */
  readonly isIndirect?: boolean;
}

/** A row meets a restriction if it meets any one of its ties. */
export type Restriction = readonly Tie[];

/** The column equals one of the source's values. */
export interface Tie {
  readonly column: RelationColumn;
  /** `undefined` for an expression whose values cannot be told. */
  readonly source: Source | undefined;
}

export type Source = ScanColumn | Literal | Parameter;

export interface ScanColumn {
  readonly scan: Scan;
  readonly column: RelationColumn;
}

export interface Literal {
  /** Which of the shape's slots has its values. */
  readonly slot: number;
  readonly castTo?: string;
}

export interface Parameter {
  readonly parameter: number;
  /** It stands for its elements, as in `= ANY($1)`. */
  readonly isArray: boolean;
  readonly castTo?: string;
}

/** The columns of a table, a subquery or a join. */
export interface Shape {
  /** A column with a source has no values but the source's, and null. */
  readonly columns: readonly { readonly name: string; readonly source?: Source }[];
  /** It may have more columns than these, in any position. */
  readonly isOpen: boolean;
}

/** What a FROM clause, or a part of one, brings into scope. */
export interface From extends Shape {
  readonly ranges: readonly (Shape & { readonly name: string; readonly schema?: string })[];
  readonly scans: readonly Scan[];
}

export interface Scope {
  readonly from: From;
  readonly ctes: ReadonlyMap<string, Shape>;
  readonly outer?: Scope;
}

export const UNKNOWN: Shape = { columns: [], isOpen: true };

export const combine = (...parts: readonly From[]): From => ({
  columns: parts.flatMap(({ columns }) => columns),
  isOpen: parts.some(({ isOpen }) => isOpen),
  ranges: parts.flatMap(({ ranges }) => ranges),
  scans: parts.flatMap(({ scans }) => scans),
});

/** Applies a list of column names, as in `AS t (a, b)`. */
export function rename(shape: Shape, colnames: readonly Node[] | undefined): Shape {
  if (!colnames) return shape;
  if (shape.isOpen) return UNKNOWN;
  const names = partsOf(colnames);
  return {
    isOpen: false,
    columns: shape.columns.map((column, at) => ({ ...column, name: names[at] ?? column.name })),
  };
}

export function range(shape: Shape, alias: Alias | undefined, name = '', schema?: string): From {
  const { columns, isOpen } = rename(shape, alias?.colnames);
  const naming = alias?.aliasname ? { name: alias.aliasname } : { name, schema };
  return { columns, isOpen, ranges: [{ columns, isOpen, ...naming }], scans: [] };
}

/** The range that a qualifier such as `t` or `public.t` names, by Postgres's rule that the nearest wins. */
export function findRange(qualifier: readonly string[], scope: Scope | undefined): Shape {
  if (!scope) return UNKNOWN;
  const [name, schema] = qualifier.toReversed();
  const found = scope.from.ranges.find((one) => one.name === name && (!schema || one.schema === schema));
  return found ?? findRange(qualifier, scope.outer);
}

/** Where a column's values come from, if that is certain. */
export function findColumn(parts: readonly string[], scope: Scope | undefined): Source | undefined {
  if (!scope) return undefined;
  const isQualified = parts.length > 1;
  const { columns, isOpen } = isQualified ? findRange(parts.slice(0, -1), scope) : scope.from;
  // Postgres accepted the statement, so a name that is found here is not also among the unknown columns.
  const found = columns.find(({ name }) => name === parts.at(-1));
  return found || isOpen || isQualified ? found?.source : findColumn(parts, scope.outer);
}
