import { formsOf, isUnspaced, type Word } from './typed-words.js';

/** The ways in which a product may have written one word of a search. */
export interface Spellings extends Word {
  /** Itself in the singular and the plural. */
  forms: string[];
  /** Those, and the same joined to its neighbours: teapot for the tea of "tea pot". */
  whole: string[];
  /** As two words, the second in any of its forms: tea and towel for teatowels. */
  splits: [first: string, second: string[]][];
  /** Whether it may be the beginning of a word. */
  mayBeUnfinished: boolean;
  isLast: boolean;
}

/** A shorter beginning matches too much to be of use, unless the shopper is still typing it. */
const MIN_BEGINNING = 3;
/** The vocabulary has no longer word. */
export const MAX_WORD_LENGTH = 40;

const formsOfText = (text: string) => formsOf({ text, stem: null });

export function spellingsOf(words: readonly Word[]): Spellings[] {
  const joined = (part: readonly Word[]) =>
    part.length > 1 && !part.some(({ text }) => isUnspaced(text))
      ? formsOfText(part.map(({ text }) => text).join(''))
      : [];

  return words.map((word, at) => {
    const isLast = at === words.length - 1;
    const forms = formsOf(word);
    const neighbours = [words.slice(Math.max(at - 1, 0), at + 1), words.slice(at, at + 2), words];
    return {
      ...word,
      forms,
      whole: [...new Set([...forms, ...neighbours.flatMap(joined)])].filter(
        (form) => forms.includes(form) || form.length <= MAX_WORD_LENGTH,
      ),
      splits: splitsOf(word.text),
      mayBeUnfinished: !isUnspaced(word.text) && (isLast || word.text.length >= MIN_BEGINNING),
      isLast,
    };
  });
}

/** Letters part from digits only where they meet, as in iphone15. Other words may part anywhere but near the end. */
function splitsOf(text: string): Spellings['splits'] {
  if (isUnspaced(text) || text.length > MAX_WORD_LENGTH) return [];
  const places = /\d/.test(text) ? /(?<=\d)(?=\D)|(?<=\D)(?=\d)/gu : /(?<=.)(?=.{3})/gu;
  return Array.from(text.matchAll(places), ({ index }) => [
    text.slice(0, index),
    formsOfText(text.slice(index)),
  ]);
}
