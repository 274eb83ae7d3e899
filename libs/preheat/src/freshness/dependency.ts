/** Rows that a value was built from. Any change to one of them, in any column, outdates the value. */
export interface Dependency {
  /** As `tableSql` gives it, with the schema. */
  readonly table: string;
  /** Without it, any row of the table. */
  readonly column?: string;
  /** The rows that have one of these in the column, before or after a change. */
  readonly values?: readonly string[];
  /** A table as a ttl load's SQL spelled it. Its changes outdate nothing: it only tells deployments apart. */
  readonly isNameOnly?: boolean;
}
