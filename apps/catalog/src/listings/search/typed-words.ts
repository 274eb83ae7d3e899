import pluralize from 'pluralize';
import { literal } from '../selection.sql.js';

/** What was typed, as `search_words()` splits and folds it. So the words hold no quote or other ASCII punctuation. */
export interface Typed {
  words: Word[];
  /** In text without spaces, the pairs of characters that span two words. A product that has them ranks higher. */
  bridges: string[];
}

export interface Word {
  text: string;
  /** By Snowball's rules for English. */
  stem: string | null;
}

const UNSPACED = /[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\u{20000}-\u{3ffff}]+/gu;
const SEGMENTER = new Intl.Segmenter('en', { granularity: 'word' });

/** A name may have "&" for these, or do without. Snowball's stop words would also drop can, down and the T of T-shirt. */
const CONNECTIVES = new Set(['and', 'or', 'with', 'for', 'of', 'the', '的', 'の']);
const POSSESSIVE = /(?<=\p{L})['’]s\b/giu;

export const isUnspaced = (word: string) => word.search(UNSPACED) >= 0;

/** Single characters in a row are most likely a word that the dictionary lacks, so they stay together. */
function withSpaces(run: string): string {
  const segments = Array.from(SEGMENTER.segment(run), ({ segment }) => segment);
  const isSingle = (segment = '') => segment.length === 1 && !CONNECTIVES.has(segment);
  return segments
    .map((segment, at) => (isSingle(segment) && isSingle(segments[at - 1]) ? '' : ' ') + segment)
    .join('');
}

/** SQL for the `Typed` of a search, as JSON. */
export function typedSql(q: string): string {
  const text = q.normalize('NFKC').replace(POSSESSIVE, '');
  const words = `search_words(${literal(text.replace(UNSPACED, withSpaces))})`;
  return `json_build_object(
    'words', ARRAY(
      SELECT json_build_object('text', word, 'stem', (ts_lexize('english_stem', word))[1]) FROM unnest(${words}) word),
    'bridges', ${isUnspaced(text) ? `ARRAY(SELECT unnest(search_words(${literal(text)})) EXCEPT SELECT unnest(${words}))` : `'[]'::json`})`;
}

/** The words that a product must have. Whatever has a pair of characters has both of them. */
export function neededIn({ words }: Typed): Word[] {
  const telling = words.filter(({ text }) => !CONNECTIVES.has(text));
  const isInAPair = ({ text }: Word) =>
    text.length === 1 &&
    isUnspaced(text) &&
    words.some((other) => other.text !== text && other.text.includes(text));
  return (telling.length > 0 ? telling : words).filter((word) => !isInAPair(word));
}

/** An English word in the singular and the plural. A wrong guess just matches nothing. */
export function formsOf({ text, stem }: Word): string[] {
  if (!/^[a-z]{3,}$/.test(text)) return [text];
  // `pluralize` knows knives and mice, but makes hoody of hoodies and canvase of canvases.
  const regular = [text.replace(/(?<=..[^s])s$/, ''), text === `${stem}es` ? String(stem) : text];
  const plural = /[aiou]s$/.test(text) ? `${text}es` : text;
  return [...new Set([text, pluralize.singular(text), pluralize.plural(text), plural, ...regular])];
}
