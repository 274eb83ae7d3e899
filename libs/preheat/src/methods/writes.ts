import type { Query } from '../postgres/postgres.js';

const GAP = String.raw`(?:\s|--.*\n|/\*[^]*?\*/)*`;
const NAME = String.raw`(?:"(?:[^"]|"")+"|[\w$\P{ASCII}]+)`;
const pattern = (source: string, flags = '') => new RegExp(source, `iu${flags}`);

const PLAIN_SELECT = /^\s*select\b/i;
/** The first word of each statement. */
const COMMANDS = pattern(String.raw`(?:^|;)(?:[\s(]|--.*\n|/\*[^]*?\*/)*(\w+)`, 'g');
/** These write to no table but those that TARGETS finds, unless they call a function. */
const PLAIN_COMMAND =
  /^(select|values|table|with|insert|update|delete|merge|copy|begin|start|commit|end|rollback|savepoint|release|set|reset|show|prepare|deallocate|declare|fetch|close|listen|notify|lock)$/i;
/** A word on an earlier line may be the end of a comment, so it excuses no UPDATE. */
const TARGETS = pattern(
  String.raw`(?<![\w".$]|\b(?:do|for|key|then) +)(?:insert${GAP}into|update|delete${GAP}from|merge${GAP}into|(?<=(?:^|;)${GAP})copy)\b` +
    String.raw`${GAP}(?:only\b${GAP})?(?:${NAME}\s*\.\s*)*(${NAME})?`,
  'g',
);

/** A write whose tables are not known. */
export const ANY_TABLE = '*';

export const isOneSelect = (sql: string) => PLAIN_SELECT.test(sql) && !sql.includes(';');

/**
 * The names of the tables that SQL writes to. This runs for each of the application's statements, so
 * it does not parse. It may err, but only by naming too much.
 */
export function targetsOf(sql: string): string[] {
  if (isOneSelect(sql)) return [];
  for (const [, command = ''] of sql.matchAll(COMMANDS)) if (!PLAIN_COMMAND.test(command)) return [ANY_TABLE];
  if (/^\s*commit\s+prepared/i.test(sql)) return [ANY_TABLE];
  return Array.from(sql.matchAll(TARGETS), ([, name = ANY_TABLE]) =>
    name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name.toLowerCase(),
  );
}

const LOCKS = /\bfor\s+(no\s+key\s+|key\s+)?(update|share)\b/i;
/** A quoted name, a literal or a comment. Each may hold what would start another. */
const QUOTED = /("[^"]*")|'[^']*'|--.*|\/\*[^]*?\*\//g;

/** Without literals and comments, whose words say nothing of the statement. */
const codeOf = (sql: string) => sql.replace(QUOTED, '$1 ');

export function changesOrLocks(sql: string): boolean {
  const code = codeOf(sql);
  return LOCKS.test(code) || targetsOf(code).length > 0;
}

interface Table {
  readonly name: string;
  readonly id: string;
  /** A trigger or a rule of the application's may write anywhere. So may a view's. */
  readonly reachesAnywhere: boolean;
  /** Through a foreign key's cascade, or as its children. */
  readonly reaches: string[];
}

/** How far a write to each table spreads, and which functions could write. */
export class WriteMap {
  private readonly byName = new Map<string, Table[]>();
  private readonly writingCall: RegExp | undefined;

  private constructor(tables: readonly Table[], functions: readonly string[]) {
    for (const table of tables) this.byName.set(table.name, [...(this.byName.get(table.name) ?? []), table]);
    const names = functions.map((name) => name.replace(/\W/g, '.'));
    this.writingCall =
      names.length > 0 ? new RegExp(String.raw`\b(${names.join('|')})"?\s*\(`, 'i') : undefined;
  }

  static async read(query: Query): Promise<WriteMap> {
    const [row] = await query<{ tables: string; functions: string }>(WRITE_MAP);
    return new WriteMap(
      JSON.parse(row?.tables ?? '[]') as Table[],
      JSON.parse(row?.functions ?? '[]') as string[],
    );
  }

  callsWriter(sql: string): boolean {
    return this.writingCall?.test(sql) ?? false;
  }

  writersCalledBy(sql: string): string[] {
    if (!this.writingCall?.test(sql)) return [];
    const calls = codeOf(sql).matchAll(new RegExp(this.writingCall, 'gi'));
    return Array.from(calls, ([call, name = '']) => (call.includes('"') ? name : name.toLowerCase()));
  }

  /** The tables that the SQL may change, as `tableSql` spells them. */
  tablesChangedBy(sql: string): string[] {
    if (this.callsWriter(sql)) return [ANY_TABLE];
    const names = new Set(targetsOf(sql));
    const changed: string[] = [];
    for (const name of names) {
      const tables = this.byName.get(name);
      if (!tables || tables.some(({ reachesAnywhere }) => reachesAnywhere)) return [ANY_TABLE];
      for (const { id, reaches } of tables) {
        changed.push(id);
        for (const other of reaches) names.add(other);
      }
    }
    return changed;
  }
}

const WRITE_MAP = `
  WITH tables AS (
    SELECT relname AS name, format('"%s"."%s"', replace(nspname, '"', '""'), replace(relname, '"', '""')) AS id,
      relhasrules OR EXISTS (
        SELECT FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgrelid = c.oid AND NOT tgisinternal AND pronamespace::regnamespace::text <> 'preheat'
      ) AS "reachesAnywhere",
      coalesce(edges.reaches, '{}') AS reaches
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN (
      SELECT origin, array_agg(relname) AS reaches FROM (
        SELECT confrelid, conrelid FROM pg_constraint
        WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))
        UNION SELECT inhparent, inhrelid FROM pg_inherits
      ) AS edge (origin, target) JOIN pg_class ON oid = target GROUP BY origin
    ) AS edges ON origin = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'f') AND c.oid >= 16384
  )
  SELECT to_json(ARRAY(SELECT tables FROM tables))::text AS tables, to_json(ARRAY(
    SELECT DISTINCT proname FROM pg_proc p
    WHERE oid >= 16384 AND provolatile = 'v' AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
      AND pronamespace::regnamespace::text <> 'preheat'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
  ))::text AS functions`;
