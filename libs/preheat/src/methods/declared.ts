import type { LoaderCall } from '../cache/loader-call.js';
import type { TableName, Watch } from '../freshness/watch.js';
import type { Restriction, Scan } from '../sql/scope.js';
import type { Execution } from '../sql/statements.js';
import { allGivenValues } from '../sql/values.js';

const isSameTable = (declared: TableName, { schema, name }: TableName) =>
  declared.name === name && (declared.schema ?? schema) === schema;

/** Tells which of a loader's reads its cache's `watch`, `joins` and `dependsOn` account for already. */
export class Declared {
  private keyParts: ReadonlySet<string> | undefined;

  constructor(private readonly call: LoaderCall) {}

  hasTable(table: TableName): boolean {
    return this.call.definition.triggered.some((watch) => isSameTable(watch.table, table));
  }

  covers({ table, restrictions, isIndirect }: Scan, execution: Execution): boolean {
    const { watches, joins, hasDefaultLoader } = this.call.definition;
    if (hasDefaultLoader && !isIndirect && this.hasTable(table)) return true;
    const goingBy = (watch: Watch) => {
      const by = watch.by.length > 0 ? watch.by : table.primaryKey;
      return restrictions.filter((ties) => ties.every(({ column }) => by.includes(column.name)));
    };
    return (
      watches.some(
        (watch) =>
          isSameTable(watch.table, table) && goingBy(watch).some((ties) => this.isByKeys(ties, execution)),
      ) ||
      // Rows that were found by another column can be joined by new ones, which `dependsOn` could not name.
      joins.some(
        (join, at) => isSameTable(join.table, table) && (goingBy(join).length > 0 || this.takesAnyRow(at)),
      )
    );
  }

  /** Whether the loader looked for the very keys that it was given, and not for their lower case, say. */
  private isByKeys(ties: Restriction, execution: Execution): boolean {
    const { ids, definition } = this.call;
    const isScalar = typeof definition.key === 'string';
    const values = allGivenValues(ties, execution);
    if (isScalar && values?.length === ids.length && values.every((value, at) => value === ids[at]))
      return true;
    const parts = (this.keyParts ??= new Set(
      isScalar ? ids : ids.flatMap((id) => JSON.parse(id) as string[]),
    ));
    if (!values?.every((value) => parts.has(value))) return false;
    // With 'Ann' and 'ann' in one batch, the lower case of each is among the keys.
    return definition.key !== 'text' || new Set(values).size === parts.size;
  }

  private takesAnyRow(join: number): boolean {
    return this.call.ids.every((id) => this.call.about(id).links[join] === null);
  }
}
