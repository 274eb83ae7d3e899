/** Turns the words of a search into `tsquery` text. In `product_words`, those of a name or SKU begin with `^`. */

/** An English word in the singular and the plural, as far as rules can tell. A wrong guess just matches nothing. */
function formsOf(word: string): string[] {
  if (!/^[a-z]{3,}$/.test(word)) return [word];
  const singulars = [/(?<=..[^s])s$/, /(?<=.(?:ss|us|x|ch|sh|o))es$/].map((ending) =>
    word.replace(ending, ''),
  );
  const others = [word.replace(/ies$/, 'y'), word.replace(/(?<=[^aeiou])y$/, 'ies')];
  const plural = /(?:s|x|ch|sh)$/.test(word) ? `${word}es` : `${word}s`;
  return [...new Set([word, plural, ...singulars, ...others])];
}

const inName = (word: string) => formsOf(word).map((form) => `'^${form}'`);
const inDescription = (word: string) => formsOf(word).map((form) => `'${form}'`);

/** A word of a name may be typed only in part. A shorter part would match too much to be of use. */
const beginsInName = (word: string) =>
  word.length < 3
    ? inName(word)
    : [`'^${word}':*`, ...inName(word).filter((term) => !term.startsWith(`'^${word}`))];

/** Such text is split into characters and pairs. Whatever has a pair has both its characters. */
const isInAPair = (word: string, words: readonly string[]) =>
  /^[\u3005-\u9fff\uac00-\ud7af]$/.test(word) &&
  words.some((other) => other !== word && other.includes(word));

export interface SearchTerms {
  anywhere: string;
  /** Those of its matches that have every word, whole, in the name or SKUs. */
  named: string;
}

/** `words` are from `search_words()`, so they hold no quote or other ASCII punctuation. */
export function searchTerms(words: readonly string[]): SearchTerms {
  const needed = [...new Set(words)].filter((word) => !isInAPair(word, words));
  const every = (matches: (word: string) => string[]) =>
    needed.map((word) => `(${matches(word).join('|')})`).join('&');
  const anywhere = every((word) => [...beginsInName(word), ...inDescription(word)]);
  return { anywhere, named: every(inName) };
}
