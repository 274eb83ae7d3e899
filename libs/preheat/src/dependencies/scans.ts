import type { JoinExpr, Node, RangeFunction, RangeVar, SelectStmt, WithClause } from 'libpg-query';
import { arrayIn, restrictionsIn, sourceOf, tie } from './conditions.js';
import { familyOf, type Relation } from './relations.js';
import {
  combine,
  findRange,
  type From,
  range,
  rename,
  type Scan,
  type Scope,
  type Shape,
  UNKNOWN,
} from './scope.js';
import { as, findAll, lastPartOf, nameOf, partsOf } from './syntax.js';

const NOTHING = combine();

/**
 * Finds each mention of a table in a SELECT, and what is proven about the rows that matter there.
 *
 * A condition restricts a scan only if dropping the rows that fail it cannot change the result:
 * WHERE restricts the tables of its own FROM, an inner join's ON both of its sides, and an outer
 * join's ON only the side that it may fill with nulls. Nothing is pushed into a subquery, where a
 * limit, an aggregate or a window could see the dropped rows. What is not understood restricts nothing.
 */
export function scansIn(select: Node, relations: readonly Relation[]): Scan[] {
  const reader = new SelectReader(relations);
  reader.select(as('SelectStmt', select), { from: NOTHING, ctes: new Map() });
  for (const mention of findAll('RangeVar', select)) if (!reader.visited.has(mention)) reader.table(mention);
  return reader.scans;
}

class SelectReader {
  readonly scans: Scan[] = [];
  readonly visited = new Set<RangeVar>();
  private readonly outputs = new Map<Node | undefined, Shape>();

  constructor(private readonly relations: readonly Relation[]) {}

  select(select: SelectStmt | undefined, outer: Scope): Shape {
    const { withClause, fromClause = [], larg, rarg, ...clauses } = select ?? {};
    const base = this.withCtes(withClause, outer);
    for (const side of [larg, rarg]) if (side) this.select(side, base);

    const from = fromClause.reduce((before, item) => combine(before, this.item(item, base, before)), NOTHING);
    const scope = within(base, from);
    this.subqueries(clauses, scope);
    this.restrict(from.scans, clauses.whereClause, scope);
    return clauses.targetList ? shapeOf(clauses.targetList, scope) : UNKNOWN;
  }

  table(mention: RangeVar): From {
    const table = this.relations.find(({ spellings }) => spellings.includes(nameOf(mention)));
    if (!table) return range(UNKNOWN, mention.alias, mention.relname);
    const scan = table.kind === 'v' ? undefined : { table, restrictions: [] };
    if (scan) this.scans.push(scan);
    const columns = table.columns.map((column) => ({ name: column.name, source: scan && { scan, column } }));
    return {
      ...range({ columns, isOpen: false }, mention.alias, table.name, table.schema),
      scans: scan ? [scan] : [],
    };
  }

  private withCtes({ ctes: list = [], recursive }: WithClause = {}, outer: Scope): Scope {
    const ctes = new Map(outer.ctes);
    const scope = { from: NOTHING, ctes, outer };
    const definitions = findAll('CommonTableExpr', list, true);
    if (recursive) for (const { ctename = '' } of definitions) ctes.set(ctename, UNKNOWN);
    for (const { ctename = '', ctequery, aliascolnames } of definitions) {
      ctes.set(ctename, rename(this.select(as('SelectStmt', ctequery), scope), aliascolnames));
    }
    return scope;
  }

  /** `before` is what stands to its left, which only a lateral item can see. */
  private item(item: Node | undefined, base: Scope, before: From): From {
    const mention = as('RangeVar', item);
    if (mention) {
      this.visited.add(mention);
      const cte = mention.schemaname ? undefined : base.ctes.get(mention.relname ?? '');
      return cte ? range(cte, mention.alias, mention.relname) : this.table(mention);
    }
    const join = as('JoinExpr', item);
    if (join) return this.join(join, base, before);

    const { subquery, lateral, alias } = as('RangeSubselect', item) ?? {};
    if (subquery)
      return range(this.select(as('SelectStmt', subquery), lateral ? within(base, before) : base), alias);

    this.subqueries(item, within(base, before));
    const call = as('RangeFunction', item);
    if (call) return functionRange(call);
    return range(UNKNOWN, (as('RangeTableFunc', item) ?? as('JsonTable', item))?.alias);
  }

  private join(join: JoinExpr, base: Scope, before: From): From {
    const left = this.item(join.larg, base, before);
    const right = this.item(join.rarg, base, combine(before, left));
    const both = combine(left, right);
    const sides: Partial<Record<string, From>> = { JOIN_INNER: both, JOIN_LEFT: right, JOIN_RIGHT: left };
    const restricted = sides[join.jointype ?? '']?.scans ?? [];
    const scope = within(base, both);
    this.subqueries(join.quals, scope);
    this.restrict(restricted, join.quals, scope);

    const shared = partsOf(join.usingClause);
    const merged = shared.map((name) => {
      const [ofLeft, ofRight] = [left, right].map(
        (side) => side.columns.find((one) => one.name === name)?.source,
      );
      for (const scan of restricted)
        scan.restrictions.push(...tie(scan, ofLeft, [ofRight]), ...tie(scan, ofRight, [ofLeft]));
      return {
        name,
        source: join.jointype === 'JOIN_LEFT' || join.jointype === 'JOIN_INNER' ? ofLeft : undefined,
      };
    });
    const columns = [...merged, ...both.columns.filter(({ name }) => !shared.includes(name))];
    const shape = join.isNatural ? UNKNOWN : { columns, isOpen: both.isOpen };
    if (join.alias) return { ...range(shape, join.alias), scans: both.scans };
    return { ...combine(both, range(UNKNOWN, join.join_using_alias)), ...shape };
  }

  private subqueries(expressions: unknown, scope: Scope): void {
    for (const { testexpr, subselect } of findAll('SubLink', expressions, true)) {
      this.subqueries(testexpr, scope);
      this.outputs.set(subselect, this.select(as('SelectStmt', subselect), scope));
    }
  }

  private restrict(scans: readonly Scan[], condition: Node | undefined, scope: Scope): void {
    const outputOf = (subquery: Node | undefined, position: number) => {
      const { columns, isOpen } = this.outputs.get(subquery) ?? UNKNOWN;
      return isOpen ? undefined : columns[position]?.source;
    };
    for (const scan of scans) scan.restrictions.push(...restrictionsIn(condition, scan, { scope, outputOf }));
  }
}

const within = (outer: Scope, from: From): Scope => ({ from, ctes: outer.ctes, outer });

function shapeOf(targets: readonly Node[], scope: Scope): Shape {
  const shapes = findAll('ResTarget', targets, true).map(({ name, val }): Shape => {
    const parts = partsOf(as('ColumnRef', val)?.fields);
    if (parts.at(-1) === '*') return parts.length > 1 ? findRange(parts.slice(0, -1), scope) : scope.from;
    const known = as('A_Indirection', val) ? undefined : (name ?? parts.at(-1));
    const source = parts.length > 0 ? sourceOf(val, scope) : undefined;
    return known === undefined ? UNKNOWN : { columns: [{ name: known, source }], isOpen: false };
  });
  return { columns: shapes.flatMap(({ columns }) => columns), isOpen: shapes.some(({ isOpen }) => isOpen) };
}

/** Of all functions, only `unnest($1::int[], …)` has columns whose values are known. */
function functionRange({ functions = [], alias, ordinality }: RangeFunction): From {
  const [call] = findAll('FuncCall', functions, true);
  const name = lastPartOf(call?.funcname);
  const arrays = (call?.args ?? []).map(arrayIn);
  // An array of rows would give a column for each of their fields.
  const isPlain = arrays.every((array) => familyOf(array?.castTo) !== undefined);
  if (name !== 'unnest' || functions.length > 1 || !isPlain) return range(UNKNOWN, alias, name);
  const columnName = (arrays.length === 1 && alias?.aliasname) || name;
  const columns = arrays.map((source) => ({ name: columnName, source }));
  return range(
    { columns: [...columns, ...(ordinality ? [{ name: 'ordinality' }] : [])], isOpen: false },
    alias,
    name,
  );
}
