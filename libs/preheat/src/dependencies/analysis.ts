import type { Node } from 'libpg-query';
import { messageOf } from '../errors.js';
import { isOutage } from '../postgres/outage.js';
import { obstaclesInCalls } from './functions.js';
import { effect, input, type Obstacle, obstaclesInSetting } from './obstacles.js';
import { describe, type Query, type Relation } from './relations.js';
import { scansIn } from './scans.js';
import type { Scan } from './scope.js';
import { as, findAll, lastPartOf, nameOf, parse, type ParsedStatement } from './syntax.js';

/** What a statement's result depends on, whatever its parameters. */
export interface Analysis {
  readonly obstacles: readonly Obstacle[];
  readonly scans: readonly Scan[];
  readonly parameterTypes: readonly string[];
  /** The names of the functions that it calls, also through an operator, a cast or `row.name`. */
  readonly calls: readonly string[];
}

/** Parsing holds the event loop up, for about a third of a millisecond for each thousand characters. */
const MAX_LENGTH = 100_000;
const WRITES = ['InsertStmt', 'UpdateStmt', 'DeleteStmt', 'MergeStmt', 'intoClause'];

const only = (...obstacles: Obstacle[]): Analysis => ({
  obstacles,
  scans: [],
  parameterTypes: [],
  calls: [],
});

/** The SQL is never run. Rejects only if Postgres cannot be asked just now. */
export async function analyze(sql: string, query: Query): Promise<Analysis> {
  if (sql.length > MAX_LENGTH)
    return only(
      input(`one of its statements has over ${MAX_LENGTH} characters. Send its values as parameters.`),
    );
  const parts: Analysis[] = [];
  try {
    for (const statement of await parse(sql)) parts.push(await analyzeOne(statement, query));
  } catch (error) {
    if (isOutage(error)) throw error;
    return only(input(`one of its statements could not be analyzed: ${messageOf(error)}.`));
  }
  return {
    obstacles: parts.flatMap(({ obstacles }) => obstacles),
    scans: parts.flatMap(({ scans }) => scans),
    calls: parts.flatMap(({ calls }) => calls),
    // A text with several statements can have no parameters.
    parameterTypes: parts[0]?.parameterTypes ?? [],
  };
}

async function analyzeOne({ text, tree }: ParsedStatement, query: Query): Promise<Analysis> {
  if (as('TransactionStmt', tree)) return only();
  const setting = as('VariableSetStmt', tree);
  if (setting) return only(...obstaclesInSetting(setting.name));
  if (WRITES.some((kind) => findAll(kind, tree).length > 0)) return only(effect('writes to the database'));
  if (!as('SelectStmt', tree)) return only(effect('runs a statement that is not a SELECT'));

  const { relations, parameterTypes } = await describe(text, findAll('RangeVar', tree).map(nameOf), query);
  const hidden = await definitionsBehind(relations);
  const trees = [tree, ...hidden];
  const scans = scansIn(tree, relations);
  // Postgres has the last word on which tables are read, and nothing is proven about those behind a view or a policy.
  const behind = new Set(findAll('RangeVar', hidden).map(({ relname }) => relname));
  for (const table of relations) {
    const isAccountedFor = !behind.has(table.name) && scans.some((scan) => scan.table === table);
    if (table.kind !== 'v' && !isAccountedFor) scans.push({ table, restrictions: [], isIndirect: true });
  }
  const obstacles = [...obstaclesInClauses(trees), ...(await obstaclesInCalls(trees, query))];
  const named = findAll('FuncCall', trees).map(({ funcname }) => lastPartOf(funcname));
  return {
    obstacles,
    scans,
    parameterTypes,
    calls: [...new Set([...named, ...obstacles.flatMap((obstacle) => obstacle.function ?? [])])],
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

function obstaclesInClauses(trees: readonly Node[]): Obstacle[] {
  const obstacles = findAll('LockingClause', trees).map(() => effect('locks rows'));
  for (const { schemaname, relname = '' } of findAll('RangeVar', trees)) {
    if (relname.startsWith('pg_') || schemaname === 'information_schema')
      obstacles.push(input(`it reads ${relname}, which can have no trigger. Give it policy: 'ttl'.`));
  }
  return obstacles;
}
