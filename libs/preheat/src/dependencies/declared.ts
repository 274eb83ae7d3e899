import type { LoaderCall } from '../cache/loader-call.js';
import type { TableName, Watch } from '../freshness/watch.js';
import type { Restriction, Scan } from './scope.js';
import type { Execution } from './statements.js';
import { allGivenValues } from './values.js';

const isSameTable = (declared: TableName, { schema, name }: TableName) =>
  declared.name === name && (declared.schema ?? schema) === schema;

/** Tells which of a loader's reads its cache's `watch`, `joins` and `dependsOn` account for already. */
export class Declared {
  private keyParts: ReadonlySet<string> | undefined;
  private readonly evenness = new Map<Watch, boolean>();

  constructor(
    private readonly call: LoaderCall,
    private readonly executions: readonly Execution[],
  ) {}

  hasTable(table: TableName): boolean {
    return this.call.definition.triggered.some((watch) => isSameTable(watch.table, table));
  }

  covers(scan: Scan, execution: Execution): boolean {
    const { watches, joins, hasDefaultLoader } = this.call.definition;
    if (hasDefaultLoader && !scan.isIndirect && this.hasTable(scan.table)) return true;
    return (
      watches.some((watch) => {
        const keys = this.keysOf(scan, execution, watch);
        return keys && (keys.every((values) => this.areTheIds(values)) || this.readsEvenly(watch));
      }) ||
      // Rows that were found by less than their key can be joined by new ones, which `dependsOn` could not name.
      joins.some(
        (join, at) =>
          isSameTable(join.table, scan.table) && (goingBy(join, scan) || !this.call.namedRowsOf(at)),
      )
    );
  }

  /** For each of the watch's columns, the values that the scan looked for, if those are the loader's keys. */
  private keysOf(scan: Scan, execution: Execution, watch: Watch): string[][] | undefined {
    if (!isSameTable(watch.table, scan.table)) return undefined;
    const keys = goingBy(watch, scan)?.map((restrictions) =>
      restrictions
        .map((ties) => allGivenValues(ties, execution))
        .find((values) => values && this.areKeys(values)),
    );
    return keys?.every((values) => values !== undefined) ? keys : undefined;
  }

  private areTheIds(values: readonly string[]): boolean {
    const { ids } = this.call;
    return values.length === ids.length && values.every((value, at) => value === ids[at]);
  }

  /** Whether the loader looked for the very keys that it was given, and not for their lower case, say. */
  private areKeys(values: readonly string[]): boolean {
    if (this.areTheIds(values)) return true;
    const { ids, definition } = this.call;
    const parts = (this.keyParts ??= new Set(
      typeof definition.key === 'string' ? ids : ids.flatMap((id) => JSON.parse(id) as string[]),
    ));
    if (!values.every((value) => parts.has(value))) return false;
    // With 'Ann' and 'ann' in one batch, the lower case of each is among the keys.
    return definition.key !== 'text' || new Set(values).size === parts.size;
  }

  /** A key that is looked for more often than the rest was also read for another, as a category's parent is. */
  private readsEvenly(watch: Watch): boolean {
    const known = this.evenness.get(watch);
    if (known !== undefined) return known;
    const isScalar = typeof this.call.definition.key === 'string';
    const counts = new Map<string, number>();
    for (const execution of this.executions) {
      for (const scan of execution.analysis.scans) {
        // Composite keys may share a part, such as the tenant.
        const names = this.keysOf(scan, execution, watch)?.flatMap((values, at) =>
          isScalar ? values : [...new Set(values)].map((value) => `${at} ${value}`),
        );
        for (const name of names ?? []) counts.set(name, (counts.get(name) ?? 0) + 1);
      }
    }
    const isEven = new Set(counts.values()).size <= 1;
    this.evenness.set(watch, isEven);
    return isEven;
  }
}

/** For each of the watch's columns, the scan's restrictions on that one alone. `undefined` if a column has none. */
function goingBy(watch: Watch, { table, restrictions }: Scan): Restriction[][] | undefined {
  const found = (watch.by.length > 0 ? watch.by : table.primaryKey).map((name) =>
    restrictions.filter((ties) => ties.every(({ column }) => column.name === name)),
  );
  return found.length > 0 && found.every(({ length }) => length > 0) ? found : undefined;
}
