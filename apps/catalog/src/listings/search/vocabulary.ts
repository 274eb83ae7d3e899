import pg from 'pg';
import type { Run } from '../estimates.js';
import { literal } from '../selection.sql.js';
import { MAX_WORD_LENGTH, type Spellings } from './spellings.js';
import { isUnspaced } from './typed-words.js';

/** How a term of `product_words` begins. A word of the description has no mark. */
export const MARK = { name: '^', kind: '=', label: '+', description: '' } as const;
export type Mark = (typeof MARK)[keyof typeof MARK];

/** Each term slows a search, so one word stands for no more categories and shops, or longer words, than these. */
const MAX_OWNERS = 500;
const MAX_LONGER_WORDS = 50;

/** What the catalog has for one word of a search. */
interface Known {
  /** The terms of the categories and shops whose names have it, and of the categories below those. */
  owners: string[];
  /** The words of names that end in it: teapot for pot, but not watering for ring. */
  compounds: string[];
  /** Whether a longer word of a name begins with it. */
  beginsOthers: boolean;
}

/** What the catalog has of the words of one search. It spares the search every term that can match nothing. */
export class Vocabulary {
  constructor(
    private readonly terms: ReadonlySet<string>,
    private readonly known: readonly Known[],
  ) {}

  of(at: number): Known {
    return this.known[at] as Known;
  }

  mayHave(mark: Mark, word: string): boolean {
    return !isSurelyRecorded(word) || this.terms.has(mark + word);
  }

  /** The vocabulary lacks codes, so one that has digits, such as cb778, is not found by its letters alone. */
  mayBegin(at: number, word: string): boolean {
    return !isSurelyRecorded(word) || this.of(at).beginsOthers;
  }
}

const isSurelyRecorded = (word: string) =>
  word.length <= MAX_WORD_LENGTH &&
  /^[\p{Script=Latin}\p{Script=Greek}\p{Script=Cyrillic}\p{Script=Arabic}]+$/u.test(word);

const texts = (values: readonly string[]) => `ARRAY[${values.map(pg.escapeLiteral).join()}]::text[]`;
const beginsWith = (column: string, start: string) => `${column} LIKE ${literal(`${start}%`)}`;

const ownersSql = (condition: string) => `ARRAY(
  WITH RECURSIVE owners AS (
    (SELECT kind, id FROM owner_words WHERE ${condition} ORDER BY word, kind, id LIMIT ${MAX_OWNERS})
    UNION
    SELECT kind, child FROM owners, LATERAL (SELECT id FROM categories WHERE parent_id = owners.id OFFSET 0) c(child)
    WHERE kind = 'c'
  ) SELECT '#' || kind || id FROM owners LIMIT ${MAX_OWNERS})`;

const STEM = `(ts_lexize('english_stem', word))[1]`;
/** A stem may lack a word's last letter, or have another. */
const shortened = (word: string) => word.slice(0, Math.max(word.length - 1, 3));

/** An ending that Snowball takes off is no word. */
function compoundsSql({ text, forms, stem }: Spellings): string {
  if (text.length < 3) return `'[]'::json`;
  const endings = forms.map((form) => `reverse(word) LIKE reverse(${literal(`%___${form}`)})`);
  return `ARRAY(
    SELECT DISTINCT word FROM search_vocabulary
    WHERE mark = '${MARK.name}' AND (${endings.join(' OR ')})
      AND ${STEM} LIKE ANY(${texts([...forms, stem ?? text].map((form) => `%${shortened(form)}%`))})
    ORDER BY word LIMIT ${MAX_LONGER_WORDS})`;
}

function knownSql(word: Spellings): string {
  const isLonger = `${beginsWith('word', word.text)} AND word <> ALL(${texts(word.forms)})`;
  return `json_build_object(
    'owners', ${ownersSql(`word = ANY(${texts(word.whole)})`)},
    'compounds', ${compoundsSql(word)},
    'beginsOthers', (SELECT min(word) FROM search_vocabulary WHERE ${isLonger} AND mark = '${MARK.name}') IS NOT NULL)`;
}

export async function lookUp(run: Run, words: readonly Spellings[]): Promise<Vocabulary> {
  const asked = words.flatMap(({ whole, splits }) => [...whole, ...splits.flat(2)]).filter(isSurelyRecorded);
  const [{ terms, known }] = (await run(`
    SELECT to_json(ARRAY(SELECT mark || word FROM search_vocabulary WHERE word = ANY(${texts([...new Set(asked)])}))) AS terms,
      to_json(ARRAY[${words.map(knownSql).join()}]) AS known`)) as [{ terms: string[]; known: Known[] }];
  return new Vocabulary(new Set(terms), known);
}

/** Words of names that hold it, and words of names and labels that have its stem. */
function relativesSql({ text, stem }: Spellings): string {
  if (text.length < 3 || isUnspaced(text)) return texts([]);
  const root = stem ?? text;
  return `ARRAY(
    SELECT DISTINCT mark || word FROM search_vocabulary
    WHERE mark = '${MARK.name}' AND word LIKE ${literal(`%${text}%`)}
      OR mark IN ('${MARK.name}', '${MARK.label}') AND ${beginsWith('word', shortened(root))} AND ${STEM} = ${literal(root)}
    ORDER BY 1 LIMIT ${MAX_LONGER_WORDS})`;
}

/** For each word, the terms that are related to it less closely, those of the categories and shops that it begins too. */
export async function lookUpRelatives(run: Run, words: readonly Spellings[]): Promise<string[][]> {
  const termsSql = (word: Spellings) =>
    `to_json(${relativesSql(word)} || ${word.mayBeUnfinished ? ownersSql(beginsWith('word', word.text)) : texts([])})`;
  const [{ terms }] = (await run(`SELECT to_json(ARRAY[${words.map(termsSql).join()}]) AS terms`)) as [
    { terms: string[][] },
  ];
  return terms;
}
