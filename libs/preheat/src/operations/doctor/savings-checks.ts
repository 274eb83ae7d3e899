import { ALL_CACHES } from '../../freshness/switches.js';
import { QUERIES } from '../../queries/replay.js';
import type { SavingsReport, Usage } from '../../queries/savings.js';
import { callsOf } from '../savings/combine.js';
import { type Finding, findingsOf } from './finding.js';

const STATEMENTS_NAMED = 5;
const SQL_SHOWN = 120;
/** A method that has bypassed the cache on every one of this many calls does so by habit, whatever the reason. */
const MANY_CALLS = 20;

const { ok, skipped, warning, fault } = findingsOf('queries');

/**
 * A method was marked to be cached, so it is a fault if it is not. Any application has statements that cannot be,
 * so those are only warned of, and the costliest first.
 */
export function checkSavings(report: SavingsReport | undefined, off: readonly string[]): Finding[] {
  if (!report) return [];
  const { mode, total, methods, statements, migration } = report;
  const isObserving = mode === 'observe';
  const isOff = (name: string) => [name, QUERIES, ALL_CACHES].some((one) => off.includes(one));
  const uncached = methods.filter((usage) => !isOff(usage.name) && isUncached(usage));
  const costly = statements.filter(({ isLasting }) => isLasting).sort((a, b) => b.spentMs - a.spentMs);
  const share = `${total.hits} of ${callsOf(total)} statements`;
  const saved = `${(total.savedMs / 1_000).toFixed(1)} s of database time`;
  return [
    callsOf(total) === 0
      ? skipped('No statement has come to the cache yet.')
      : ok(
          isObserving
            ? `Caching would have answered ${share}, and saved ${saved}.`
            : `The cache answered ${share}, and saved ${saved}.`,
        ),
    ...uncached.map(({ name, reason }) =>
      (isObserving ? warning : fault)(
        `${name} runs uncached, because ${reason}`,
        'Remove that cause, or its @CachedMethod.',
      ),
    ),
    ...statements
      .filter(({ differences }) => differences > 0)
      .map(({ sql, differences }) =>
        fault(
          `The cache would have given other rows than Postgres, ${differences} times, for: ${brief(sql)}`,
          'List its tables under queries.except.',
        ),
      ),
    ...(mode === 'methods' ? [] : costly.slice(0, STATEMENTS_NAMED)).map(({ sql, spentMs, reason }) =>
      warning(
        `${Math.round(spentMs)} ms went to a statement that is not cached: ${brief(sql)}`,
        `It goes to Postgres because ${reason}`,
      ),
    ),
    ...(migration
      ? [
          warning(
            'Some tables have no trigger, and would pay for one.',
            `Add a migration with \`${migration}\`.`,
          ),
        ]
      : []),
  ];
}

const isUncached = (usage: Usage) =>
  usage.isLasting === true || (usage.bypasses >= MANY_CALLS && usage.bypasses === callsOf(usage));

/** An ORM's statements begin alike, and differ at their end. */
const brief = (sql: string) =>
  sql.length <= SQL_SHOWN ? sql : `${sql.slice(0, SQL_SHOWN / 4)} … ${sql.slice((-SQL_SHOWN * 3) / 4)}`;
