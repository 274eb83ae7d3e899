import editDistance from 'damerau-levenshtein';
import type { Run } from '../estimates.js';
import { literal } from '../selection.sql.js';
import { MAX_WORD_LENGTH, type Spellings } from './spellings.js';
import { isUnspaced, type Word } from './typed-words.js';

/** What replaces each mistyped word. */
export type Correction = ReadonlyMap<string, Word>;

export interface Candidate extends Word {
  typos: number;
}

const MAX_CANDIDATES = 4;
const MAX_CORRECTIONS = 6;
/** A longer search is pasted text, and each word costs a look at the vocabulary. */
const MAX_WORDS = 8;

/** A typo is a letter that is missing, extra or wrong, or two that are swapped. A code is never corrected. */
function typosAllowedIn(word: string): number {
  if (/\d/.test(word) || isUnspaced(word) || word.length > MAX_WORD_LENGTH) return 0;
  return Number(word.length >= 4) + Number(word.length >= 8);
}

/** For each word, those of the vocabulary that it may be a slip for, the likeliest first. */
export async function likelyMeant(run: Run, words: readonly Spellings[]): Promise<Candidate[][]> {
  if (words.length > MAX_WORDS) return [];
  // The plural's ending may differ too.
  const similarSql = ({ text }: Word) =>
    typosAllowedIn(text) > 0
      ? `to_json(ARRAY(SELECT similar_words(${literal(text)}, ${typosAllowedIn(text) + 2})))`
      : `'[]'::json`;
  const [{ likes }] = (await run(`SELECT to_json(ARRAY[${words.map(similarSql).join()}]) AS likes`)) as [
    { likes: string[][] },
  ];
  return words.map(({ text, forms }, at) =>
    (likes[at] ?? [])
      .map((like) => ({
        text: like,
        stem: null,
        typos: Math.min(...forms.map((form) => editDistance(form, like).steps)),
      }))
      .filter(({ typos }) => typos > 0 && typos <= typosAllowedIn(text))
      .sort((one, other) => one.typos - other.typos)
      .slice(0, MAX_CANDIDATES),
  );
}

/** The ways to correct all the words that have candidates, those with the fewest typos first. */
export function correctionsOf(words: readonly Word[], candidates: readonly Candidate[][]): Correction[] {
  let ways = [{ typos: 0, changes: [] as [string, Word][] }];
  for (const [at, { text }] of words.entries()) {
    const likes = candidates[at] ?? [];
    if (likes.length === 0) continue;
    // A word that no product has whole may be right all the same, as the beginning of one.
    const kept = ways.map((way) => ({ ...way, typos: way.typos + 0.5 }));
    ways = ways
      .flatMap(({ typos, changes }) =>
        likes.map((like) => ({
          typos: typos + like.typos,
          changes: [...changes, [text, like] as [string, Word]],
        })),
      )
      .concat(kept)
      .sort((one, other) => one.typos - other.typos)
      .slice(0, MAX_CORRECTIONS + 1);
  }
  return ways.filter(({ changes }) => changes.length > 0).map(({ changes }) => new Map(changes));
}

const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const plain = (word: string) => word.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();

/** The search as the shopper meant it. The vocabulary has no accents, so they are taken from a matching product's `name`. */
export function correctedText(q: string, correction: Correction, name: string): string {
  const spelled = new Map(name.match(WORD)?.map((word) => [plain(word), word.toLowerCase()]));
  const meant = ({ text }: Word) => spelled.get(text) ?? text;
  const text = q.replace(WORD, (word) => {
    const replacement = correction.get(plain(word));
    return replacement ? meant(replacement) : word;
  });
  // The database folds a few letters further, such as ß, and then the typed word is not recognised here.
  return text === q ? [...correction.values()].map(meant).join(' ') : text;
}
