import type { Run } from '../estimates.js';
import { findMatches, findRanked, type Matches } from '../find-matches.js';
import { IS_SHOWN, type Selection, withWordsSql } from '../selection.sql.js';
import { correctedText, type Correction, correctionsOf, likelyMeant } from './corrections.js';
import { SearchTerms } from './search-terms.js';
import { type Spellings, spellingsOf } from './spellings.js';
import { neededIn, type Typed, type Word } from './typed-words.js';
import { lookUp, lookUpRelatives } from './vocabulary.js';

/**
 * A search is read in up to three ways, and the first that any product matches counts:
 *
 *   as typed    in any form, joined or split, and as the beginning or the end of a word in a name
 *   widely      also by its stem, from the middle of a name's word, and as the beginning of any other word
 *   corrected   with words that no product has replaced by their like
 *
 * The filters have no say in that, so that adding one can only narrow the results.
 */

export interface Searched extends Matches {
  /** What was searched for in place of `q`. */
  correctedQuery?: string;
  /** Whether products outside the list decided how the search was read. */
  isReread?: boolean;
}

interface Reading {
  words: Spellings[];
  terms: SearchTerms;
}

export async function search(run: Run, selection: Selection, typed: Typed, limit: number): Promise<Searched> {
  if (typed.words.length === 0) return { ids: [], total: 0 };
  const { query } = selection;
  const find = (tiers: string[]) =>
    query.sort
      ? findMatches(run, { ...selection, tsquery: tiers.at(-1) }, limit)
      : findRanked(run, { ...selection, order: 'oldest' }, tiers, limit);
  const probe = (tsqueries: (string | undefined)[]) => namesOfMatches(run, tsqueries, query.withHidden);

  const { words, terms } = await read(run, typed);
  const matches = await find(terms.tiers());
  if (matches.total > 0) return matches;

  const nothing = { ...matches, isReread: true };
  const widely = terms.wideTiers(await lookUpRelatives(run, words));
  const [asTyped, wide] = await probe([terms.tiers().at(-1), widely.at(-1)]);
  if (asTyped !== null) return nothing;
  if (wide !== null) return { ...(await find(widely)), isReread: true };

  const candidates = await likelyMeant(run, words);
  const found = await probe(words.map((_, at) => (candidates[at]?.length ? terms.having(at) : undefined)));
  for (const correction of correctionsOf(
    words,
    candidates.map((likes, at) => (found[at] === null ? likes : [])),
  )) {
    const tiers = (await read(run, corrected(typed, correction))).terms.tiers();
    const [name] = await probe([tiers.at(-1)]);
    if (typeof name === 'string')
      return {
        ...(await find(tiers)),
        isReread: true,
        correctedQuery: correctedText(String(query.q), correction, name),
      };
  }
  return nothing;
}

async function read(run: Run, typed: Typed): Promise<Reading> {
  const words = spellingsOf(neededIn(typed));
  return { words, terms: new SearchTerms(typed, words, await lookUp(run, words)) };
}

const corrected = (typed: Typed, correction: Correction): Typed => ({
  ...typed,
  words: typed.words.map((word): Word => correction.get(word.text) ?? word),
});

/** For each query, the name of a product that matches it, or null. */
async function namesOfMatches(run: Run, tsqueries: (string | undefined)[], withHidden = false) {
  // Asked for one row, Postgres would scan the table in the hope of an early match.
  const nameSql = (tsquery: string) => `(
    WITH matches AS MATERIALIZED (${withWordsSql(tsquery)} ${withHidden ? '' : `AND ${IS_SHOWN}`})
    SELECT name FROM products WHERE id = (SELECT product_id FROM matches LIMIT 1))`;
  const names = tsqueries.map((tsquery) => (tsquery ? nameSql(tsquery) : 'NULL'));
  const [row] = (await run(`SELECT to_json(ARRAY[${names.join()}]::text[]) AS names`)) as [
    { names: (string | null)[] },
  ];
  return row.names;
}
