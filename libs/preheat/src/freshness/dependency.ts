/** Rows that a value was built from. Any change to one of them, in any column, outdates the value. */
export interface Dependency {
  /** As `tableSql` gives it, with the schema. */
  readonly table: string;
  /** Without it, any row of the table. */
  readonly column?: string;
  /** The rows that have one of these in the column, before or after a change. */
  readonly values?: readonly string[];
  /**
   * Set for a ttl cache, whose entries no change outdates. `table` is then the name as the load's SQL wrote it,
   * and is kept only so that a deployment which reads another schema's table does not take the entry from Redis.
   */
  readonly isNameOnly?: boolean;
}
