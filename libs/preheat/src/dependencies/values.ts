import { InList } from './generalize.js';
import { familyOf } from './relations.js';
import type { Literal, Parameter, Restriction, Scan, Tie } from './scope.js';
import type { Execution } from './statements.js';

/** The values that a tie allows, as text, where the statement itself gives them. */
export function givenValues(
  { source }: Tie,
  execution: Execution,
  via: readonly Scan[] = [],
): string[] | undefined {
  if (!source) return undefined;
  if (!('scan' in source)) return constantsOf(source, execution);
  if (via.includes(source.scan)) return undefined;
  // After `a.id = $1`, `b.a_id = a.id` needs no look at `a`.
  for (const restriction of source.scan.restrictions) {
    if (!restriction.every((tie) => tie.column === source.column && isExact(tie, execution))) continue;
    // Under citext, the row's value may differ in case from the one that found it.
    if (source.column.type === 'citext') continue;
    const values = allGivenValues(restriction, execution, [...via, source.scan]);
    if (values) return values;
  }
  return undefined;
}

export function allGivenValues(restriction: Restriction, execution: Execution, via?: readonly Scan[]) {
  const parts = restriction.map((tie) => givenValues(tie, execution, via));
  return parts.every((part) => part !== undefined) ? parts.flat() : undefined;
}

/** Whether the two sides are equal only if they are spelled alike. As floats, for one, two integers can be. */
export function isExact({ column, source }: Tie, { analysis }: Execution): boolean {
  const family = familyOf(column.type);
  if (!source || !family || column.isLoose || ('scan' in source && source.column.isLoose)) return false;
  const types =
    'scan' in source
      ? [source.column.type]
      : [
          source.castTo ?? column.type,
          'parameter' in source ? analysis.parameterTypes[source.parameter - 1] : column.type,
        ];
  return types.every((type) => familyOf(type) === family);
}

function constantsOf(source: Literal | Parameter, { sql, values }: Execution): string[] | undefined {
  if ('slot' in source) return sql.literalsIn(source.slot)?.slice();
  const given = values[source.parameter - 1];
  const items = given instanceof InList ? given.values : [given];
  // pg sends an array to a parameter that takes one value as text such as `{"a"}`, and takes such text for an array.
  if (items.some((item) => item != null && Array.isArray(item) !== source.isArray)) return undefined;
  const parts = items.flat().filter((part) => part != null);
  const isPlain = (part: unknown) =>
    typeof part === 'string' || typeof part === 'number' || typeof part === 'bigint';
  return parts.every(isPlain) ? parts.map(String) : undefined;
}
