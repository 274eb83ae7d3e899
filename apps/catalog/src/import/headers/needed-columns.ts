import { quote, quoteAll } from '../import-error.js';
import { mapping, SOME_COLUMN, type Question } from '../questions.js';
import type { ColumnChoices, Columns } from './columns.js';
import { HARMLESS, NAME, PRICE, REDUCTION } from './telltales.js';

// A product needs a name and one price. These ask where the header does not give them.

const lacking = (columns: Columns) =>
  (['name', 'price'] as const).filter(
    (field) => !columns.has(field) && !(field === 'price' && columns.has('salePrice')),
  );

/** For a name or a price that is lacking, if some headers sound like it. */
export function guessColumn(columns: Columns): Question[] {
  if (columns.givesUpdates) return [];
  return lacking(columns).flatMap((field) => {
    const likely = columns.unread
      .filter(({ words }) => !HARMLESS.test(words) && !REDUCTION.test(words))
      .filter(({ words }) => (PRICE.test(words) ? field === 'price' : field === 'name' && NAME.test(words)))
      .map(({ text }) => text);
    const text = `No column is known to give the product's ${field}. It may be ${likely.map(quote).join(' or ')}.`;
    return likely.length > 0 ? { text, answers: likely.map((column) => mapping(field, column)) } : [];
  });
}

export const missingColumns = (columns: Columns): Question[] =>
  lacking(columns).map((field) => ({
    text: `No column gives the product's ${field}: ${columns.list()}. Put its header in place of ${SOME_COLUMN}.`,
    answers: [mapping(field, SOME_COLUMN)],
  }));

export function rivalPrices(columns: Columns, { map }: ColumnChoices): Question[] {
  const [price] = columns.of('price');
  const rivals = columns.unread.filter((other) => other.key === price?.key && !columns.passedOver.has(other));
  if (!price || map?.price || rivals.length === 0) return [];
  const texts = [price, ...rivals].map(({ text }) => text);
  return [
    {
      text: `Several columns give the price: ${quoteAll(texts)}.`,
      answers: texts.map((text) => mapping('price', text)),
    },
  ];
}
