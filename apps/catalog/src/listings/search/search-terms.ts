import type { Spellings } from './spellings.js';
import type { Typed } from './typed-words.js';
import { MARK, type Mark, type Vocabulary } from './vocabulary.js';

/** `tsquery` text. An empty one stands for a query that can match nothing. */
type Query = string;

const term = (text: string): Query => `'${text}'`;
const beginning = (mark: Mark, text: string): Query => `${term(mark + text)}:*`;
const distinct = (queries: readonly Query[]) => [...new Set(queries)].filter(Boolean);
const anyOf = (queries: readonly Query[]) => {
  const possible = distinct(queries);
  return possible.length > 0 ? `(${possible.join('|')})` : '';
};
const allOf = (queries: readonly Query[]) => (queries.every(Boolean) ? distinct(queries).join('&') : '');

/** The queries of one search, for the terms that `product_words` holds. */
export class SearchTerms {
  constructor(
    private readonly typed: Typed,
    private readonly words: readonly Spellings[],
    private readonly vocabulary: Vocabulary,
  ) {}

  /** From the best matches to all of them. Each holds those before it, and a product ranks by the first that it matches. */
  tiers(): Query[] {
    const named = this.every((at) => this.whole(at, [MARK.name]));
    const asTyped = allOf([named, ...this.typed.bridges.map((pair) => term(MARK.name + pair))]);
    const kinds = [...this.words.flatMap(({ whole }) => whole), ...this.typed.words.map(({ text }) => text)];
    return distinct([
      allOf([asTyped, anyOf(this.terms(MARK.kind, kinds))]),
      asTyped,
      named,
      this.every((at) => this.labelled(at)),
      this.every((at) => this.exact(at)),
      this.every((at) => this.loose(at)),
    ]);
  }

  /** For a search that found nothing. `relatives` has more terms for each word. */
  wideTiers(relatives: readonly (readonly string[])[]): Query[] {
    const widened = (marks: Mark[]) =>
      this.every((at) => {
        const { text, stem, whole, isLast, mayBeUnfinished } = this.word(at);
        const begun = mayBeUnfinished ? [MARK.name, ...(isLast ? marks : [])] : [];
        return [
          ...this.loose(at),
          ...[...(relatives[at] ?? []), ...whole, ...(stem ? [stem] : [])].map(term),
          ...begun.map((mark) => beginning(mark, text)),
        ];
      });
    return distinct([widened([MARK.label]), widened([MARK.label, MARK.description])]);
  }

  /** Matches the products that have one of the words whole, anywhere. */
  having(at: number): Query {
    return anyOf(this.exact(at));
  }

  private exact(at: number): Query[] {
    return [...this.labelled(at), ...this.word(at).forms.map(term)];
  }

  private labelled(at: number): Query[] {
    return [...this.whole(at, [MARK.name, MARK.label]), ...this.vocabulary.of(at).owners.map(term)];
  }

  /** Also as the beginning or the end of a name's word, or as two of them. */
  private loose(at: number): Query[] {
    const { text, splits, mayBeUnfinished } = this.word(at);
    const inName = (words: string[]) => anyOf(this.terms(MARK.name, words));
    const begun = mayBeUnfinished && this.vocabulary.mayBegin(at, text) ? beginning(MARK.name, text) : '';
    return [
      begun,
      ...this.exact(at).filter((query) => !begun || !query.startsWith(`'${MARK.name}${text}`)),
      ...this.vocabulary.of(at).compounds.map((word) => term(MARK.name + word)),
      ...splits.map(([first, second]) => allOf([inName([first]), inName(second)])),
    ];
  }

  private whole(at: number, marks: readonly Mark[]): Query[] {
    return marks.flatMap((mark) => this.terms(mark, this.word(at).whole));
  }

  private terms(mark: Mark, words: readonly string[]): Query[] {
    return words.filter((word) => this.vocabulary.mayHave(mark, word)).map((word) => term(mark + word));
  }

  private every(alternatives: (at: number) => Query[]): Query {
    return allOf(this.words.map((_, at) => anyOf(alternatives(at))));
  }

  private word(at: number): Spellings {
    return this.words[at] as Spellings;
  }
}
