import {
  hasTerms,
  isUnfiltered,
  literal,
  matchesSql,
  type Selection,
  withWordsSql,
} from './selection.sql.js';

export type Run = (sql: string) => Promise<unknown[]>;

/** Numbers of products, as Postgres guesses them. */
export interface Estimate {
  products: number;
  withWords: number;
  /** Those that pass every filter but the words. */
  passing: number;
  /** The share of all products that lie up to `lastId`. */
  reach: number;
}

/** What one product costs, relative to a step along an index. */
export const COST = {
  step: 1,
  sort: 1,
  /** To find it in the index of words. */
  posting: 1,
  wordsRow: 1,
  /** To reach the page of that row, which it may share with other matches. */
  wordsPage: 6,
  /** Rows that are looked up in the order of their ids lie side by side. */
  lookUpById: 13,
  lookUp: 22,
};

const WORDS_ROWS_A_PAGE = 10;

export async function estimate(run: Run, selection: Selection): Promise<Estimate> {
  const rowsOf = async (sql: string) => {
    type Explained = { 'QUERY PLAN': [{ Plan: { 'Plan Rows': number } }] };
    const [explained] = (await run(`EXPLAIN (FORMAT JSON) ${sql}`)) as [Explained];
    return Math.max(explained['QUERY PLAN'][0].Plan['Plan Rows'], 1);
  };
  const { tsquery, lastId } = selection;
  const products = await rowsOf('SELECT FROM product_listings');
  const filters = matchesSql({ ...selection, tsquery: undefined, lastId: undefined });
  return {
    products,
    withWords: tsquery ? await rowsOf(withWordsSql(tsquery)) : products,
    passing: isUnfiltered(selection) ? products : await rowsOf(filters),
    reach: lastId
      ? (await rowsOf(`SELECT FROM product_listings WHERE product_id <= ${literal(lastId)}`)) / products
      : 1,
  };
}

export const matchesIn = ({ products, withWords, passing }: Estimate) => (withWords * passing) / products;

/** The cost of reading a `share` of the products that have the words. */
export function collectingCost({ products, withWords }: Estimate, share = 1): number {
  const pages = products / WORDS_ROWS_A_PAGE;
  const pagesRead = pages * (1 - Math.exp(-withWords / pages));
  return withWords * COST.posting + share * (withWords * COST.wordsRow + pagesRead * COST.wordsPage);
}

/** The cost of finding a `share` of the matches, in any order. */
export function findingCost(selection: Selection, guess: Estimate, share = 1): number {
  const { withWords, passing } = guess;
  const isFiltered = !isUnfiltered(selection);
  if (selection.among && !isFiltered) return share * withWords * COST.lookUpById;
  if (!selection.tsquery) return share * passing * COST.step;
  const byWords = collectingCost(guess, share) + (isFiltered ? share * withWords * COST.lookUpById : 0);
  const { minPrice, maxPrice } = selection.query;
  const lookUp = (minPrice ?? maxPrice) ? COST.lookUp : COST.lookUpById;
  return Math.min(byWords, share * passing * (COST.step + lookUp));
}

/** The cost of testing the products in order until `wanted` have matched. */
export function walkingCost(selection: Selection, guess: Estimate, wanted: number) {
  const { products, withWords, passing } = guess;
  const { order, tsquery } = selection;
  const steps = Math.ceil((wanted * products) / matchesIn(guess));
  // The index by popularity holds no prices or stock, and no index of an order holds words.
  const looksUpTerms = order === 'popular' && hasTerms(selection) !== '';
  const wordLookUps = tsquery ? (looksUpTerms ? 1 : passing / products) : 0;
  const lookUps = wordLookUps + (looksUpTerms ? withWords / products : 0);
  const lookUp = order === 'oldest' || order === 'newest' ? COST.lookUpById : COST.lookUp;
  return { steps, perStep: COST.step + lookUps * lookUp };
}
