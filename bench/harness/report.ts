import { PEERS } from './contenders.js';

export type Value = number | boolean | number[];

/** What `preheat`'s value must be or, with `of`, its ratio to the best peer's or to another column's. */
export type Target = { of?: string } & (
  { atLeast: number } | { atMost: number } | { exactly: number | boolean }
);

export interface Row {
  measure: string;
  /** By column: a contender, or whatever else the scenario compares. */
  values: Record<string, Value>;
  targets?: Target[];
}

export interface Verdict {
  target: string;
  ratio?: number;
  /** Undefined when a column that it needs was not run. */
  isMet?: boolean;
}

export interface Results {
  machine: string;
  scenarios: Record<string, { about: string; at: string; rows: (Row & { verdicts: Verdict[] })[] }>;
}

export const BEST_PEER = 'the best peer';

export function judge({ values, targets = [] }: Row): Verdict[] {
  return targets.map((target) => {
    const [words, bound] = boundOf(target);
    const text = `${words}${format(bound)}${target.of ? `x ${target.of}` : ''}`;
    const baseline = baselineOf(values, target);
    const measured = Number(values.preheat) / baseline;
    if (Number.isNaN(measured)) return { target: text };

    const isMet =
      'atLeast' in target
        ? measured >= target.atLeast
        : 'atMost' in target
          ? measured <= target.atMost
          : measured === Number(bound);
    return { target: text, ratio: target.of ? measured : undefined, isMet };
  });
}

export function markdownTable(rows: readonly Row[]): string {
  const columns = [...new Set(rows.flatMap(({ values }) => Object.keys(values)))];
  const hasTargets = rows.some(({ targets }) => targets?.length);
  const head = ['Measure', ...columns, ...(hasTargets ? ['Ratio', 'Target', 'Result'] : [])];
  const body = rows.map((row) => [
    row.measure,
    ...columns.map((column) => format(row.values[column])),
    ...(hasTargets ? verdictCells(judge(row)) : []),
  ]);

  const widths = head.map((title, at) =>
    Math.max(3, title.length, ...body.map((row) => row[at]?.length ?? 0)),
  );
  const line = (cells: string[]) =>
    `| ${cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

export function format(value: Value | undefined): string {
  if (value === undefined) return '';
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (Array.isArray(value)) return value.map(format).join(' / ');
  return value.toLocaleString(
    'en',
    value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

function verdictCells(verdicts: Verdict[]): string[] {
  return [
    verdicts.flatMap(({ ratio }) => (ratio === undefined ? [] : `${ratio.toFixed(2)}x`)),
    verdicts.map(({ target }) => target),
    verdicts.map(({ isMet }) => (isMet === undefined ? 'not run' : isMet ? 'met' : '**missed**')),
  ].map((cell) => cell.join('; '));
}

function boundOf(target: Target): [string, number | boolean] {
  if ('atLeast' in target) return ['≥ ', target.atLeast];
  return 'atMost' in target ? ['≤ ', target.atMost] : ['', target.exactly];
}

function baselineOf(values: Row['values'], target: Target): number {
  if (target.of !== BEST_PEER) return target.of ? Number(values[target.of]) : 1;
  const peers = PEERS.filter((peer) => peer in values).map((peer) => Number(values[peer]));
  if (peers.length === 0) return NaN;
  return 'atMost' in target ? Math.min(...peers) : Math.max(...peers);
}
