import {
  collectingCost,
  type Estimate,
  estimate,
  findingCost,
  matchesIn,
  type Run,
  walkingCost,
} from './estimates.js';
import { type Counted, countSql, isUnfiltered, type Selection, withWordsSql } from './selection.sql.js';
import { collect, MAX_COLLECTED, sortMatches } from './sort-matches.js';

/** A searched or filtered list ends here. */
export const MAX_MATCHES = 10_000;

/** Look-ups stop early and collecting does not, so it must promise to cost less than this share of them. */
const SAVING = 0.75;

export interface Matches {
  ids: string[];
  /** Above the limit, where counting stopped. */
  total: number;
}

/** The first `limit` ids of a searched or filtered list, and its total. */
export async function findMatches(run: Run, given: Selection, limit: number): Promise<Matches> {
  const [selection, guess] = await withWordsCollected(run, given, await estimate(run, given), limit);
  const { found, ids } = await count(run, selection, limit);
  if (ids) return { ids, total: found };
  const sorted = await sortMatches(run, selection, { offset: 0, limit }, guess, found);
  // The count is a statement older than the ids, and pages are cut off at it.
  return { ids: sorted, total: sorted.length < limit ? sorted.length : Math.max(found, limit) };
}

/** The same by relevance: tier by tier. One count covers them all, and tells how far each must be sought. */
export async function findRanked(
  run: Run,
  given: Selection,
  tiers: string[],
  limit: number,
): Promise<Matches> {
  const selection = { ...given, tsquery: tiers.at(-1) };
  const betterTsqueries = tiers.slice(0, -1);
  const { found, ids, lastIds } = await count(run, { ...selection, betterTsqueries }, limit);
  if (ids) return { ids, total: found };

  const firstOf = async (part: Selection, known?: number) =>
    sortMatches(run, part, { offset: 0, limit }, await estimate(run, part), known);
  const ranked = new Set<string>();
  for (const [tier, tsquery] of tiers.entries()) {
    const lastId = lastIds?.[tier];
    let first = lastId ? await firstOf({ ...selection, tsquery, lastId }) : [];
    // Also when one that was counted has left since.
    if (first.length < limit)
      first = await firstOf({ ...selection, tsquery }, tsquery === selection.tsquery ? found : 0);
    for (const id of first) ranked.add(id);
    if (ranked.size >= limit) break;
  }
  return { ids: [...ranked].slice(0, limit), total: found };
}

async function count(run: Run, selection: Selection, limit: number): Promise<Counted> {
  return ((await run(countSql(selection, { offset: 0, limit }, MAX_MATCHES))) as [Counted])[0];
}

/** Finds all products that have the words, where that costs less than the look-ups to count and to sort would. */
async function withWordsCollected(
  run: Run,
  selection: Selection,
  guess: Estimate,
  limit: number,
): Promise<[Selection, Estimate]> {
  const { tsquery } = selection;
  const share = Math.min(MAX_MATCHES / matchesIn(guess), 1);
  const walking = (walked: Selection) => {
    const { steps, perStep } = walkingCost(walked, guess, limit);
    return share < 1 ? steps * perStep : 0;
  };
  const wordless = { ...selection, tsquery: undefined };
  const collecting = collectingCost(guess);
  const counting = isUnfiltered(selection) ? 0 : findingCost(wordless, guess, share);
  const lookingUp = findingCost(selection, guess, share) + walking(selection);

  const isWorthIt =
    tsquery &&
    guess.withWords < MAX_COLLECTED &&
    collecting + counting + walking(wordless) < SAVING * lookingUp;
  const among = isWorthIt ? await collect(run, withWordsSql(tsquery)) : undefined;
  return among
    ? [
        { ...wordless, among },
        { ...guess, withWords: Math.max(among.size, 1) },
      ]
    : [selection, guess];
}
