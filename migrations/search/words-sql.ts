/**
 * Splits text into the words that a search compares. Postgres's own parser and `lower()` go by the database's
 * locale, and do not split Chinese or Japanese, so neither is used beyond ASCII.
 */

/** Punctuation, symbols and emoji. */
const SYMBOLS = String.raw`[\u0080-\u00bf\u00d7\u00f7\u05be\u060c\u061b\u061f\u06d4\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb\ufe00-\ufe6f\U0001f000-\U0001faff]`;
/** Accents, the points of Hebrew, and the marks and stretching of Arabic. */
const MARKS = String.raw`[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]`;

/** A character of a script that puts no spaces between words: Thai and its neighbours, kana, Han and Hangul. */
const UNSPACED = String.raw`[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]`;
/** Kana, Han and Hangul in a database that takes UTF-8 as mere bytes. */
const UNSPACED_BYTES = String.raw`(?:[\u00e3-\u00ed][\u0080-\u00bf]{2})`;

export const unspaced = (isUnicode: boolean) => (isUnicode ? UNSPACED : UNSPACED_BYTES);

/** Letters that people type for one another, and that `unaccent` leaves. */
const VARIANTS = { ς: 'σ', ى: 'ي', ی: 'ي', ة: 'ه', ک: 'ك', ٱ: 'ا' };

/** The Latin, Greek, Cyrillic and Armenian capitals that have no accent, and their small letters. */
const CAPITALS = Array.from({ length: 0x590 - 0xc0 }, (_, offset) => String.fromCodePoint(0xc0 + offset))
  .filter((letter) => letter === letter.normalize('NFKD') && letter !== letter.toLowerCase())
  .map((letter) => [letter, letter.toLowerCase()] as const);

const FOLDS = { ...Object.fromEntries(CAPITALS), ...VARIANTS };

/** `unaccent` knows the letters that Unicode does not take apart, such as ß and ø. */
const foldUnicode = (extension: string) => `
  content := normalize(regexp_replace(content, '${SYMBOLS}', ' ', 'g'), NFKD);
  content := normalize(regexp_replace(content, '${MARKS}', '', 'g'), NFC);
  LOOP -- translate() would compare every character with every letter
    letter := substring(content FROM '[${Object.keys(FOLDS).join('')}]');
    EXIT WHEN letter IS NULL;
    content := replace(content, letter, '${JSON.stringify(FOLDS)}'::jsonb ->> letter);
  END LOOP;
  content := ${extension}.unaccent(content);`;

/** Gives each character alone and with its neighbour, so that a word of any length is found inside a sentence. */
const splitUnspaced = (character: string) => String.raw`
  content := regexp_replace(content, '${character}+', ' \& ', 'g');
  content := regexp_replace(content, '${character}', '\& \& \&', 'g');`;

/** Past this, a product's texts could exceed what a `tsvector` holds. */
const MAX_CHARACTERS = 30_000;

/** `extension` is the schema of `unaccent`. */
export const wordsSql = (isUnicode: boolean, extension: string) => String.raw`
  CREATE OR REPLACE FUNCTION search_words(given text) RETURNS text[]
  LANGUAGE plpgsql STABLE STRICT AS $$
  DECLARE
    content text COLLATE "C" := left(given, ${MAX_CHARACTERS});
    letter text;
  BEGIN
    IF ${isUnicode ? 'octet_length(content) > length(content)' : String.raw`content ~ '[^\u0001-\u007f]'`} THEN
      ${isUnicode ? foldUnicode(extension) : ''}
      content := left(content, ${MAX_CHARACTERS}); -- one character can stand for eighteen
      ${splitUnspaced(unspaced(isUnicode))}
    END IF;
    content := regexp_replace(lower(content), '[\u0001-\u001f!-/:-@[-\u0060{-\u007f]', ' ', 'g');
    IF octet_length(content) > 2000 THEN -- the index refuses a word of that length
      content := regexp_replace(content, '[^ ]{200,}', '', 'g');
    END IF;
    RETURN array_remove(string_to_array(content, ' '), '');
  END $$;

  CREATE OR REPLACE FUNCTION without_markup(html text) RETURNS text
  LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(
      CASE WHEN strpos(html COLLATE "C", '&') = 0 THEN html COLLATE "C"
        ELSE regexp_replace(html COLLATE "C", '&([A-Za-z])(acute|cedil|circ|grave|ring|slash|tilde|uml);', '\1', 'g') END,
      '<(?:script|style)[^<]*|<[/!a-z][^<>]*>|&#?[A-Za-z0-9]+;', ' ', 'g')
  $$`;
