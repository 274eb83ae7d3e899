import type { SavingsReport, Usage } from '../../queries/savings.js';
import { callsOf } from '../savings/combine.js';
import type { Metric, Series } from './metric-list.js';

const MOST_LABELS = 100;
const COUNTS = ['hits', 'misses', 'bypasses', 'spentMs', 'savedMs'] as const;

type Row = readonly [label: string, usage: Usage];

export type LabelledSavings = Record<'statement' | 'table' | 'method', Row[]> & { total: Usage };

/**
 * Gives the first statements and tables that matter a label, for good. Labelling the top few of each scrape
 * would leave Prometheus ever more series.
 */
export class SavingsLabels {
  private readonly statements = new Set<string>();
  private readonly tables = new Set<string>();

  label({ total, statements, tables, methods }: SavingsReport): LabelledSavings {
    // What came only once, as much does at boot, is not worth a place.
    const repeated = statements.filter((usage) => callsOf(usage) > 1);
    const labelled = admit(
      this.statements,
      repeated.map((usage): Row => [usage.id, usage]),
    );
    const other = { ...total };
    for (const [, usage] of labelled) for (const field of COUNTS) other[field] -= usage[field];
    return {
      total,
      statement: callsOf(total) > 0 ? [...labelled, ['other', other]] : [],
      table: admit(
        this.tables,
        tables.map((usage): Row => [usage.table, usage]),
      ),
      method: methods.map((usage): Row => [usage.name, usage]),
    };
  }
}

function admit(labels: Set<string>, rows: Row[]): Row[] {
  const time = ([, { spentMs, savedMs }]: Row) => spentMs + savedMs;
  for (const [label] of rows.sort((a, b) => time(b) - time(a)))
    if (labels.size < MOST_LABELS) labels.add(label);
  return rows.filter(([label]) => labels.has(label));
}

type Kind = 'statement' | 'table' | 'method';

const each =
  (kind: Kind, seriesOf: (usage: Usage) => Series[]) =>
  (savings: LabelledSavings): Series[] =>
    savings[kind].flatMap(([label, usage]) =>
      seriesOf(usage).map(([labels, value]): Series => [{ [kind]: label, ...labels }, value]),
    );

const calls = ({ hits, misses, bypasses }: Usage): Series[] => [
  [{ result: 'hit' }, hits],
  [{ result: 'miss' }, misses],
  [{ result: 'bypass' }, bypasses],
];

/** A difference of sums can fall a hair below zero. */
const seconds = ({ spentMs, savedMs }: Usage): Series[] => [
  [{ result: 'spent' }, Math.max(spentMs, 0) / 1_000],
  [{ result: 'saved' }, Math.max(savedMs, 0) / 1_000],
];

const uncached = ({ isLasting, reason = '' }: Usage): Series[] => (isLasting ? [[{ reason }, 1]] : []);

// prettier-ignore
export const SAVINGS_METRICS: readonly Metric<LabelledSavings>[] = [
  ['statement_calls_total', 'Calls of a statement. While observing, a hit is one that caching would have answered.', each('statement', calls)],
  ['statement_seconds_total', 'Database time that a statement spent and saved.', each('statement', seconds)],
  ['statement_uncached', 'A statement that cannot be cached until something is changed.', each('statement', uncached)],
  ['query_differences_total', 'While observing, answers in which the cache would have differed from Postgres. Should stay 0.', ({ total }) => [[{}, total.differences]]],
  ['table_calls_total', 'Calls of the statements that read a table.', each('table', calls)],
  ['table_seconds_total', 'Database time that the statements which read a table spent and saved.', each('table', seconds)],
  ['method_calls_total', 'Calls of a cached method.', each('method', calls)],
  ['method_seconds_total', 'Database time that a cached method spent and saved.', each('method', seconds)],
  ['method_uncached', 'A cached method that runs uncached until something is changed.', each('method', uncached)],
];
