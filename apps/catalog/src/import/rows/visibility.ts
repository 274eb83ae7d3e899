import type { Field } from '../headers/fields.js';
import { namesAvailability, saysYes, visibilityIn, type Visibility } from '../values/words.js';
import type { ProductRow } from './product-row.js';

/** Undefined where the row does not say. */
interface Publication {
  published?: boolean;
  listed?: boolean;
  searchOnly?: boolean;
  isPart?: boolean;
}

/** Any column that hides the product decides. */
export function readVisibility(row: ProductRow): Publication {
  const [switches, statuses, listings] = [
    answersIn(row, 'published'),
    answersIn(row, 'status'),
    answersIn(row, 'listed'),
  ];
  for (const column of row.columns.of('hidden')) switches.push(row.yesOrNo(column) ? 'hidden' : 'visible');

  const answers = [...switches, ...statuses];
  // "Hidden" from the catalog is still published.
  const isUnlisted =
    answers.includes('unlisted') ||
    listings.some((answer) => answer !== 'visible' && answer !== 'searchOnly');
  const isSearchOnly = answers.includes('searchOnly') || listings.includes('searchOnly');
  const listed = isUnlisted
    ? false
    : isSearchOnly || statuses.includes('visible') || listings.length > 0 || undefined;
  const [isHidden, isPart] = [answers.includes('hidden'), answers.includes('part')];
  return {
    published: answers.length > 0 ? !isHidden && !isPart : undefined,
    isPart: (isPart && !isHidden) || undefined,
    listed,
    searchOnly: listed && isSearchOnly,
  };
}

/** A word that is not understood skips the row, since it must not publish what was meant to be hidden. */
function answersIn(row: ProductRow, field: Field): Visibility[] {
  const answers: Visibility[] = [];
  for (const column of row.columns.of(field)) {
    const text = row.textIn(column);
    if (text === undefined) continue;
    // A status of "unavailable" is about the stock. Under "Online" it is a no.
    const isYes =
      saysYes(text) ?? (field === 'status' || visibilityIn(text) ? undefined : namesAvailability(text));
    const answer = isYes === undefined ? visibilityIn(text) : isYes ? 'visible' : 'hidden';
    if (answer) answers.push(answer);
    else if (namesAvailability(text) === undefined)
      row.refuse(column, 'does not say whether the product is published');
  }
  return answers;
}
