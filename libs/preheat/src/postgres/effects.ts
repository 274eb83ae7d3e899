import { LRUCache } from 'lru-cache';
import { codeOf, isRead, type Outline, outlineOf } from './outline.js';
import { ownQuery } from './own-types.js';
import type { Query } from './postgres.js';
import { LONGEST_SQL } from './tokens.js';

/** A write whose tables are not known. */
export const ANY_TABLE = '*';

/** What running some SQL may change. */
export interface Effects {
  /** As `tableSql` spells them, or `ANY_TABLE`. */
  readonly tables: readonly string[];
  /** Of those, the ones that it names. */
  readonly targets: readonly string[];
  /** The connection's role, settings or temporary tables. */
  readonly changesSession: boolean;
  /** The schema, or who may read what. */
  readonly changesSchema: boolean;
  readonly commits: boolean;
}

export const ANY_EFFECT: Effects = {
  tables: [ANY_TABLE],
  targets: [],
  changesSession: true,
  changesSchema: true,
  commits: true,
};

const wordsOf = (words: string) => new Set(words.split(' '));
const COMMITS = wordsOf('commit end');
/** With the reads, these leave the session as it is. */
const INERT = wordsOf(
  'begin start commit end rollback abort savepoint release show listen unlisten notify lock',
);
/** With all those, these write to no table but their targets, unless they call a function. */
const PLAIN = wordsOf(
  'insert update delete merge copy set reset discard prepare deallocate declare fetch move close',
);
const REMEMBERED_CHARACTERS = 2_000_000;

interface Table {
  readonly name: string;
  readonly id: string;
  /** A trigger or a rule of the application's may write anywhere. So may a view's. */
  readonly reachesAnywhere: boolean;
  /** Through a foreign key's cascade, or as its children. */
  readonly reaches: string[];
}

interface Catalog {
  readonly tables: readonly Table[];
  /** The application's own functions, and the views and tables that call one when they are read. */
  readonly callers: readonly { readonly name: string; readonly mayWrite: boolean }[];
  /** Postgres's keywords, and the names of all functions. */
  readonly words: readonly string[];
}

/** Tells the effects of SQL from its words, and from how far a write to each table spreads. It runs no query. */
export class EffectMap {
  private readonly tables = new Map<string, Table[]>();
  private readonly mayWrite = new Map([['set_config', false]]);
  private readonly words: ReadonlySet<string>;
  private readonly known = new LRUCache<string, Effects>({
    maxSize: REMEMBERED_CHARACTERS,
    sizeCalculation: (_, sql) => sql.length + 100,
  });

  /** With no catalog, a write to any table may reach all. */
  constructor({ tables, callers, words }: Catalog = { tables: [], callers: [], words: [] }) {
    this.words = new Set(words);
    for (const table of tables) {
      if (!this.tables.get(table.name)?.push(table)) this.tables.set(table.name, [table]);
    }
    for (const { name, mayWrite } of callers) this.mayWrite.set(name, mayWrite);
  }

  static async read(query: Query): Promise<EffectMap> {
    const [row] = await query<{ catalog: string }>(ownQuery(CATALOG));
    return new EffectMap(JSON.parse(String(row?.catalog)) as Catalog);
  }

  /** A custom query object may show no SQL. */
  effectsOf(sql: string | undefined): Effects {
    if (sql === undefined || sql.length > LONGEST_SQL) return ANY_EFFECT;
    let effects = this.known.get(sql);
    if (!effects) this.known.set(sql, (effects = this.workOut(outlineOf(codeOf(sql)))));
    return effects;
  }

  private workOut({ commands, targets, names, calls, hasLockOrInto }: Outline): Effects {
    const isInert = (command: string) => isRead(command) || INERT.has(command);
    const called = [...names].filter((name) => this.mayWrite.has(name));
    const makesTable = hasLockOrInto && targets.length === 0 && names.has('into');
    const isPlain = commands.every((command) => isInert(command) || PLAIN.has(command));
    if (!isPlain || makesTable || called.some((name) => this.mayWrite.get(name))) return ANY_EFFECT;
    const mayCallNewFunction = [...calls].some((name) => !this.words.has(name));
    return {
      tables: this.reachOf(targets),
      targets: targets.flatMap((name) => this.tables.get(name)?.map(({ id }) => id) ?? []),
      // A write can run the application's code in many ways: as a trigger, a default or a check.
      changesSession:
        targets.length > 0 || called.length > 0 || mayCallNewFunction || !commands.every(isInert),
      changesSchema: false,
      commits: commands.some((command) => COMMITS.has(command)),
    };
  }

  private reachOf(targets: readonly string[]): string[] {
    const names = new Set(targets);
    const reached: string[] = [];
    for (const name of names) {
      const tables = this.tables.get(name);
      if (!tables || tables.some(({ reachesAnywhere }) => reachesAnywhere)) return [ANY_TABLE];
      for (const { id, reaches } of tables) {
        reached.push(id);
        for (const other of reaches) names.add(other);
      }
    }
    return reached;
  }
}

const CATALOG = `
  WITH RECURSIVE tables AS (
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
  ), functions AS (
    SELECT oid, proname AS name, provolatile = 'v' AND NOT is_standard AS may_write
    FROM pg_proc p, LATERAL (
      SELECT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
    ) AS extension (is_standard)
    WHERE oid >= 16384 AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
      AND pronamespace::regnamespace::text <> 'preheat' AND (provolatile = 'v' OR NOT is_standard)
  ), uses AS (
    SELECT ev_class AS relation, refclassid AS class, refobjid AS used
    FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid WHERE r.oid >= 16384
    UNION SELECT polrelid, refclassid, refobjid
    FROM pg_policy p JOIN pg_depend ON classid = 'pg_policy'::regclass AND objid = p.oid
  ), calling AS (
    SELECT relation, may_write FROM uses JOIN functions ON class = 'pg_proc'::regclass AND used = oid
    UNION SELECT ev_class, false FROM pg_rewrite
    WHERE oid >= 16384 AND strpos(ev_action::text, ':funcid ' || 'set_config'::regproc::oid || ' ') > 0
    UNION SELECT uses.relation, may_write FROM uses JOIN calling ON class = 'pg_class'::regclass AND used = calling.relation
  ), callers AS (
    SELECT name, bool_or(may_write) AS "mayWrite" FROM (
      SELECT name, may_write FROM functions
      UNION ALL SELECT relname, may_write FROM calling JOIN pg_class ON oid = relation
    ) named GROUP BY name
  )
  SELECT json_build_object(
    'tables', ARRAY(SELECT tables FROM tables), 'callers', ARRAY(SELECT callers FROM callers),
    'words', ARRAY(SELECT proname::text FROM pg_proc UNION SELECT word FROM pg_get_keywords()))::text AS catalog`;
