/** A quoted word or text, the inside of `IN (…)`, a parameter, or a limit. */
const TOKENS =
  /'[^']*'|"[^"]*"|(?<=\bIN \()(?:(\d+(?:, ?\d+)*)|(\$\d+(?:, ?\$\d+)*))(?=\))|(?<![\w$\P{ASCII}])(\$\d+)|(?<=\b(?:LIMIT|OFFSET) )(\d+)(?![\w.])/giu;
/** With an escape, a comment, a dollar quote or a second statement, TOKENS could misread the text. */
const INTRICATE = /\\|--|\/\*|\$\w*\$|;\s*\S/;

/** The values of an `IN` list, for which one parameter stands. */
export class InList {
  constructor(readonly values: readonly unknown[]) {}
}

/**
 * Gives statements that differ only in their numbers, or in the length of a list, one text, so that
 * they are analyzed once. TypeORM's second query for `findOne`, for one, has the row's id in `IN (7)`.
 * The new text is never run.
 */
export function generalize(
  text: string,
  values: readonly unknown[],
): { text: string; values: readonly unknown[] } {
  if (INTRICATE.test(text)) return { text, values };
  const general: unknown[] = [];
  const add = (value: unknown) => `$${general.push(value)}`;
  const valueOf = (parameter: string) => values[Number(parameter.slice(1)) - 1];
  const renamed = new Map<string, string>();
  const lists: string[][] = [];

  const generalText = text.replace(
    TOKENS,
    (token, ...[numbers, parameters, parameter, limit]: (string | undefined)[]) => {
      if (numbers ?? limit) return `${add(new InList(token.split(/, ?/)))}::int8`;
      if (parameters) {
        const members = token.split(/, ?/);
        lists.push(members);
        return add(new InList(members.map(valueOf)));
      }
      if (parameter && !renamed.has(parameter)) renamed.set(parameter, add(valueOf(parameter)));
      return renamed.get(token) ?? token;
    },
  );
  // A parameter has one type in all its uses, which would be lost if they were split.
  const isSplit = lists.flat().some((parameter) => renamed.has(parameter));
  return isSplit ? { text, values } : { text: generalText, values: general };
}
