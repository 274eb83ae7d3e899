import { migrationFor, ranked, type SavingsReport, type Usage } from '../../queries/savings.js';

/** A report keeps this many of those that saved most, of those that cost most, and of those that differed. */
const LISTED = 25;

export const callsOf = ({ hits, misses, bypasses }: Usage) => hits + misses + bypasses;

/** Adds up the reports of several instances. */
export function combine(first: SavingsReport, others: readonly SavingsReport[]): SavingsReport {
  const all = [first, ...others];
  const tables = addUp(
    all.flatMap((report) => report.tables),
    ({ table }) => table,
    (a, b) => ({ ...add(a, b), hasTrigger: a.hasTrigger || b.hasTrigger, writes: a.writes + b.writes }),
  );
  return {
    mode: first.mode,
    total: all.map(({ total }) => total).reduce(add),
    statements: addUp(
      all.flatMap((report) => report.statements),
      ({ id }) => id,
    ),
    tables,
    methods: addUp(
      all.flatMap((report) => report.methods),
      ({ name }) => name,
    ),
    usesTypeOrm: first.usesTypeOrm,
    migration: migrationFor(tables, first.usesTypeOrm),
  };
}

/** An application can have a thousand statements, and a status is asked for every second. */
export function trimmed(report: SavingsReport): SavingsReport {
  const top = (field: 'savedMs' | 'spentMs' | 'differences') =>
    report.statements
      .filter((usage) => field === 'spentMs' || usage[field] > 0)
      .sort((a, b) => b[field] - a[field])
      .slice(0, LISTED);
  return {
    ...report,
    statements: ranked([...new Set([...top('savedMs'), ...top('spentMs'), ...top('differences')])]),
  };
}

function addUp<T extends Usage>(
  rows: readonly T[],
  keyOf: (row: T) => string,
  sum: (a: T, b: T) => T = add,
): T[] {
  const byKey = new Map<string, T>();
  for (const row of rows) {
    const known = byKey.get(keyOf(row));
    byKey.set(keyOf(row), known ? sum(known, row) : row);
  }
  return ranked([...byKey.values()]);
}

/** A reason that lasts on any instance is the one to tell. */
function add<T extends Usage>(a: T, b: T): T {
  const { reason, isLasting } = a.isLasting || (a.reason !== undefined && !b.isLasting) ? a : b;
  return {
    ...a,
    hits: a.hits + b.hits,
    misses: a.misses + b.misses,
    bypasses: a.bypasses + b.bypasses,
    spentMs: a.spentMs + b.spentMs,
    savedMs: a.savedMs + b.savedMs,
    differences: a.differences + b.differences,
    reason,
    isLasting,
  };
}
