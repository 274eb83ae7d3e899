import type { Node } from 'libpg-query';
import { messageOf } from '../errors.js';
import { isOutage } from '../postgres/outage.js';
import { VERSION_COLUMN } from '../tables/row-lookup.js';
import type { Ask } from '../postgres/session.js';
import { obstaclesInCalls } from './functions.js';
import type { Generalized } from './generalize.js';
import { cannotHaveTrigger, effect, input, type Obstacle, obstaclesInSetting } from './obstacles.js';
import { canHaveTrigger, describe, type Relation } from './relations.js';
import { scansIn } from './scans.js';
import type { Scan } from './scope.js';
import { as, findAll, lastPartOf, nameOf, numberSlots, parse, type ParsedStatement } from './syntax.js';

/** What a statement's result depends on, whatever its parameters and literals. */
export interface Analysis {
  readonly obstacles: readonly Obstacle[];
  /** The tables and views that it reads, also through a view or a policy. */
  readonly relations: readonly Relation[];
  readonly scans: readonly Scan[];
  readonly parameterTypes: readonly string[];
  /** The names of the functions that it calls, also through an operator, a cast or `row.name`. */
  readonly calls: readonly string[];
  /** The settings of its session that it may read, such as `app.tenant`. */
  readonly settings: readonly string[];
  /** The names of the types that it casts to. */
  readonly casts: readonly string[];
  /** Postgres refused one of the sample's values, which says nothing of the shape. */
  readonly isOfSampleOnly?: boolean;
}

const WRITES = ['InsertStmt', 'UpdateStmt', 'DeleteStmt', 'MergeStmt', 'intoClause'];
/** They change with no change to a value, as in an update that sets what was there, or in a vacuum. */
const SYSTEM_COLUMNS = new Set(['xmin', 'xmax', 'cmin', 'cmax', 'ctid']);
const DATA_EXCEPTION = /^22/;

export const only = (...obstacles: Obstacle[]): Analysis => ({
  obstacles,
  relations: [],
  scans: [],
  parameterTypes: [],
  calls: [],
  settings: [],
  casts: [],
});

/** The SQL is never run. Rejects only if Postgres cannot be asked just now. */
export async function analyze(sql: Generalized, ask: Ask): Promise<Analysis> {
  const { text, slotAt } = sql.sample;
  const parts: Analysis[] = [];
  try {
    for (const statement of await parse(text)) {
      numberSlots(statement.tree, slotAt);
      parts.push(await analyzeOne(statement, ask));
    }
  } catch (error) {
    if (isOutage(error)) throw error;
    const { code } = error as { code?: string };
    // Postgres's message may quote a value.
    const obstacle = input(
      `it could not be analyzed (${code ? `SQLSTATE ${code}` : messageOf(error).split('"')[0]}).`,
    );
    return { ...only(obstacle), isOfSampleOnly: DATA_EXCEPTION.test(code ?? '') };
  }
  const all = <T>(listOf: (part: Analysis) => readonly T[]) => parts.flatMap(listOf);
  return {
    obstacles: all(({ obstacles }) => obstacles),
    relations: all(({ relations }) => relations),
    scans: all(({ scans }) => scans),
    calls: all(({ calls }) => calls),
    settings: all(({ settings }) => settings),
    casts: all(({ casts }) => casts),
    // A text with several statements can have no parameters.
    parameterTypes: parts[0]?.parameterTypes ?? [],
  };
}

async function analyzeOne({ text, tree }: ParsedStatement, ask: Ask): Promise<Analysis> {
  if (as('TransactionStmt', tree)) return only();
  const setting = as('VariableSetStmt', tree);
  if (setting) return only(...obstaclesInSetting(setting.name));
  if (WRITES.some((kind) => findAll(kind, tree).length > 0)) return only(effect('writes to the database'));
  if (!as('SelectStmt', tree)) return only(effect('runs a statement that is not a SELECT'));

  const { relations, parameterTypes } = await describe(text, findAll('RangeVar', tree).map(nameOf), ask);
  const hidden = await definitionsBehind(relations);
  const trees = [tree, ...hidden];
  const scans = scansIn(tree, relations);
  // Postgres has the last word on which tables are read, and nothing is proven about those behind a view or a policy.
  const behind = new Set(findAll('RangeVar', hidden).map(({ relname }) => relname));
  for (const table of relations) {
    const isAccountedFor = !behind.has(table.name) && scans.some((scan) => scan.table === table);
    if (table.kind !== 'v' && !isAccountedFor) scans.push({ table, restrictions: [], isIndirect: true });
  }
  const inCalls = await obstaclesInCalls(trees, ask);
  const harmless = enumCallsOnColumns(trees, relations);
  const obstacles = [
    ...obstaclesInClauses(trees),
    ...inCalls.obstacles.filter((one) => !harmless.has(one.function)),
  ];
  const named = findAll('FuncCall', trees).map(({ funcname }) => lastPartOf(funcname));
  return {
    obstacles,
    relations,
    scans,
    parameterTypes,
    calls: [...new Set([...named, ...obstacles.flatMap((obstacle) => obstacle.function ?? [])])],
    settings: inCalls.settings,
    casts: inCalls.casts,
  };
}

async function definitionsBehind(relations: readonly Relation[]): Promise<Node[]> {
  const views = relations.flatMap(({ definition }) => definition ?? []);
  const policies = relations
    .filter(({ hasActivePolicies }) => hasActivePolicies || views.length > 0)
    .flatMap((table) => table.policies.map((condition) => `SELECT ${condition}`));
  const definitions = await Promise.all([...views, ...policies].map(parse));
  return definitions.flat().map(({ tree }) => tree);
}

/** `enum_range(null::mood)` changes with the enum, which outdates an entry only if one of its tables has such a column. */
function enumCallsOnColumns(trees: readonly Node[], relations: readonly Relation[]): Set<string | undefined> {
  const types = new Set(
    relations.filter(canHaveTrigger).flatMap(({ columns }) => columns.map(({ type }) => type)),
  );
  const calls = findAll('FuncCall', trees).filter(({ funcname }) => lastPartOf(funcname) === 'enum_range');
  const isOnColumn = (arg: Node) => types.has(lastPartOf(as('TypeCast', arg)?.typeName?.names));
  return new Set(calls.every(({ args = [] }) => args.every(isOnColumn)) ? ['enum_range'] : []);
}

function obstaclesInClauses(trees: readonly Node[]): Obstacle[] {
  const obstacles = findAll('LockingClause', trees).map(() => effect('locks rows'));
  for (const { schemaname, relname = '' } of findAll('RangeVar', trees)) {
    if (relname.startsWith('pg_') || schemaname === 'information_schema')
      obstacles.push(cannotHaveTrigger([{ schema: schemaname, name: relname }]));
  }
  const versions = findAll('ResTarget', trees).filter(({ name }) => name === VERSION_COLUMN);
  const inVersions = new Set(findAll('ColumnRef', versions));
  const columns = findAll('ColumnRef', trees).filter((column) => !inVersions.has(column));
  for (const name of new Set(columns.map(({ fields }) => lastPartOf(fields)))) {
    if (SYSTEM_COLUMNS.has(name)) obstacles.push(input(`it reads ${name}, whose changes no trigger sees.`));
  }
  return obstacles;
}
