import type { Node } from 'libpg-query';
import type { Ask } from '../postgres/session.js';
import { RELATIVE_TIME } from './generalize.js';
import {
  clock,
  effect,
  input,
  type Obstacle,
  obstaclesInSetting,
  readsSetting,
  unknownFunction,
} from './obstacles.js';
import { as, type Constant, findAll, lastPartOf, partsOf } from './syntax.js';

const anyOf = (patterns: string) => new RegExp(`^(${patterns.trim().split(/\s+/).join('|')})$`);

/** Postgres does not call these immutable, but only for settings such as the time zone, or for taking any type. */
const REPEATABLE = anyOf(`
  jsonb?_\\w+ \\w+_to_json to_jsonb? array_to_string concat concat_ws format quote_\\w+ length convert\\w*
  to_char to_date to_number to_timestamp date_\\w+ extract timezone make_timestamptz overlaps age generate_series
  date time timetz timestamp timestamptz numeric money \\w*to_tsvector \\w*to_tsquery ts_headline unaccent
  pg_typeof pg_sleep current_schemas? current_database`);
const CLOCKS = anyOf('now timeofday (clock|statement|transaction)_timestamp');
const CATALOG_TYPE = anyOf('reg(class|collation|namespace|oper|operator|proc|procedure|role|type)');
const RANDOM = anyOf('random\\w* gen_random_\\w+ uuid\\w+ array_(sample|shuffle)');
/** The settings that a session is asked for. Some of Postgres's own would need a privilege. */
const READABLE_SETTING = /^(\w+\.[\w.]+|application_name|session_authorization|role|search_path|timezone)$/i;

interface Callee {
  readonly name: string;
  /** Built in, or from an extension. */
  readonly isStandard: boolean;
  readonly isVolatile: boolean;
}

/** Finds what makes these expressions depend on more than the tables that they name. */
export async function obstaclesInCalls(trees: readonly Node[], ask: Ask) {
  const calls = findAll('FuncCall', trees);
  const qualified = calls.map(({ funcname }) => partsOf(funcname).slice(-2).join('.'));
  const operators = [
    ...findAll('A_Expr', trees).map(({ name }) => name),
    ...findAll('SubLink', trees).map(({ operName }) => operName),
  ];
  const fields = [
    ...findAll('ColumnRef', trees).map((reference) => reference.fields),
    ...findAll('A_Indirection', trees).map(({ indirection }) => indirection),
  ];
  const types = findAll('TypeCast', trees).map(({ typeName }) => typeName?.names);
  const lastParts = [operators, fields, types].map((names) => [...new Set(names.map(lastPartOf))]);
  const [[found] = []] = await ask(CALLEES, [qualified, ...lastParts]);

  const obstacles = (JSON.parse(String(found?.callees)) as Callee[]).flatMap(obstacleIn);
  const settings = JSON.parse(String(found?.settings)) as string[];
  for (const { funcname, args = [] } of calls) {
    const name = lastPartOf(funcname);
    if (name === 'current_setting') {
      const setting = fixedTextOf(args[0]);
      const isKnown = setting !== undefined && READABLE_SETTING.test(setting);
      obstacles.push(readsSetting(isKnown));
      if (isKnown) settings.push(setting);
    }
    if (name === 'age' && args.length === 1) obstacles.push(clock('calls age() with one argument'));
    if (name === 'set_config') obstacles.push(...obstaclesInSetting(fixedTextOf(args[0])));
  }
  for (const { op = '' } of findAll('SQLValueFunction', trees)) {
    if (/DATE|TIME/.test(op)) obstacles.push(clock(`uses ${op.replace(/^SVFOP_|_N$/g, '')}`));
    if (/SESSION_USER/.test(op)) settings.push('session_authorization');
  }
  const casts = lastParts[2] ?? [];
  for (const type of casts.filter((name) => CATALOG_TYPE.test(name)))
    obstacles.push(input(`it looks a ${type} up in Postgres's catalog, which can have no trigger.`));
  for (const { sval } of findAll('A_Const', trees)) {
    const [word] = RELATIVE_TIME.exec(sval?.sval ?? '') ?? [];
    if (word) obstacles.push(clock(`has '${word}' in its SQL, which Postgres may read as a time`));
  }
  if (findAll('RangeTableSample', trees).length > 0)
    obstacles.push(
      input('it uses TABLESAMPLE, whose rows are random. Cache all the rows, and pick from them.'),
    );
  return { obstacles, settings: [...new Set(settings)].sort(), casts };
}

/** A string that every statement of the shape has. A view's definition puts it under a cast. */
function fixedTextOf(node: Node | undefined): string | undefined {
  const cast = as('TypeCast', node);
  const isText = lastPartOf(cast?.typeName?.names) === 'text';
  const { slot, sval }: Constant = as('A_Const', isText ? cast?.arg : node) ?? {};
  return slot === undefined ? sval?.sval : undefined;
}

function obstacleIn({ name, isStandard, isVolatile }: Callee): Obstacle[] {
  if (!isStandard) return [unknownFunction(name, isVolatile)];
  if (REPEATABLE.test(name) || name === 'set_config' || name === 'current_setting') return [];
  if (CLOCKS.test(name)) return [clock(`calls ${name}()`)];
  if (RANDOM.test(name))
    return [
      input(`it calls ${name}(), which gives another result each time. Cache the rest, and add that after.`),
    ];
  return [isVolatile ? effect(`calls ${name}(), which may change something`) : unknownFunction(name, false)];
}

/**
 * The functions that may be called, but for the standard ones that are immutable. It goes by name,
 * so one overload speaks against all. A user's function can also hide behind an operator, a cast,
 * or `row.name`, which Postgres reads as `name(row)`. One that the user vouches for may still read a setting,
 * itself or through another, so as a net it is taken to read all that any function's source names.
 */
const CALLEES = `
  WITH candidates AS (
    SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace, unnest($1::text[]) AS called
    WHERE proname = regexp_replace(called, '^.*\\.', '')::name
      AND (called = nspname || '.' || proname OR called = proname AND pg_function_is_visible(p.oid))
    UNION SELECT oprcode FROM pg_operator WHERE oprname = ANY ($2::name[]) AND oid >= 16384
    UNION SELECT p.oid FROM pg_proc p JOIN pg_type t ON t.oid = proargtypes[0]
    WHERE proname = ANY ($3::name[]) AND p.oid >= 16384 AND typtype IN ('c', 'p')
    UNION SELECT castfunc FROM pg_cast c JOIN pg_type t ON t.oid = casttarget
    WHERE c.oid >= 16384 AND (castcontext = 'i' OR typname = ANY ($4::name[]))
  ), callees AS (
    SELECT proname AS name, provolatile, provolatile = 'v' AS "isVolatile", oid < 16384 OR EXISTS (
      SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = oid AND deptype = 'e') AS "isStandard"
    FROM pg_proc JOIN candidates USING (oid)
  )
  SELECT to_json(ARRAY(SELECT callees FROM callees WHERE provolatile <> 'i' OR NOT "isStandard"))::text AS callees,
    to_json(ARRAY(
      SELECT name[1] FROM pg_proc,
        regexp_matches(pg_get_functiondef(oid), $$current_setting\\s*\\(\\s*'(\\w+\\.[\\w.]+)'$$, 'gi') name
      WHERE oid >= 16384 AND prokind = 'f' AND pronamespace::regnamespace::text <> 'preheat'
        AND prorettype <> 'trigger'::regtype AND EXISTS (SELECT FROM callees WHERE NOT "isStandard")
    ))::text AS settings`;
