import {
  collectingCost,
  type Estimate,
  estimate,
  findingCost,
  matchesIn,
  type Run,
  walkingCost,
} from './estimates.js';
import { searchTerms } from './search-terms.js';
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

/** The first `limit` ids of a searched or filtered list, and its total. `words` are from `search_words()`. */
export async function findMatches(
  run: Run,
  selection: Selection,
  words: string[] | null,
  limit: number,
): Promise<Matches> {
  if (!words) return inOrder(run, selection, limit);
  if (words.length === 0) return { ids: [], total: 0 };
  const { anywhere, named } = searchTerms(words);
  if (selection.query.sort) return inOrder(run, { ...selection, tsquery: anywhere }, limit);
  return namedFirst(run, { ...selection, order: 'oldest', tsquery: anywhere }, named, limit);
}

async function inOrder(run: Run, given: Selection, limit: number): Promise<Matches> {
  const [selection, guess] = await withWordsCollected(run, given, await estimate(run, given), limit);
  const { found, ids } = await count(run, selection, limit);
  if (ids) return { ids, total: found };
  const sorted = await sortMatches(run, selection, { offset: 0, limit }, guess, found);
  // The count is a statement older than the ids, and pages are cut off at it.
  return { ids: sorted, total: sorted.length < limit ? sorted.length : Math.max(found, limit) };
}

/** The matches by name, and then the others. One count covers both, and tells how far the first must be sought. */
async function namedFirst(run: Run, selection: Selection, named: string, limit: number): Promise<Matches> {
  const { found, ids, lastId } = await count(run, { ...selection, firstTsquery: named }, limit);
  if (ids) return { ids, total: found };

  const firstOf = async (part: Selection, known?: number) =>
    sortMatches(run, part, { offset: 0, limit }, await estimate(run, part), known);
  let byName = lastId ? await firstOf({ ...selection, tsquery: named, lastId }) : [];
  // Also when one that was counted has left since.
  if (byName.length < limit) byName = await firstOf({ ...selection, tsquery: named });
  const others = byName.length < limit ? await firstOf(selection, found) : [];
  return { ids: [...new Set([...byName, ...others])].slice(0, limit), total: found };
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
