import {
  gatherSql,
  matchesSql,
  type Range,
  type Selection,
  sieveSql,
  sortJoin,
  walkLooksUp,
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

export type Run = (sql: string) => Promise<unknown[]>;

/** What one product costs, relative to a step along an index. Rows that are looked up by id lie side by side. */
const COST = { step: 1, sort: 2, collectByWord: 10, lookUpById: 10, lookUp: 25 };
/** A walk of this cost is always tried. Postgres underrates the matches of words that go together. */
const SHORT_WALK = 300_000;
/** A budget covers this many times the products that an even spread would need. */
const MARGIN = 2;

/** `known` is how many matches there are at least. */
export async function sortMatches(run: Run, selection: Selection, range: Range, known: number) {
  if (range.limit === 0) return [];
  const matches = Math.max(await estimateRows(run, matchesSql(selection)), known);
  const products = Math.max(await estimateRows(run, 'SELECT FROM product_listings'), matches);
  const steps = Math.ceil(((range.offset + range.limit) * products) / matches);

  const collect = matches * (selection.tsquery ? COST.collectByWord : COST.step);
  const gather = collect + matches * (sortJoin(selection) ? COST.lookUp : COST.sort);
  const sieve = collect + (matches + steps) * COST.step;
  const lookUp = selection.order === 'oldest' || selection.order === 'newest' ? COST.lookUpById : COST.lookUp;
  const test = walkLooksUp(selection) ? lookUp : COST.step;
  const walk = steps * test;

  const isWalked = walk <= Math.max(SHORT_WALK, Math.min(sieve, gather));
  if (isWalked || sieve < gather) {
    const budget = Math.max(MARGIN * steps, SHORT_WALK / (isWalked ? test : COST.step) / MARGIN);
    const ids = await idsOf(run, (isWalked ? walkSql : sieveSql)(selection, range, budget));
    if (ids.length === range.limit) return ids;
  }
  return idsOf(run, gatherSql(selection, range));
}

async function estimateRows(run: Run, sql: string): Promise<number> {
  type Explained = { 'QUERY PLAN': [{ Plan: { 'Plan Rows': number } }] };
  const [explained] = (await run(`EXPLAIN (FORMAT JSON) ${sql}`)) as [Explained];
  return explained['QUERY PLAN'][0].Plan['Plan Rows'];
}

export async function idsOf(run: Run, sql: string): Promise<string[]> {
  return ((await run(sql))[0] as { ids: string[] }).ids;
}
