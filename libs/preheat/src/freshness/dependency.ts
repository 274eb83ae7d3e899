/** Rows that a value was built from. A change to one of them outdates the value. */
export interface Dependency {
  /** A table, as `tableSql` gives it with the schema; or the name of a watch, or of a cache's invalidations. */
  readonly topic: string;
  /** For a table: the column that `values` are of. */
  readonly column?: string;
  /** The rows that have one of these as their key, before or after a change. Without them, any row. */
  readonly values?: readonly string[];
}
