import { tableLabel, type TableName } from './watch.js';

/** What has to be known of the database's schema to read the log, as of one poll. */
export interface Schema {
  readonly tables: readonly TriggeredTable[];
  readonly definitions: readonly Definition[];
  /** Rises with DDL, but not with TRUNCATE or a temporary object. */
  readonly version: number;
  /** False in a large schema, where polls check only the watched tables and those in use. */
  readonly isCheckedInFull: boolean;
}

/** All the views, functions, types, schemas or roles of one name. */
export interface Definition {
  /** With its kind, as in `function tax`. */
  readonly name: string;
  readonly fingerprint: string;
  /** False if it is known to have changed since it was created. */
  readonly isUntouched: boolean;
  /** The names of the tables that a view reads. Otherwise any query may use it. */
  readonly tables: readonly string[] | undefined;
}

export interface QualifiedName extends TableName {
  readonly schema: string;
}

/** A table that has our trigger, in working order or not. */
export interface TriggeredTable extends QualifiedName {
  readonly isOnSearchPath: boolean;
  readonly trigger: string;
  readonly layout: Layout;
  /** Changes with any DDL that could change a value or hide a write. */
  readonly fingerprint: string;
  /** Changes when the table is emptied or rewritten. */
  readonly storage: string;
  /** The table itself, then its partitions or children. */
  readonly parts: readonly TablePart[];
  readonly primaryKey: readonly string[];
  readonly columns: readonly Column[];
}

export interface TablePart extends QualifiedName {
  /** The trigger's `tgenabled`, `null` if it has none, or F for a foreign table. */
  readonly state: 'A' | 'D' | 'O' | 'R' | 'F' | null;
}

export type ColumnKeyType = 'smallint' | 'integer' | 'bigint' | 'uuid' | 'text' | 'citext';

interface ColumnType {
  readonly type: string;
  readonly keyType: ColumnKeyType | null;
}

export interface Column extends ColumnType {
  readonly name: string;
  /** Computed on each read, so a trigger sees no value in it. */
  readonly isVirtual: boolean;
  /** False under a collation that calls different texts equal. */
  readonly isDeterministic: boolean;
}

/** What the trigger logs, and in which order. It was fixed when the trigger was installed. */
export interface Layout {
  readonly id: string;
  readonly watches: readonly string[];
  readonly keys: readonly string[];
  /** The keys of which only a digest is logged. */
  readonly digests?: readonly string[];
  /** Every column that the trigger names, as it was then. */
  readonly columns: Readonly<Record<string, ColumnType>>;
}

export const NO_SCHEMA: Schema = { tables: [], definitions: [], version: 0, isCheckedInFull: true };

const FAULTS = {
  missing: (part: string) => `The trigger on ${part} is missing.`,
  D: (part: string) => `The trigger on ${part} is disabled.`,
  O: (part: string) => `The trigger on ${part} is not set to fire always.`,
  R: (part: string) => `The trigger on ${part} is not set to fire always.`,
  F: (part: string) => `${part} is a foreign table, whose changes no trigger sees.`,
};

export function findTable({ tables }: Schema, { schema, name }: TableName): TriggeredTable | undefined {
  return tables.find(
    (table) => table.name === name && (schema === undefined ? table.isOnSearchPath : table.schema === schema),
  );
}

/** Why a write to the table could go unlogged, if one could. */
export function faultOf(schema: Schema, name: TableName): string | undefined {
  const table = findTable(schema, name);
  if (!table) return FAULTS.missing(tableLabel(name));
  const part = table.parts.find(({ state }) => state !== 'A');
  if (!part || part.state === 'A') return undefined;
  return FAULTS[part.state ?? 'missing'](table.isOnSearchPath ? part.name : tableLabel(part));
}

/** The columns that the trigger names and that DDL has since dropped, renamed or given another type. */
export function outdatedColumns({ layout, columns }: TriggeredTable): string[] {
  return Object.entries(layout.columns)
    .filter(([name, { type }]) => !columns.some((column) => column.name === name && column.type === type))
    .map(([name]) => name);
}
