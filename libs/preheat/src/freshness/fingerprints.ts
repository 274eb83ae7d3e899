import type { Schema, TriggeredTable } from './schema.js';
import { tableSql } from './watch.js';

/**
 * What the schema was like at one moment, in a form that a mark can keep. A table goes by its quoted name.
 * A definition goes by its kind and name, and has as JSON its fingerprint, `isUntouched` and its tables.
 */
export type Fingerprints = Readonly<Record<string, string>>;

export interface SchemaMark {
  readonly fingerprints: Fingerprints;
  /** When they were last checked, by Postgres's clock. A stored mark does not say. */
  readonly checkedAt?: number;
}

type Kept = readonly [fingerprint: string, isUntouched: boolean, tables: readonly string[] | null];

const LONG_UNCHECKED = 10_000;

const isOfTable = (key: string) => key.startsWith('"');

export function fingerprintsOf({ tables, definitions }: Schema): Fingerprints {
  return Object.fromEntries([
    ...tables.map((table) => [tableSql(table), table.fingerprint + table.storage] as const),
    ...definitions.map(
      ({ name, fingerprint, isUntouched, tables: names }) =>
        [name, JSON.stringify([fingerprint, isUntouched, names ?? null] satisfies Kept)] as const,
    ),
  ]);
}

/** What DDL has done between two moments. */
export class Alterations {
  /** Whether a view, function, type, schema or role has changed. A loader whose SQL is not known may use any. */
  hasRedefined = false;
  private concernsAll = false;
  private readonly behindViews = new Set<string>();
  private readonly from: Fingerprints;
  private readonly to: Fingerprints;

  constructor(earlier: SchemaMark, later: SchemaMark) {
    const [from, to] = [(this.from = earlier.fingerprints), (this.to = later.fingerprints)];
    // Something new alters nothing, unless there was time to create it, use it and replace it unseen.
    const farApart = (later.checkedAt ?? Infinity) - (earlier.checkedAt ?? 0) > LONG_UNCHECKED;
    for (const key of new Set([...Object.keys(from), ...Object.keys(to)])) {
      if (isOfTable(key) || from[key] === to[key]) continue;
      const [before, after] = [from[key], to[key]].map((text) =>
        text ? (JSON.parse(text) as Kept) : undefined,
      );
      if (before ? before[0] === after?.[0] : after?.[1] && !farApart) continue;
      this.hasRedefined = true;
      const tables = before?.[2];
      if (tables) for (const name of tables) this.behindViews.add(name);
      else this.concernsAll = true;
    }
  }

  /** Whether any query that reads the table may give something else. */
  concern(id: string, { parts }: TriggeredTable): boolean {
    return (
      this.concernsAll ||
      this.from[id] !== this.to[id] ||
      parts.some(({ name }) => this.behindViews.has(name))
    );
  }
}
