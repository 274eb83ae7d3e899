/**
 * Splits text into the words that a search compares. Postgres's own parser and `lower()` go by the database's
 * locale, and do not split Chinese or Japanese, so neither is used beyond ASCII.
 */

/** Punctuation, symbols and emoji. */
const SYMBOLS = String.raw`[\u0080-\u00bf\u00d7\u00f7\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb\ufe00-\ufe6f\U0001f000-\U0001faff]`;
const ACCENTS = String.raw`[\u0300-\u036f]`;

/** A character of a script that puts no spaces between words: Thai and its neighbours, kana, Han and Hangul. */
const UNSPACED = String.raw`[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]`;
/** Kana, Han and Hangul in a database that takes UTF-8 as mere bytes. */
const UNSPACED_BYTES = String.raw`(?:[\u00e3-\u00ed][\u0080-\u00bf]{2})`;

/** Letters with no accent to strip, and what people type for them. */
const PLAIN_SPELLINGS = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ı: 'i', ς: 'σ' };

/** What replaces each Latin, Greek, Cyrillic or Armenian letter that is a capital, or has a plain spelling. */
function foldedLetters(): Record<string, string> {
  const plain = new Map(Object.entries(PLAIN_SPELLINGS));
  const letters = Array.from({ length: 0x590 - 0xc0 }, (_, offset) => String.fromCodePoint(0xc0 + offset));
  const folds = letters
    .filter((letter) => letter === letter.normalize('NFKD'))
    .map((letter) => [letter, plain.get(letter.toLowerCase()) ?? letter.toLowerCase()] as const);
  return Object.fromEntries(folds.filter(([letter, folded]) => letter !== folded));
}

const FOLDS = foldedLetters();

const FOLD_UNICODE = `
  content := normalize(regexp_replace(content, '${SYMBOLS}', ' ', 'g'), NFKD);
  content := normalize(regexp_replace(content, '${ACCENTS}', '', 'g'), NFC);
  LOOP -- translate() would compare every character with every letter
    letter := substring(content FROM '[${Object.keys(FOLDS).join('')}]');
    EXIT WHEN letter IS NULL;
    content := replace(content, letter, '${JSON.stringify(FOLDS)}'::jsonb ->> letter);
  END LOOP;`;

/** Gives each character alone and with its neighbour, so that a word of any length is found inside a sentence. */
const splitUnspaced = (character: string) => String.raw`
  content := regexp_replace(content, '${character}+', ' \& ', 'g');
  content := regexp_replace(content, '${character}', '\& \& \&', 'g');`;

/** Past this, a description could exceed what a `tsvector` holds. */
const MAX_CHARACTERS = 30_000;

export const wordsSql = (isUnicode: boolean) => String.raw`
  CREATE FUNCTION search_words(given text) RETURNS text[]
  LANGUAGE plpgsql IMMUTABLE STRICT AS $$
  DECLARE
    content text COLLATE "C" := left(given, ${MAX_CHARACTERS});
    letter text;
  BEGIN
    IF content ~ '[^\u0001-\u007f]' THEN
      ${isUnicode ? FOLD_UNICODE : ''}
      content := left(content, ${MAX_CHARACTERS}); -- one character can stand for eighteen
      ${splitUnspaced(isUnicode ? UNSPACED : UNSPACED_BYTES)}
    END IF;
    content := regexp_replace(lower(content), '[\u0001-\u001f!-/:-@[-\u0060{-\u007f]', ' ', 'g');
    IF octet_length(content) > 2000 THEN -- the index refuses a word of that length
      content := regexp_replace(content, '[^ ]{200,}', '', 'g');
    END IF;
    RETURN array_remove(string_to_array(content, ' '), '');
  END $$;

  CREATE FUNCTION without_markup(html text) RETURNS text
  LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT regexp_replace(
      regexp_replace(html COLLATE "C", '&([A-Za-z])(acute|cedil|circ|grave|ring|slash|tilde|uml);', '\1', 'g'),
      '<(?:script|style)[^<]*|<[/!a-z][^<>]*>|&#?[A-Za-z0-9]+;', ' ', 'g')
  $$;`;
