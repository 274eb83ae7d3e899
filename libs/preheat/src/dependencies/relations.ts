import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { Ask } from '../postgres/session.js';

export interface RelationColumn {
  readonly name: string;
  /** Of a domain, its base type. */
  readonly type: string;
  readonly isUnique: boolean;
  /** Under its collation, texts that are spelled differently can be equal. */
  readonly isLoose: boolean;
}

/** A table, a view or the like. */
export interface Relation {
  readonly schema: string;
  readonly name: string;
  /** How the statement names it, if it does. */
  readonly spellings: readonly string[];
  /** As in `pg_class.relkind`. */
  readonly kind: string;
  readonly columns: readonly RelationColumn[];
  readonly primaryKey: readonly string[];
  /** Of a view, its query. */
  readonly definition: string | null;
  /** The conditions that row-level security puts on reading it. */
  readonly policies: readonly string[];
  /** Whether those apply to the session's role. A view is read with its owner's, which may differ. */
  readonly hasActivePolicies: boolean;
}

export interface Description {
  readonly relations: readonly Relation[];
  /** The type of `$1` is first. */
  readonly parameterTypes: readonly string[];
}

/** A table, whole or partitioned. */
export const canHaveTrigger = ({ kind }: Relation) => kind === 'r' || kind === 'p';

const FAMILIES = [/^_?int[248]$/, /^_?(text|varchar|citext)$/, /^_?uuid$/];

/** Types of one family compare by the values' spelling, with no rounding or padding. An array counts as its elements. */
export const familyOf = (type = '') => FAMILIES.find((family) => family.test(type));

/**
 * Asks Postgres which relations a SELECT reads, without running it. PREPARE expands views and
 * policies, and locks all that it meets, so the locks are the answer. The three statements travel
 * as one message, which makes them one transaction on one connection behind any pooler.
 */
export async function describe(select: string, spellings: readonly string[], ask: Ask) {
  const name = `preheat_${randomUUID().replaceAll('-', '')}`;
  const results = await ask(
    `PREPARE ${name} AS ${select}\n; ${describeLocked(name, spellings)}; DEALLOCATE ${name}`,
  );
  return JSON.parse(String(results[1]?.[0]?.description)) as Description;
}

const describeLocked = (prepared: string, spellings: readonly string[]) => `
  WITH named AS (
    SELECT spelling, to_regclass(spelling)::oid AS oid
    FROM unnest(ARRAY[${spellings.map(pg.escapeLiteral).join()}]::text[]) AS spelling
  ), relations AS (
    SELECT nspname AS schema, relname AS name, relkind AS kind,
      ARRAY(SELECT spelling FROM named WHERE named.oid = c.oid) AS spellings,
      ARRAY(
        SELECT json_build_object('name', attname, 'type', coalesce(base.typname, t.typname), 'isUnique', EXISTS (
          SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum),
          'isLoose', EXISTS (SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic))
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
      ) AS columns,
      ARRAY(
        SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = c.oid AND contype = 'p'
      ) AS "primaryKey",
      CASE WHEN relkind = 'v' THEN pg_get_viewdef(c.oid) END AS definition,
      ARRAY(
        SELECT pg_get_expr(polqual, polrelid) FROM pg_policy
        WHERE polrelid = c.oid AND relrowsecurity AND polcmd IN ('r', '*') AND polqual IS NOT NULL
      ) AS policies,
      row_security_active(c.oid) AS "hasActivePolicies"
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))
      AND relkind NOT IN ('i', 'I') AND nspname <> 'pg_catalog'
  )
  SELECT json_build_object(
    'relations', ARRAY(SELECT relations FROM relations),
    'parameterTypes', ARRAY(
      SELECT coalesce(base.typname, t.typname)
      FROM pg_prepared_statements, unnest(parameter_types) WITH ORDINALITY AS parameter (type, number)
        JOIN pg_type t ON t.oid = parameter.type LEFT JOIN pg_type base ON base.oid = t.typbasetype
      WHERE name = '${prepared}' ORDER BY number)
  )::text AS description`;
