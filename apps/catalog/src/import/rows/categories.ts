import { LIMITS } from '../limits.js';
import type { ProductRow } from './product-row.js';

const UNCATEGORIZED =
  /^(?:uncategori[sz]ed|unkategorisiert|non classé|sin categorizar|sem categoria|未分[类類])$/i;

/** In `Home/Cups,Home/Cups/Mugs` the shared top shows the slash to be a path's, unlike that of `Cups/Mugs`. */
const PATHS_FROM_ONE_TOP = /^([^,/]+)(?:\/[^,]*)?(?:,\s*\1\/[^,]*)+$/;

/** Under one of these a comma ends a category. Elsewhere it is part of a name: "Food, Beverages & Tobacco". */
const PLURAL = /^(?:categories|kategorien|categorias)$/;

/** In the file's order. One that only leads to another of them is left out, since its lists show the product anyway. */
export function readCategories(row: ProductRow): string | undefined {
  const type = row.columns.platform.typeIsKind ? undefined : row.text('type');
  const [first = [], ...others] = pathsIn(row, row.text('category') ?? type);
  const below = pathsIn(row, row.text('subcategory')).map((path) => [...first, ...path]);
  const paths = [...below, first, ...others];
  const isTooLong = (name: string) => name.length > LIMITS.labelCharacters;
  if (paths.length > LIMITS.categories) return row.skip(`It is in over ${LIMITS.categories} categories.`);
  if (paths.some((path) => path.length > LIMITS.categoryDepth || path.some(isTooLong)))
    return row.skip(`Its category is over ${LIMITS.categoryDepth} levels deep, or has too long a name.`);

  const above = new Set(
    paths.flatMap((path) => path.map((_, level) => path.slice(0, level).join('>').toLowerCase())),
  );
  const texts = paths.map((path) => path.join('>')).filter((text) => !above.has(text.toLowerCase()));
  return texts.join('\n') || undefined;
}

function pathsIn(row: ProductRow, text?: string): string[][] {
  if (!text) return [];
  const { platform } = row.columns;
  const hasSlashes = text.length < 5_000 && PATHS_FROM_ONE_TOP.test(text);
  const takesCommas =
    hasSlashes || (PLURAL.test(row.column('category')?.shortKey ?? '') && !/[|;]/.test(text));
  const { betweenCategories = takesCommas ? ',' : /[|;]/, betweenLevels = hasSlashes ? '/' : '>' } = platform;
  const isName = (name: string) =>
    name !== '' && !UNCATEGORIZED.test(name) && !(platform.numbersCategories && /^\d+$/.test(name));
  return text
    .split(betweenCategories)
    .map((path) =>
      path
        .split(path.includes('>') ? '>' : betweenLevels)
        .map((name) => row.toLabel(name.trim()).replaceAll('\\/', '/'))
        .filter(isName),
    )
    .filter((path) => path.length > 0);
}
