import type { Node } from 'libpg-query';
import { findColumn, type Parameter, type Restriction, type Scan, type Scope, type Source } from './scope.js';
import { as, type Constant, findAll, lastPartOf, partsOf } from './syntax.js';

/** Past this, an OR of ANDs costs more to follow than it saves. */
const MAX_ALTERNATIVES = 16;

export interface Context {
  readonly scope: Scope;
  /** The source of a column of a subquery that was already read. */
  readonly outputOf: (subquery: Node | undefined, position: number) => Source | undefined;
}

/**
 * What a condition proves of one scan's rows. Only equality counts, which no null passes. So it makes
 * no difference that an outer join may put nulls in the place of a row that fails the condition.
 */
export function restrictionsIn(condition: Node | undefined, scan: Scan, context: Context): Restriction[] {
  const { boolop, args = [] } = as('BoolExpr', condition) ?? {};
  const parts = args.map((part) => restrictionsIn(part, scan, context));
  if (boolop === 'AND_EXPR') return parts.flat();
  if (boolop === 'OR_EXPR') return parts.reduce(either);
  return equalitiesIn(condition, context).flatMap(([target, sources]) => tie(scan, target, sources));
}

/** The restriction that `target` is among `sources`, if it is one of the scan's columns. */
export function tie(scan: Scan, target: Source | undefined, sources: (Source | undefined)[]): Restriction[] {
  if (!target || !('scan' in target) || target.scan !== scan) return [];
  return [sources.map((source) => ({ column: target.column, source }))];
}

/** Those on one column come first, so that an OR of composite keys keeps one for each part. */
function either(left: Restriction[], right: Restriction[]): Restriction[] {
  const all = left.flatMap((one) => right.map((other) => [...one, ...other]));
  const onOneColumn = all.filter((ties) => ties.every(({ column }) => column === ties[0]?.column));
  return [...new Set([...onOneColumn, ...all])].slice(0, MAX_ALTERNATIVES);
}

type Equality = [target: Source | undefined, sources: (Source | undefined)[]];

function equalitiesIn(condition: Node | undefined, { scope, outputOf }: Context): Equality[] {
  const source = (node: Node | undefined) => sourceOf(node, scope);

  const link = as('SubLink', condition);
  if (link?.subLinkType === 'ANY_SUBLINK' && (!link.operName || isEquals(link.operName)))
    return fieldsOf(link.testexpr).map((field, at) => [source(field), [outputOf(link.subselect, at)]]);

  const { kind, name, lexpr, rexpr } = as('A_Expr', condition) ?? {};
  if (!isEquals(name)) return [];
  if (kind === 'AEXPR_IN') {
    const rows = as('List', rexpr)?.items?.map(fieldsOf) ?? [[]];
    return fieldsOf(lexpr).map((field, at) => [source(field), rows.map((row) => source(row[at]))]);
  }
  if (kind === 'AEXPR_OP_ANY')
    return [[source(lexpr), as('A_ArrayExpr', rexpr)?.elements?.map(source) ?? [arrayIn(rexpr)]]];
  if (kind !== 'AEXPR_OP') return [];
  const operand = (node: Node | undefined) => {
    const subquery = as('SubLink', node);
    return subquery?.subLinkType === 'EXPR_SUBLINK' ? outputOf(subquery.subselect, 0) : source(node);
  };
  return [
    [source(lexpr), [operand(rexpr)]],
    [source(rexpr), [operand(lexpr)]],
  ];
}

/** `(a, b)` has two fields, and `a` has one. A star among them leaves their positions unknown. */
function fieldsOf(node: Node | undefined): (Node | undefined)[] {
  return findAll('A_Star', node).length > 0 ? [] : (as('RowExpr', node)?.args ?? [node]);
}

const isEquals = (operator: readonly Node[] | undefined) => partsOf(operator).join() === '=';

/** A bare column, or a parameter or literal under at most one cast. Anything else could alter a value. */
export function sourceOf(node: Node | undefined, scope?: Scope): Source | undefined {
  const column = as('ColumnRef', node);
  if (column) return findColumn(partsOf(column.fields), scope);

  const cast = as('TypeCast', node);
  // A cast to varchar(3) cuts text short.
  if (cast?.typeName?.typmods) return undefined;
  const castTo = cast && lastPartOf(cast.typeName?.names);
  const value = cast ? cast.arg : node;
  const parameter = as('ParamRef', value)?.number;
  if (parameter) return { parameter, castTo, isArray: false };
  const { slot, fval }: Constant = as('A_Const', value) ?? {};
  // The parser gives an integer of over 32 bits as a float too.
  return slot === undefined || fval?.fval?.includes('.') ? undefined : { slot, castTo };
}

export function arrayIn(node: Node | undefined): Parameter | undefined {
  const source = sourceOf(node);
  return source && 'parameter' in source ? { ...source, isArray: true } : undefined;
}
