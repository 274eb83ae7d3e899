import { COST, type Estimate, findingCost, matchesIn, type Run, walkingCost } from './estimates.js';
import { IdSet, packedIdsSql } from './id-set.js';
import {
  gatherSql,
  matchesSql,
  type Range,
  type Selection,
  sieveSql,
  sortJoin,
  walkSql,
} from './selection.sql.js';

/**
 * There are three ways to a range of a list with many matches:
 *
 *   walk    go through all products in order, and test each   quick when the range ends early in that order
 *   sieve   collect the matches, then pick them out in order  spares a look-up for each product
 *   gather  collect the matches, then sort them               does not depend on where they lie
 *
 * The first two count on the matches being spread evenly, which Postgres cannot know: sofas are common, but
 * none is among the cheapest products. So they get a budget, and give way to the third when it is spent.
 */

/** A budget covers this many times the products that an even spread would need. */
const MARGIN = 2;
/** It also covers this share of what the next way would cost. */
const STAKE = 0.1;
/** More ids than this would hold up the service's other answers. */
export const MAX_COLLECTED = 200_000;

/** `known` is how many matches there are at least. Postgres underrates those of words that go together. */
export async function sortMatches(run: Run, selection: Selection, range: Range, given: Estimate, known = 0) {
  const correction = Math.max(known / matchesIn(given), 1);
  const guess = { ...given, withWords: given.withWords * correction };
  const { steps, perStep } = walkingCost(selection, guess, range.offset + range.limit);
  const finding = findingCost(selection, guess, guess.reach);
  const gather = finding + guess.reach * matchesIn(guess) * (sortJoin(selection) ? COST.lookUp : COST.sort);
  const sieve = finding + steps * COST.step;

  const budgetAt = (cost: number) =>
    guess.products * cost < MARGIN * gather
      ? undefined
      : Math.ceil(Math.max(MARGIN * steps, (STAKE * Math.min(sieve, gather)) / cost));

  if (steps * perStep < Math.min(sieve, gather)) {
    const ids = await idsOf(run, walkSql(selection, range, budgetAt(perStep)));
    if (ids.length === range.limit) return ids;
  } else if (sieve < gather && matchesIn(guess) < MAX_COLLECTED) {
    const matches = await collect(run, matchesSql(selection));
    const ids = matches && (await idsOf(run, sieveSql(selection, range, budgetAt(COST.step), matches)));
    if (ids?.length === range.limit) return ids;
  }
  return idsOf(run, gatherSql(selection, range));
}

/** The products that a query finds, unless they are too many. */
export async function collect(run: Run, sql: string): Promise<IdSet | undefined> {
  const [{ packed }] = (await run(packedIdsSql(`${sql} LIMIT ${MAX_COLLECTED + 1}`))) as [{ packed: Buffer }];
  const ids = new IdSet(packed);
  return ids.size > MAX_COLLECTED ? undefined : ids;
}

export async function idsOf(run: Run, sql: string): Promise<string[]> {
  return ((await run(sql))[0] as { ids: string[] }).ids;
}
