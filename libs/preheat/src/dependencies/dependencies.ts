import type { Dependency } from '../freshness/dependency.js';
import type { CoveredTable } from '../freshness/table-log.js';
import { tableSql } from '../freshness/watch.js';
import type { Ask } from '../postgres/session.js';
import type { Relation } from './relations.js';
import type { Restriction, Scan, ScanColumn, Tie } from './scope.js';
import type { Execution } from './statements.js';
import { quote } from './syntax.js';
import { givenValues, isExact } from './values.js';

/** An entry lists at most this many values of one column, and past that depends on the table. */
export const MOST_VALUES = 256;

/** Stands for the rows of a table of which none was read. DDL changes every key, and so still outdates the entry. */
export const NO_ROW = '(no row)';

export interface Coverage {
  table(name: string): CoveredTable | undefined;
}

/** A restriction whose values are known, or can be looked up. */
type Choice = readonly { readonly tie: Tie; readonly keys: readonly string[] | undefined }[];

/**
 * Collects the rows that a load's statements read.
 *
 * A table that is joined by a key depends on that key's values in the rows that it is joined to. The
 * result seldom shows them all, so one more query reads them:
 *
 *     articles WHERE slug = 'tea'  →  SELECT author_id FROM articles WHERE slug = 'tea'  →  authors WHERE id = 7
 *
 * That query sees a later snapshot than the load did. But it can give other values only if one of
 * the rows that it reads has changed, and the entry depends on those rows too.
 */
export class Dependencies {
  /** The tables that have no trigger. */
  readonly uncovered: Relation[] = [];
  private readonly wholeTables = new Set<string>();
  private readonly rows = new Map<string, Map<string, Set<string>>>();
  /** By the SQL that gives the values. */
  private readonly lookups = new Map<string, { table: CoveredTable; column: string }[]>();
  private readonly parameters = new Map<string, { number: number; keys: readonly string[] }>();

  constructor(
    private readonly coverage: Coverage,
    /** Past this many values of one column, the entry depends on the table. */
    private readonly limit: number,
    private readonly mayLookUp: boolean,
  ) {}

  addTable(relation: Relation): void {
    const table = this.coverage.table(tableSql(relation));
    if (table) this.wholeTables.add(table.id);
    else this.uncovered.push(relation);
  }

  addScans(scans: readonly Scan[], execution: Execution): void {
    if (scans.length === 0) return;
    const choices = this.choose(execution);
    for (const scan of scans) {
      const table = this.coverage.table(tableSql(scan.table));
      const choice = choices.get(scan);
      if (!table || !choice) this.addTable(scan.table);
      else for (const one of choice) this.addTie(table, one, choices);
    }
  }

  /** Whether `lookUp` would narrow the list. */
  get needsLookUp(): boolean {
    return [...this.lookups.values()].flat().some(({ table }) => !this.wholeTables.has(table.id));
  }

  /** Until `lookUp` has found the rows of a joined table, all its rows count. */
  list(): Dependency[] {
    const joined = [...this.lookups.values()].flat().map(({ table }) => table.id);
    const wholeTables = new Set([...this.wholeTables, ...joined]);
    const narrow = [...this.rows].filter(([table]) => !wholeTables.has(table));
    return [
      ...[...wholeTables].map((topic) => ({ topic })),
      ...narrow.flatMap(([topic, columns]) =>
        [...columns].map(([column, values]) => ({
          topic,
          column,
          values: values.size > 0 ? [...values] : [NO_ROW],
        })),
      ),
    ];
  }

  /** One restriction for each scan that has a usable one: the narrowest first, since others may build on it. */
  private choose(execution: Execution): Map<Scan, Choice> {
    const choices = new Map<Scan, Choice>();
    for (;;) {
      const candidates = execution.analysis.scans
        .filter((scan) => !choices.has(scan))
        .flatMap((scan) =>
          scan.restrictions.flatMap((restriction) => {
            const choice = this.usable(scan, restriction, execution, choices);
            return choice ? { scan, choice } : [];
          }),
        );
      const [best] = candidates.sort((a, b) => widthOf(a.choice) - widthOf(b.choice));
      if (!best) return choices;
      choices.set(best.scan, best.choice);
    }
  }

  private usable(scan: Scan, restriction: Restriction, execution: Execution, choices: Map<Scan, Choice>) {
    const table = this.coverage.table(tableSql(scan.table));
    const choice: Choice[number][] = [];
    for (const tie of restriction) {
      const { column, source } = tie;
      if (!source || !table?.columns.has(column.name) || !isExact(tie, execution)) return undefined;
      const keys = givenValues(tie, execution)?.map((value) => table.toKey(column.name, value));
      if (keys ? keys.includes(undefined) : !(this.mayLookUp && 'scan' in source && choices.has(source.scan)))
        return undefined;
      choice.push({ tie, keys: keys as string[] | undefined });
    }
    return choice.reduce((sum, { keys }) => sum + (keys?.length ?? 1), 0) > this.limit ? undefined : choice;
  }

  private addTie(table: CoveredTable, { tie, keys }: Choice[number], choices: Map<Scan, Choice>): void {
    const column = tie.column.name;
    if (keys) return this.addRows(table, column, keys);
    const sql = this.valuesSql(tie, choices);
    this.lookups.set(sql, [...(this.lookups.get(sql) ?? []), { table, column }]);
  }

  private valuesSql({ source }: Tie, choices: Map<Scan, Choice>): string {
    const { scan, column } = source as ScanColumn;
    const conditions = choices.get(scan)?.map(({ tie, keys }) => {
      const values = keys ? this.parameterFor(tie, keys) : `ARRAY(${this.valuesSql(tie, choices)})`;
      return `${quote(tie.column.name)} = ANY(${values})`;
    });
    return `SELECT ${quote(column.name)} FROM ${tableSql(scan.table)} WHERE ${conditions?.join(' OR ')}`;
  }

  private parameterFor({ column }: Tie, keys: readonly string[]): string {
    const name = JSON.stringify([column.type, keys]);
    const parameter = this.parameters.get(name) ?? { number: this.parameters.size + 1, keys };
    this.parameters.set(name, parameter);
    // The statement may have compared a narrow column with a number that does not fit it.
    return `$${parameter.number}${column.type.startsWith('int') ? '::int8[]' : ''}`;
  }

  async lookUp(ask: Ask): Promise<void> {
    if (!this.needsLookUp) return;
    const arrays = [...this.lookups.keys()].map((sql) => `ARRAY(${sql} LIMIT ${this.limit + 1})::text[]`);
    const [[row] = []] = await ask(
      `SELECT to_json(ARRAY[${arrays.map((array) => `to_json(${array})`).join()}])::text AS found`,
      [...this.parameters.values()].map(({ keys }) => keys),
    );
    const found = JSON.parse(String(row?.found)) as (string | null)[][];
    [...this.lookups.values()].forEach((targets, at) => {
      const values = found[at] ?? [];
      for (const { table, column } of targets) {
        const keys = values.filter((value) => value !== null).map((value) => table.toKey(column, value));
        if (values.length > this.limit || keys.includes(undefined)) this.wholeTables.add(table.id);
        else this.addRows(table, column, keys as string[]);
      }
    });
    this.lookups.clear();
  }

  private addRows({ id }: CoveredTable, column: string, keys: readonly string[]): void {
    const columns = this.rows.get(id) ?? new Map<string, Set<string>>();
    const values = columns.get(column) ?? new Set();
    this.rows.set(id, columns.set(column, values));
    for (const key of keys) values.add(key);
    if (values.size > this.limit) this.wholeTables.add(id);
  }
}

/** A guess at how many rows it takes in. Among equals, one that needs no lookup wins. */
function widthOf(choice: Choice): number {
  return Math.max(...choice.map(({ tie, keys }) => (tie.column.isUnique ? 0 : 2) + (keys ? 0 : 1)));
}
