import { LIMITS } from '../limits.js';
import type { ProductRow } from './product-row.js';

const UNCATEGORIZED =
  /^(?:uncategori[sz]ed|unkategorisiert|non classé|sin categorizar|sem categoria|未分[类類])$/i;

/** In `Home/Cups,Home/Cups/Mugs` the shared top shows the slash to be a path's, unlike that of `Cups/Mugs`. */
const PATHS_FROM_ONE_TOP = /^([^,/]+)(?:\/[^,]*)?(?:,\s*\1\/[^,]*)+$/;

/** A product has one category here: of several, the first of the most specific. */
export function readCategory(row: ProductRow): string | undefined {
  const { typeIsKind } = row.columns.platform;
  const type = typeIsKind ? undefined : row.text('type');
  const mostSpecific = (text?: string) => pathsIn(row, text).toSorted((a, b) => b.length - a.length)[0] ?? [];
  const chosen = [...mostSpecific(row.text('category') ?? type), ...mostSpecific(row.text('subcategory'))];
  if (chosen.length > LIMITS.categoryDepth || chosen.some((name) => name.length > LIMITS.labelCharacters)) {
    return row.skip(`Its category is over ${LIMITS.categoryDepth} levels deep, or has too long a name.`);
  }
  return chosen.join('>') || undefined;
}

function pathsIn(row: ProductRow, text = ''): string[][] {
  const { platform } = row.columns;
  const hasSlashes = text.length < 5_000 && PATHS_FROM_ONE_TOP.test(text);
  const { betweenCategories = hasSlashes ? ',' : /[|;]/, betweenLevels = hasSlashes ? '/' : '>' } = platform;
  const isName = (name: string) =>
    name !== '' && !UNCATEGORIZED.test(name) && !(platform.numbersCategories && /^\d+$/.test(name));
  return text.split(betweenCategories).map((path) =>
    path
      .split(path.includes('>') ? '>' : betweenLevels)
      .map((name) => row.toLabel(name.trim()).replaceAll('\\/', '/'))
      .filter(isName),
  );
}
