const NAMED = 5;

/** As in `1, 2, 3, 4, 5 and 1,200 more`. */
export function firstFew(items: readonly string[]): string {
  const more = items.length > NAMED ? ` and ${(items.length - NAMED).toLocaleString('en')} more` : '';
  return items.slice(0, NAMED).join(', ') + more;
}
